//! A client's own login passes through.

use kafka_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use proto_tests::scripted::{Broker, Client};
use proto_tests::wire::samples::KIB;
use proto_tests::wire::{frame, text};

use crate::stage::{Stage, acknowledge, round_trip};

const UNSUPPORTED_SASL_MECHANISM: i16 = 33;
const PLAIN_TOKEN: &[u8] = b"\0alice\0hunter2";

#[track_caller]
fn handshake(client: &mut Client, broker: &Broker, version: i16, mechanism: &str, error: i16) {
    let request =
        client.send(version, &SaslHandshakeRequest::default().with_mechanism(text(mechanism)));
    broker.expect(&request);
    let reply = SaslHandshakeResponse::default()
        .with_error_code(error)
        .with_mechanisms(vec![text(mechanism)]);
    broker.answer(&request, &reply);
    client.expect_bytes(&request.reply(&reply));
}

#[track_caller]
fn authenticate(client: &mut Client, broker: &Broker, version: i16) {
    let request = client
        .send(version, &SaslAuthenticateRequest::default().with_auth_bytes(PLAIN_TOKEN.into()));
    broker.expect(&request);
    let reply = SaslAuthenticateResponse::default().with_session_lifetime_ms(5000);
    broker.answer(&request, &reply);
    client.expect_bytes(&request.reply(&reply));
}

#[track_caller]
fn exchange_bare_tokens(client: &Client, broker: &Broker, token: &[u8], answer: &[u8]) {
    client.write(&frame(token));
    broker.expect_bytes(&frame(token));
    broker.write(&frame(answer));
    client.expect_bytes(&frame(answer));
}

#[track_caller]
fn expect_parsing(stage: &Stage, client: &mut Client, broker: &Broker) {
    assert_eq!(stage.metadata_over(client, broker), stage.advertised().metadata());
    round_trip(client, broker);
    stage.expect_rest();
}

#[test]
fn any_mechanism_passes_with_handshake_v1() {
    let stage = Stage::new("");
    for (mechanism, version) in [("PLAIN", 0), ("OAUTHBEARER", 1), ("GSSAPI", 2)] {
        let (mut client, broker) = stage.link();
        handshake(&mut client, &broker, 1, mechanism, 0);
        authenticate(&mut client, &broker, version);
        expect_parsing(&stage, &mut client, &broker);
    }
}

#[test]
fn re_authentication_keeps_its_place_among_pipelined_requests() {
    let stage = Stage::new("--in-flight-requests-high 2");
    let (mut client, broker) = stage.link();
    for _ in 0..3 {
        let before = [(); 3].map(|()| client.produce(KIB));
        let renewal =
            client.send(1, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
        for produce in before {
            broker.expect(&produce);
            acknowledge(&client, &broker, &[produce]);
        }
        broker.expect(&renewal);
        broker.answer(&renewal, &SaslHandshakeResponse::default());
        client.receive::<SaslHandshakeResponse>(&renewal);
        authenticate(&mut client, &broker, 2);
    }
    expect_parsing(&stage, &mut client, &broker);
}

#[test]
fn parsing_resumes_after_plains_one_bare_token() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    handshake(&mut client, &broker, 0, "PLAIN", 0);
    exchange_bare_tokens(&client, &broker, PLAIN_TOKEN, b"");
    expect_parsing(&stage, &mut client, &broker);
}

#[test]
fn parsing_resumes_after_scrams_two_bare_tokens() {
    let stage = Stage::new("--in-flight-requests-high 1");
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let (mut client, broker) = stage.link();
        handshake(&mut client, &broker, 0, mechanism, 0);
        exchange_bare_tokens(&client, &broker, b"n,,n=alice,r=abc", b"r=abcdef,s=c2FsdA==,i=4096");
        exchange_bare_tokens(&client, &broker, b"c=biws,r=abcdef,p=cHJvb2Y=", b"v=c2lnbmVk");
        expect_parsing(&stage, &mut client, &broker);
    }
}

#[test]
fn a_bare_token_sent_before_the_handshakes_reply_is_still_a_token() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let request = client.compose(0, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
    client.write(&[request.frame.clone(), frame(PLAIN_TOKEN)].concat());
    broker.expect(&request);
    broker.answer(&request, &SaslHandshakeResponse::default());
    client.receive::<SaslHandshakeResponse>(&request);

    broker.expect_bytes(&frame(PLAIN_TOKEN));
    broker.write(&frame(b""));
    client.expect_bytes(&frame(b""));
    expect_parsing(&stage, &mut client, &broker);
}

#[test]
fn no_bare_tokens_follow_a_refused_handshake() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    handshake(&mut client, &broker, 0, "PLAIN", UNSUPPORTED_SASL_MECHANISM);
    expect_parsing(&stage, &mut client, &broker);
}

#[test]
fn a_mechanism_whose_bare_tokens_cannot_be_counted_is_refused() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let request = client.send(0, &SaslHandshakeRequest::default().with_mechanism(text("GSSAPI")));
    let refusal: SaslHandshakeResponse = client.receive(&request);
    assert_eq!(refusal.error_code, UNSUPPORTED_SASL_MECHANISM);
    client.expect_closed();
    broker.expect_closed();
    stage.expect_close("refused", &["GSSAPI", "v0"]);
}

#[test]
fn tokens_are_never_logged() {
    let stage = Stage::new("--log-level trace");
    let (mut client, broker) = stage.link();
    handshake(&mut client, &broker, 1, "PLAIN", 0);
    authenticate(&mut client, &broker, 2);
    let (mut client, broker) = stage.link();
    handshake(&mut client, &broker, 0, "PLAIN", 0);
    exchange_bare_tokens(&client, &broker, PLAIN_TOKEN, b"");

    // A token where a request belongs is what an error message is most likely to quote.
    client.write(&frame(PLAIN_TOKEN));
    stage.expect_close("bad_request", &[]);
    assert_eq!(stage.weir.log().lines_with(&["hunter2"]), [""; 0]);
}
