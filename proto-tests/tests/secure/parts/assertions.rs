//! A token endpoint that wants a JWT signed by one key, by either of RFC 7523's ways.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rcgen::KeyPair;
use ring::signature::{ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::http::serve_http;
use super::issuer::{AUDIENCE, token};

/// Gives its URL. `expected` are claims that the JWT must have, and `by` the form's field for it.
pub fn endpoint(key_file: &str, by: &'static str, expected: Value) -> String {
    let key = KeyPair::from_pem(&std::fs::read_to_string(key_file).unwrap()).unwrap();
    let addr = serve_http(None, move |request| {
        let claims = grant(&request, by).and_then(|jwt| verified_claims(jwt, key.public_key_raw()));
        let is_good = claims.is_some_and(|claims| {
            claims["exp"].as_u64() > Some(UNIX_EPOCH.elapsed().unwrap().as_secs())
                && expected.as_object().unwrap().iter().all(|(name, value)| claims[name] == *value)
        });
        match is_good {
            true => {
                (200, json!({"access_token": token(AUDIENCE, 600), "expires_in": 600}).to_string())
            }
            false => (400, json!({"error": "invalid_grant"}).to_string()),
        }
    });
    format!("http://{addr}/token")
}

fn grant<'a>(request: &'a str, by: &str) -> Option<&'a str> {
    let pairs = request.split_once("\r\n\r\n")?.1.split('&');
    let form = BTreeMap::from_iter(pairs.filter_map(|pair| pair.split_once('=')));
    let has =
        |field, value: &str| form.get(field).is_some_and(|it| it.replace("%3A", ":") == value);
    let is_well_formed = match by {
        "assertion" => has("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
        _ => {
            has("grant_type", "client_credentials")
                && has(
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                )
        }
    };
    form.get(by).copied().filter(|_| is_well_formed)
}

fn verified_claims(jwt: &str, key: &[u8]) -> Option<Value> {
    let (signed, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let key = match json_part(header)["alg"].as_str()? {
        "RS256" => UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key),
        _ => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key),
    };
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
    key.verify(signed.as_bytes(), &signature).ok().map(|()| json_part(claims))
}

pub fn json_part(part: &str) -> Value {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap()
}
