//! Google's login, with stand-ins for its token endpoint and its metadata server.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use proto_tests::pki::Folder;
use proto_tests::weir::{Launch, Weir};
use serde_json::{Value, json};

use crate::parts::assertions::{endpoint, json_part};
use crate::parts::broker::Broker;
use crate::parts::checks::{assert_no_secret, assert_stops, talkative};
use crate::parts::http::{header, serve_http};
use crate::parts::issuer::{encode, token_header};
use crate::parts::keys::make;

const EMAIL: &str = "orders@shop.iam.gserviceaccount.test";

/// Its home is empty and its metadata server is a stand-in, so it finds nothing of this machine's.
fn weir(broker: &Broker, folder: &Folder, file: Option<Value>) -> Launch {
    let metadata = serve_http(None, |request| match header(&request, "metadata-flavor") {
        Some("Google") if request.contains("/default/email ") => (200, EMAIL.to_owned()),
        Some("Google") => {
            (200, json!({"access_token": "hunter2-pod", "expires_in": 600}).to_string())
        }
        _ => (403, String::new()),
    });
    let file = file.map(|file| folder.write("credentials.json", file.to_string()));
    (Weir::upstream(broker.addr).flags("--upstream-sasl google-iam"))
        .env("HOME", folder.path(""))
        .env("GCE_METADATA_HOST", metadata.to_string())
        .env("GOOGLE_APPLICATION_CREDENTIALS", file.unwrap_or_default())
}

/// The access token inside the one that reached the broker.
fn access_token(folder: &Folder, file: Option<Value>) -> String {
    let broker = Broker::admitting_anyone();
    assert_no_secret(&talkative(weir(&broker, folder, file)).start());
    let message = broker.script().sasl_messages[0].clone();
    let parts = Vec::from_iter(
        message.split_once("Bearer ").unwrap().1.trim_end_matches('\x01').split('.'),
    );
    assert_eq!(json_part(parts[0]), json!({"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"}));
    let claims = json_part(parts[1]);
    assert_eq!([&claims["sub"], &claims["scope"]], [EMAIL, "kafka"]);
    assert!(claims["exp"].as_u64() > claims["iat"].as_u64(), "{claims}");
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(parts[2]).unwrap()).unwrap()
}

#[test]
fn a_pod_uses_its_own_account() {
    assert_eq!(access_token(&Folder::default(), None), "hunter2-pod");
}

#[test]
fn a_service_account_signs_for_its_token() {
    let folder = Folder::default();
    let key = make(&folder, "openssl genpkey -algorithm RSA -out OUT");
    let url = endpoint(
        &key,
        "assertion",
        json!({"iss": EMAIL, "scope": "https://www.googleapis.com/auth/cloud-platform"}),
    );
    let key = std::fs::read_to_string(key).unwrap();
    let file = json!({"type": "service_account", "client_email": EMAIL, "private_key": key, "token_uri": url});
    assert!(access_token(&folder, Some(file)).starts_with(&token_header()));
}

#[test]
fn a_person_uses_gclouds_login() {
    let issuer = serve_http(None, |request| {
        let id_token = format!("e30.{}.", encode(json!({"email": EMAIL}).to_string()));
        let reply = json!({"access_token": "hunter2-me", "expires_in": 600, "id_token": id_token});
        let form = "grant_type=refresh_token&client_id=i&client_secret=s&refresh_token=hunter2";
        (if request.ends_with(form) { 200 } else { 400 }, reply.to_string())
    });
    let file = json!({
        "type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "hunter2",
        "token_uri": format!("http://{issuer}/token"),
    });
    assert_eq!(access_token(&Folder::default(), Some(file)), "hunter2-me");
}

#[test]
fn another_kind_of_account_is_refused_with_a_way_out() {
    let (folder, file) = (Folder::default(), json!({"type": "external_account"}));
    assert_stops(
        weir(&Broker::admitting_anyone(), &folder, Some(file)),
        &["external_account", "--upstream-oauth-token-file"],
    );
}
