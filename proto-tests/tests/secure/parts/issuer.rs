//! An OAuth token endpoint whose signed tokens Apache Kafka can verify.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Instant, SystemTime};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proto_tests::weir::Launch;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use rustls::ServerConfig;
use serde_json::json;

use super::http::{header, serve_http};

pub const CLIENT_SECRET: &str = "hunter2+client";
pub const ISSUER: &str = "weir-tests";
pub const AUDIENCE: &str = "kafka";

static KEY: LazyLock<EcdsaKeyPair> = LazyLock::new(|| {
    let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
    EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &SystemRandom::new()).unwrap()
});

/// The key set that verifies [`token`]s.
pub fn jwks() -> String {
    let (x, y) = KEY.public_key().as_ref()[1..].split_at(32);
    let key = json!({"kty": "EC", "crv": "P-256", "kid": "1", "x": encode(x), "y": encode(y)});
    json!({"keys": [key]}).to_string()
}

/// How every token begins, to be looked for where none may be.
pub fn token_header() -> String {
    encode(json!({"alg": "ES256", "kid": "1"}).to_string())
}

/// It lasts at least `seconds`, and less than one more.
pub fn token(audience: &str, seconds: i64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let claims = json!({"iss": ISSUER, "aud": audience, "sub": "app", "iat": now - 7200, "exp": now + seconds + 1});
    sign(&token_header(), &claims)
}

pub fn sign(header: &str, claims: &serde_json::Value) -> String {
    let signed = format!("{header}.{}", encode(claims.to_string()));
    format!("{signed}.{}", encode(KEY.sign(&SystemRandom::new(), signed.as_bytes()).unwrap()))
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub struct Issuer {
    pub addr: SocketAddr,
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_down: bool,
    requests: Vec<(Instant, String)>,
}

impl Issuer {
    pub fn of_tokens_lasting(seconds: i64) -> Self {
        Self::start(None, seconds, CLIENT_SECRET)
    }

    /// `secret` is what it expects to find in the Authorization header.
    pub fn start(tls: Option<Arc<ServerConfig>>, seconds: i64, secret: &str) -> Self {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("app:{secret}")));
        let scheme = if tls.is_some() { "https" } else { "http" };
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let addr = serve_http(tls, move |request| {
            let mut state = shared.lock().unwrap();
            state.requests.push((Instant::now(), request.clone()));
            if state.is_down {
                (503, "<html>".to_owned())
            } else if header(&request, "authorization") != Some(&expected) {
                let careless = "hunter2 is not the secret";
                (401, json!({"error": "invalid_client", "error_description": careless}).to_string())
            } else {
                let token = token(AUDIENCE, seconds);
                (200, json!({"access_token": token, "expires_in": seconds}).to_string())
            }
        });
        Self { addr, url: format!("{scheme}://{addr}/token"), state }
    }

    /// Has weir log in with this issuer's tokens.
    pub fn serving(&self, weir: Launch) -> Launch {
        weir.flags("--upstream-sasl oauthbearer --upstream-oauth-client-id app")
            .args(["--upstream-oauth-url", &self.url])
            .env("WEIR_UPSTREAM_OAUTH_CLIENT_SECRET", CLIENT_SECRET)
    }

    pub fn set_down(&self, is_down: bool) {
        self.state.lock().unwrap().is_down = is_down;
    }

    /// When each arrived, and its text.
    pub fn requests(&self) -> Vec<(Instant, String)> {
        self.state.lock().unwrap().requests.clone()
    }
}
