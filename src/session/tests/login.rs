//! Framing and forwarding around SASL.

use std::time::Duration;

use kafka_protocol::messages::SaslHandshakeResponse;

use super::frames::{framed, produce, produced, produces, reply, request};
use super::link::Link;
use crate::flow::Pause;
use crate::metrics::CloseReason;
use crate::session::Side;
use crate::wire::Api;

fn handshake_v0(mechanism: &str) -> Vec<u8> {
    let body = [&(mechanism.len() as i16).to_be_bytes(), mechanism.as_bytes()].concat();
    request(Api::SASL_HANDSHAKE, 0, 9, &body)
}

fn logged_in_for(seconds: u64) -> Link {
    let mut link = Link::new("");
    link.session.logged_in(Some(Duration::from_secs(seconds)), link.now);
    link
}

#[test]
fn parsing_resumes_after_bare_tokens() {
    let mut link = Link::new("");
    link.client_sends(
        [handshake_v0("SCRAM-SHA-256"), framed(b"n,,"), framed(b""), produces(1)].concat(),
    );
    assert_eq!(link.paused_by(), [Pause::Login]);

    link.broker_sends(reply(9, 0, &SaslHandshakeResponse::default()));
    link.broker_sends([framed(b"r="), framed(b"")].concat());
    link.broker_sends(produced(0, 0));
    assert_eq!((link.broker_received(), &link.closed), (4, &None));
    assert!(link.session.is_idle());
}

#[test]
fn a_mechanism_with_no_known_end_is_refused() {
    let mut link = Link::new("");
    link.client_sends(handshake_v0("GSSAPI"));
    assert_eq!(link.broker_received(), 0);
    assert_eq!(link.bytes_from(Side::Broker)[4..10], [0, 0, 0, 9, 0, 33]);
    assert_eq!(link.session.closing().unwrap().reason, CloseReason::Refused);
}

#[test]
fn an_old_login_is_renewed_once_nothing_is_in_flight() {
    let mut link = logged_in_for(1000);
    link.client_sends(produces(2));
    link.wait(800_000);
    link.client_sends(produce(2, 1, 100));
    assert_eq!((link.broker_received(), link.session.wants_login()), (2, false));

    link.broker_answers(2);
    assert_eq!((link.broker_received(), link.session.wants_login()), (2, true));

    link.session.logged_in(Some(Duration::from_secs(1000)), link.now);
    link.poll();
    assert_eq!((link.broker_received(), link.paused_by()), (3, vec![]));
}

#[test]
fn nothing_goes_behind_a_parked_request_on_an_expiring_login() {
    let mut link = logged_in_for(1000);
    link.client_sends([request(Api::JOIN_GROUP, 5, 9, &[]), produce(0, 0, 100)].concat());
    assert_eq!((link.broker_received(), link.paused_by()), (1, vec![Pause::Login]));
}
