//! Kafka 3.9 speaks older versions of the replies that weir rewrites.

use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::scenarios;
use proto_tests::kafka::{Cluster, Listener, Release, Spec};
use proto_tests::weir::Weir;

use crate::stage::PLAIN;

#[test]
fn librdkafka_runs_transactions_and_groups_on_kafka_3_9() {
    let kafka = Cluster::start(Spec {
        version: Release::PREVIOUS,
        node_ids: vec![5],
        listeners: vec![Listener::new(PLAIN, "PLAINTEXT").watched()],
        ..Spec::default()
    });
    assert!(kafka.nodes()[0].jvm().log().contains("Kafka version: 3.9."));

    let weir = Weir::upstream(kafka.bootstrap(PLAIN)).start();
    let clients = Librdkafka::new(weir.addr());
    scenarios::transactions(&clients, "transactions");
    scenarios::rebalance(&clients, "group", &[("heartbeat.interval.ms", "200")]);
    kafka.visits(PLAIN).assert_all_by_weir();
}
