//! Brokers that answer a login as Apache Kafka 4 never would.

use std::thread;
use std::time::Duration;

use kafka_protocol::messages::SaslAuthenticateRequest;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::weir::{Launch, Weir};

use crate::parts::broker::{Broker, admit, challenge, refuse};
use crate::parts::checks::{SECRET, assert_not_ready, assert_serves};
use crate::parts::client::Caller;

fn weir(broker: &Broker, mechanism: &str) -> Launch {
    Weir::upstream(broker.addr)
        .args(["--upstream-sasl", mechanism, "--upstream-username", "app"])
        .env("WEIR_UPSTREAM_PASSWORD", SECRET)
}

/// Goes through SCRAM's motions without knowing the password.
fn impostor(iterations: u32) -> Broker {
    Broker::judging(move |message| match message.strip_prefix("n,,n=app,r=") {
        Some(nonce) => challenge(format!("r={nonce}more,s=c2FsdA==,i={iterations}")),
        None => challenge("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=".to_owned()),
    })
}

#[test]
fn a_broker_that_cannot_prove_the_scram_password_gets_no_request() {
    let broker = impostor(4096);
    assert_not_ready(weir(&broker, "scram-sha-256"), &["may be an impostor"]);
    assert_eq!(broker.script().forwarded, []);
}

#[test]
fn a_broker_that_asks_for_a_weak_proof_gets_none() {
    let broker = impostor(1);
    assert_not_ready(weir(&broker, "scram-sha-256"), &["asked for 1 SCRAM iterations"]);
    assert!(broker.script().sasl_messages.iter().all(|message| !message.contains(",p=")));
}

#[test]
fn a_refusal_is_logged_once_without_the_password_that_it_quotes() {
    let broker = Broker::judging(|message| refuse(&format!("no such account:\n{message}")));
    let weir = assert_not_ready(weir(&broker, "plain"), &["no such account:  app [hidden]"]);
    wait_until("further attempts", || broker.script().sasl_messages.len() >= 4);
    assert_eq!(weir.log().lines_with(&["not ready"]).len(), 1);

    broker.script().judge = Some(Box::new(|_| admit(0)));
    wait_until("weir to recover", || weir.is_ready());
    assert_serves(&weir);
}

#[test]
fn a_broker_with_only_the_first_version_of_sasl_authenticate_is_logged_in_to() {
    let broker = Broker::admitting_anyone();
    broker.script().is_old = true;
    let weir = weir(&broker, "plain").start();
    assert_serves(&weir);
    assert_eq!(broker.script().sasl_messages[0], format!("\0app\0{SECRET}"));
}

#[test]
fn a_password_that_leaves_the_machine_unencrypted_earns_a_warning() {
    let map = format!(
        "--upstream kafka.test --upstream-map kafka.test:9092={}",
        Broker::admitting_anyone().addr
    );
    let weir = weir(&Broker::admitting_anyone(), "plain").flags(map).start();
    weir.log().wait_for_line(&["WARN", "unencrypted", "add --upstream-tls"]);
}

#[test]
fn no_request_is_forwarded_once_a_second_login_is_refused() {
    let broker = Broker::judging(|_| admit(1500));
    let weir = weir(&broker, "plain").start();
    let mut client = Caller::plaintext(weir.addr());
    client.brokers().unwrap();

    broker.script().judge = Some(Box::new(|_| refuse("the account is closed")));
    thread::sleep(Duration::from_millis(1500));
    client.expect_refusal();
    assert_eq!(broker.script().forwarded.len(), 1);
    weir.log().wait_for_line(&["WARN", "the account is closed"]);
}

#[test]
fn a_queue_held_back_by_a_brief_login_moves_with_each_reply() {
    let broker = Broker::judging(|_| admit(1500));
    let weir = weir(&broker, "plain").start();
    let mut client = Client::connect(weir.broker_addr(1));
    let mut sent = Vec::new();
    for _ in 0..3 {
        // Were each to wait for a timer, these would outlast the test's patience.
        sent.extend(client.pipeline_produces(200, 100));
        wait_until("every request to arrive", || broker.script().forwarded.len() == sent.len());
        thread::sleep(Duration::from_millis(1300));
    }
    assert_eq!(broker.script().forwarded, sent);
    sent.iter().for_each(|produce| client.expect_acknowledgement(produce));
    assert!(weir.metric("weir_pauses_total", &[("reason", "login")]) > 0.0);
}

#[test]
fn a_client_costs_one_login() {
    let broker = Broker::admitting_anyone();
    let weir = weir(&broker, "plain").start();
    assert_serves(&weir);
    Caller::plaintext(weir.broker_addr(1)).brokers().unwrap();
    assert_eq!(broker.script().sasl_messages.len(), 3, "two clients, and weir's own discovery");
}

#[test]
fn a_clients_sasl_message_never_reaches_the_broker() {
    let broker = Broker::admitting_anyone();
    let weir = weir(&broker, "plain").start();
    let message = SaslAuthenticateRequest::default().with_auth_bytes("\0admin\0guess".into());
    assert!(Caller::plaintext(weir.addr()).call(1, &message).is_err());
    assert_eq!(broker.script().forwarded, []);
}
