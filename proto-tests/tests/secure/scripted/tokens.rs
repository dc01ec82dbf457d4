//! Getting OAuth tokens, and keeping one at hand.

use std::time::Duration;

use proto_tests::pki::Authority;
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;

use crate::parts::broker::{Broker, challenge};
use crate::parts::checks::{assert_no_secret, assert_not_ready, assert_serves};
use crate::parts::client::Caller;
use crate::parts::http::header;
use crate::parts::issuer::{CLIENT_SECRET, Issuer};

#[test]
fn scope_and_audience_go_to_the_issuer_and_extensions_to_the_broker() {
    let (issuer, broker) = (Issuer::of_tokens_lasting(3600), Broker::admitting_anyone());
    let _weir = issuer
        .serving(Weir::upstream(broker.addr))
        .args([
            "--upstream-oauth-scope",
            "read api://x/.default",
            "--upstream-oauth-audience",
            "kafka",
        ])
        .flags("--upstream-sasl-extension logicalCluster=lkc-1 --upstream-sasl-extension pool=p")
        .start();

    let (_, request) = &issuer.requests()[0];
    assert!(request.starts_with("POST /token HTTP/1.1"), "{request}");
    assert_eq!(header(request, "host"), Some(&*issuer.addr.to_string()));
    let form = "grant_type=client_credentials&scope=read+api%3A%2F%2Fx%2F.default&audience=kafka";
    assert_eq!(request.lines().last(), Some(form));
    assert!(
        broker.script().sasl_messages[0].ends_with("\x01logicalCluster=lkc-1\x01pool=p\x01\x01")
    );
}

#[test]
fn an_issuer_that_wants_the_secret_escaped_gets_it_so() {
    let issuer = Issuer::start(None, 3600, &CLIENT_SECRET.replace('+', "%2B"));
    assert_serves(&issuer.serving(Weir::upstream(Broker::admitting_anyone().addr)).start());
}

#[test]
fn the_secret_goes_only_to_an_issuer_with_a_trusted_certificate() {
    let (ca, broker) = (Authority::new("Web CA"), Broker::admitting_anyone());
    let issuer = Issuer::start(Some(ca.issue(&["127.0.0.1"]).server(None)), 3600, CLIENT_SECRET);
    let weir = || issuer.serving(Weir::upstream(broker.addr));
    assert_not_ready(weir(), &["the token endpoint", "does not trust", "--upstream-oauth-ca"]);
    assert_eq!(issuer.requests(), []);
    assert_serves(&weir().args(["--upstream-oauth-ca", &ca.file]).start());
}

#[test]
fn a_token_is_renewed_unasked_and_serves_on_while_the_issuer_is_down() {
    let (issuer, broker) = (Issuer::of_tokens_lasting(12), Broker::admitting_anyone());
    let weir = issuer.serving(Weir::upstream(broker.addr)).start();
    let last_token = || broker.script().sasl_messages.last().cloned();
    let first = last_token();

    issuer.set_down(true);
    weir.log().wait_for_line(&["keeps its token", "503"]);
    assert_serves(&weir);
    assert_eq!(last_token(), first);

    issuer.set_down(false);
    wait_until("a new token", || {
        let _ = Caller::plaintext(weir.addr()).brokers();
        last_token() != first
    });
    assert_no_secret(&weir);
}

/// The pauses are lower limits, so a slow machine cannot fail this.
fn assert_backs_off(issuer: &Issuer) {
    wait_until("four requests", || issuer.requests().len() >= 4);
    let requests = issuer.requests();
    for (pair, least) in requests.windows(2).zip([375, 750, 1500]) {
        assert!(pair[1].0 - pair[0].0 >= Duration::from_millis(least), "{requests:?}");
    }
}

#[test]
fn an_issuer_that_is_down_is_asked_ever_less_often() {
    let issuer = Issuer::of_tokens_lasting(3600);
    issuer.set_down(true);
    let weir = issuer.serving(Weir::upstream(Broker::admitting_anyone().addr));
    let weir = assert_not_ready(weir, &["503 Service Unavailable", "weir will try again"]);
    assert_backs_off(&issuer);

    issuer.set_down(false);
    wait_until("weir to recover", || weir.is_ready());
}

#[test]
fn a_refused_token_is_replaced_ever_less_often() {
    let issuer = Issuer::of_tokens_lasting(3600);
    let broker = Broker::judging(|message| challenge(format!("invalid_token: {message}")));
    let _weir = assert_not_ready(issuer.serving(Weir::upstream(broker.addr)), &["Bearer [hidden]"]);
    assert_backs_off(&issuer);
}
