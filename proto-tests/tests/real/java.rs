//! Apache Kafka's own client. The scenarios are in `java/src`.

use proto_tests::clients::Java;

use crate::stage::through_weir;

fn passes(scenario: &str) {
    through_weir(|weir| Java::new(weir.addr()).run(scenario, &format!("java-{scenario}")));
}

#[test]
fn produces_with_every_acks_and_idempotently() {
    passes("acks");
}

#[test]
fn produces_with_every_codec() {
    passes("codecs");
}

#[test]
fn commits_and_aborts_transactions() {
    passes("transactions");
}

#[test]
fn rebalances_a_classic_group() {
    passes("classic-group");
}

#[test]
fn rebalances_a_consumer_protocol_group() {
    passes("consumer-group");
}

#[test]
fn consumes_in_a_share_group() {
    passes("share-group");
}

#[test]
fn administers_topics() {
    passes("administration");
}

#[test]
fn follows_leaders_that_move_under_load() {
    passes("leader-moves");
}
