//! Logins at weir that no real client would try.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use kafka_protocol::messages::*;
use proto_tests::pki::{Authority, Folder};
use proto_tests::scripted::stage::Stage;
use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::{frame, text};
use serde_json::json;

use crate::parts::checks::{assert_no_secret, assert_stops, talkative};
use crate::parts::client::Caller;
use crate::parts::http::serve_http;
use crate::parts::issuer::{AUDIENCE, ISSUER, encode, jwks, sign, token, token_header};
use crate::parts::users::{APP_PASSWORD, with_tokens, with_users};

fn stage(keys: SocketAddr) -> Stage {
    Stage::launch(Cluster::start([1]), |weir| talkative(with_tokens(with_users(weir), keys)))
}

fn key_server() -> SocketAddr {
    serve_http(None, |_| (200, jwks()))
}

fn choose(client: &mut Client, version: i16, mechanism: &str) -> SaslHandshakeResponse {
    let request =
        client.send(version, &SaslHandshakeRequest::default().with_mechanism(text(mechanism)));
    client.receive(&request)
}

fn say(client: &mut Client, message: String) -> SaslAuthenticateResponse {
    let request =
        client.send(2, &SaslAuthenticateRequest::default().with_auth_bytes(message.into()));
    client.receive(&request)
}

fn bear(client: &mut Client, token: &str) -> SaslAuthenticateResponse {
    choose(client, 1, "OAUTHBEARER");
    say(client, format!("n,,\x01auth=Bearer {token}\x01\x01"))
}

fn claims(subject: &str, seconds: u64) -> serde_json::Value {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    json!({"iss": ISSUER, "aud": AUDIENCE, "sub": subject, "exp": now + seconds})
}

/// Whether a request is relayed.
fn produce(stage: &Stage, client: &mut Client) {
    let request = client.produce(100);
    let broker = stage.cluster.accept();
    broker.expect(&request);
}

#[test]
fn no_broker_hears_of_a_client_before_it_has_logged_in() {
    let stage = stage(key_server());
    let connect = || Client::connect(stage.weir.broker_addr(1));
    let mut hasty = connect();
    hasty.produce(100);
    hasty.expect_closed();
    stage.expect_close("client_login", &["sent Produce before it had logged in"]);
    let huge = connect();
    huge.write(&(1_u32 << 20).to_be_bytes());
    huge.expect_closed();

    let mut client = connect();
    let request = client.send(3, &ApiVersionsRequest::default());
    let versions: ApiVersionsResponse = client.receive(&request);
    assert!([0, 17, 36].iter().all(|&key| versions.api_keys.iter().any(|it| it.api_key == key)));
    assert_eq!(choose(&mut client, 0, "PLAIN").error_code, 0);
    client.write(&frame(format!("\0app\0{APP_PASSWORD}").as_bytes()));
    client.expect_bytes(&frame(b""));
    // The first connection that the broker gets from any client is this one's.
    produce(&stage, &mut client);
}

#[test]
fn a_wrong_name_and_a_wrong_password_look_alike() {
    let stage = stage(key_server());
    let [known, unknown] = ["app", "hunter2"].map(|user| {
        let mut client = Client::connect(stage.weir.addr());
        choose(&mut client, 1, "PLAIN");
        let plain = say(&mut client, format!("\0{user}\0hunter2-wrong"));
        client.expect_closed();

        let [first, second] = [(); 2].map(|()| {
            let mut client = Client::connect(stage.weir.addr());
            choose(&mut client, 1, "SCRAM-SHA-512");
            let challenge = say(&mut client, format!("n,,n={user},r=abc")).auth_bytes;
            let challenge = String::from_utf8(challenge.into()).unwrap();
            let (nonce, salt) = challenge.split_once(',').unwrap();
            (
                say(&mut client, format!("c=biws,{nonce},p={}", "A".repeat(86) + "==")),
                salt.to_owned(),
            )
        });
        assert_eq!(first, second);
        (plain, first.0, first.1.len())
    });
    assert_eq!((known.0.error_code, known.1.error_code), (58, 58));
    assert_eq!(known, unknown);
    assert_no_secret(&stage.weir);
}

