//! librdkafka, the library behind kcat and the Python, Go and .NET clients from Confluent.

use proto_tests::clients::librdkafka::scenarios::{self, Flow, RECORDS};
use proto_tests::clients::librdkafka::value;
use proto_tests::clients::{Java, Librdkafka};

use crate::stage::{KAFKA, through_weir};

fn with_clients(scenario: impl FnOnce(&Librdkafka)) {
    through_weir(|weir| scenario(&Librdkafka::new(weir.addr())));
}

#[test]
fn produces_with_every_acks_and_idempotently() {
    with_clients(|clients| scenarios::every_acks(clients, "rd-acks"));
}

/// librdkafka silently stops compressing when ApiVersions lacks a version that it looks for.
#[test]
fn compresses_with_every_codec() {
    let uncompressed: usize = (0..RECORDS).map(|number| value(number).len()).sum();
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        through_weir(|weir| {
            let producer = [("compression.type", codec), ("enable.idempotence", "true")];
            scenarios::round_trip(&Librdkafka::new(weir.addr()), &format!("rd-{codec}"), &producer);

            let sent = weir.metric("weir_bytes_total", &[("direction", "to_broker")]) as usize;
            assert!(0 < sent && sent < uncompressed / 2, "{codec} sent {sent} of {uncompressed}");
        });
    }
}

#[test]
fn commits_and_aborts_transactions() {
    with_clients(|clients| scenarios::transactions(clients, "rd-transactions"));
}

#[test]
fn rebalances_a_classic_group() {
    let member = [("group.protocol", "classic"), ("heartbeat.interval.ms", "200")];
    with_clients(|clients| scenarios::rebalance(clients, "rd-classic-group", &member));
}

#[test]
fn rebalances_a_consumer_protocol_group() {
    let member = [("group.protocol", "consumer")];
    with_clients(|clients| scenarios::rebalance(clients, "rd-consumer-group", &member));
}

#[test]
fn administers_topics() {
    with_clients(|clients| scenarios::administration(clients, "rd-administration"));
}

#[test]
fn finds_each_broker_at_the_port_that_its_id_gives() {
    through_weir(|weir| {
        let admin = Librdkafka::new(weir.addr()).admin();
        admin.create_topic("rd-addresses");
        let metadata = admin.metadata();

        assert_eq!(metadata.brokers().len(), KAFKA.nodes().len());
        for broker in metadata.brokers() {
            let advertised = format!("{}:{}", broker.host(), broker.port());
            assert_eq!(advertised, weir.broker_addr(broker.id()).to_string());
        }
    });
}

#[test]
fn follows_leaders_that_move_under_load() {
    through_weir(|weir| {
        let mut flow = Flow::start(&Librdkafka::new(weir.addr()), "rd-leader-moves");
        let operator = Java::new(weir.addr());
        let mut moves = operator.spawn("move-leaders", "rd-leader-moves");
        flow.run_until("the leaders to move", || moves.has_succeeded());
    });
}
