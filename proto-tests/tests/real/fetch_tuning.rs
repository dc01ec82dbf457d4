//! The other tests run with the default fetch tuning. These turn all of it off, and all of it on.

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::weir::Weir;

use crate::stage::{PLAIN, through_weir_to};

fn consume(weir: &Weir, prefix: &str) {
    // Replies are cut short all the time.
    let java = Java::new(weir.addr()).set("max.partition.fetch.bytes", 20_000);
    for scenario in ["transactions", "classic-group"] {
        java.run(scenario, &format!("{prefix}-java-{scenario}"));
    }
    let clients = Librdkafka::new(weir.addr()).set("max.partition.fetch.bytes", 20_000);
    scenarios::transactions(&clients, &format!("{prefix}-rd-transactions"));
    let member = [("heartbeat.interval.ms", "200")];
    scenarios::rebalance(&clients, &format!("{prefix}-rd-group"), &member);
}

#[test]
fn both_clients_finish_with_none() {
    through_weir_to(PLAIN, "--fetch-tuning none", |weir| consume(weir, "untuned"));
}

#[test]
fn both_clients_finish_with_all() {
    let flags = "--fetch-tuning wait,order,sessions --fetch-session-partitions 1";
    through_weir_to(PLAIN, flags, |weir| {
        consume(weir, "tuned");
        assert!(weir.metric("weir_fetch_filled_total", &[]) > 0.0);
    });
}