#[test]
fn a_token_that_is_wrong_in_any_way_is_refused() {
    let stage = stage(key_server());
    let with = |key: &str, value| {
        let mut claims = claims("app", 60);
        claims[key] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        sign(&token_header(), &claims)
    };
    let (good, admin) = (token(AUDIENCE, 60), encode(claims("admin", 60).to_string()));
    let [header, _, signature] = good.split('.').collect::<Vec<_>>()[..] else { unreachable!() };
    let headed = |algorithm| {
        format!("{}.{admin}", encode(json!({"alg": algorithm, "kid": "1"}).to_string()))
    };
    let by_public_key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, jwks().as_bytes());
    for (token, why) in [
        (token(AUDIENCE, -5), "has expired"),
        (token("another", 60), "audience"),
        (with("iss", json!("another")), "issuer"),
        (with("nbf", json!(4_000_000_000_u64)), "not valid yet"),
        (with("exp", json!(null)), "lacks"),
        (with("aud", json!(null)), "lacks"),
        (with("sub", json!(null)), "no name"),
        (format!("{header}.{admin}.{signature}"), "not signed"),
        (format!("{header}.{admin}."), "not signed"),
        (headed("none") + ".", "not a signed JWT"),
        (
            format!(
                "{}.{}",
                headed("HS256"),
                encode(ring::hmac::sign(&by_public_key, headed("HS256").as_bytes()))
            ),
            "not signed",
        ),
    ] {
        let reply = bear(&mut Client::connect(stage.weir.addr()), &token);
        assert!(
            reply.error_code == 58 && reply.error_message.as_ref().unwrap().contains(why),
            "{why}: {reply:?}"
        );
    }
    assert_eq!(bear(&mut Client::connect(stage.weir.addr()), &good).error_code, 0);
    assert_no_secret(&stage.weir);
}

#[test]
fn keys_are_cached_and_a_new_one_is_fetched_when_a_token_names_it() {
    let served = Arc::new(Mutex::new((jwks(), 0)));
    let state = served.clone();
    let stage = stage(serve_http(None, move |_| {
        let (keys, fetches) = &mut *state.lock().unwrap();
        *fetches += 1;
        (200, keys.clone())
    }));
    let code = |id: &str| {
        let header = encode(json!({"alg": "ES256", "kid": id}).to_string());
        bear(&mut Client::connect(stage.weir.addr()), &sign(&header, &claims("app", 60))).error_code
    };
    assert_eq!([code("1"), code("1"), code("1")], [0; 3]);
    assert_eq!(served.lock().unwrap().1, 1);
    served.lock().unwrap().0 = jwks().replace(r#""kid":"1""#, r#""kid":"2""#);
    assert_eq!([code("2"), code("1")], [0, 58]);
}

#[test]
fn a_session_ends_with_its_token_and_cannot_change_its_principal() {
    let stage = stage(key_server());
    let logged_in = |seconds| {
        let mut client = Client::connect(stage.weir.broker_addr(1));
        let reply = bear(&mut client, &sign(&token_header(), &claims("app", seconds)));
        assert!((1..=seconds as i64 * 1000).contains(&reply.session_lifetime_ms), "{reply:?}");
        client
    };
    let mut changeling = logged_in(60);
    assert_eq!(bear(&mut changeling, &sign(&token_header(), &claims("admin", 60))).error_code, 58);
    changeling.produce(100);
    changeling.expect_closed();

    let (mut renewed, mut lapsed) = (logged_in(3), logged_in(3));
    assert!(bear(&mut renewed, &token(AUDIENCE, 600)).session_lifetime_ms > 500_000);
    std::thread::sleep(std::time::Duration::from_secs(3));
    lapsed.produce(100);
    lapsed.expect_closed();
    stage.weir.log().wait_for_line(&["token has expired", "principal=\"app\""]);
    renewed.produce(100);
    stage.weir.wait_for_metric("weir_requests_total", &[("api", "Produce")], 1.0);
}

#[test]
fn tokens_are_never_taken_in_the_clear_beyond_loopback() {
    let weir = with_tokens(Weir::upstream("127.0.0.1:1"), key_server());
    assert_stops(weir.flags("--listen 192.0.2.1:9092 --advertise weir"), &["add --listen-cert"]);
    let weir = Weir::upstream("127.0.0.1:1").flags("--listen-oauth-jwks-url http://192.0.2.1/keys");
    assert_stops(weir, &["use https"]);
}

#[test]
fn a_certificates_name_is_the_principal() {
    let (ca, files) = (Authority::new("CA"), Folder::default());
    let own = ca.issue(&["localhost"]);
    let rules = files.write("rules", "[[allow]]\nwho = 'admin.shop'\ncluster = true");
    let flags =
        format!("--listen-cert {} --listen-client-ca {} --access-rules {rules}", own.file, ca.file);
    let stage = Stage::new(&flags);
    let config = ca.client(Some(&ca.issue(&["pay.shop"])));
    let mut client = Caller::tls(stage.weir.addr(), "localhost", config);
    assert_eq!(client.call(2, &DescribeAclsRequest::default()).unwrap().error_code, 31);
    wait_until("its name", || stage.weir.status()["connections"][0]["principal"] == "pay.shop");
}
