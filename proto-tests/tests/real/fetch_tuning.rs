//! The other tests run with the default fetch tuning. These turn all of it off, and all of it on.

use proto_tests::clients::librdkafka::scenarios::{self, Flow};
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::weir::Weir;

use crate::stage::{FULLY_TUNED, PLAIN, UNTUNED, through_weir_to};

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
    through_weir_to(PLAIN, UNTUNED, |weir| consume(weir, "untuned"));
}

#[test]
fn both_clients_finish_with_all() {
    through_weir_to(PLAIN, FULLY_TUNED, |weir| {
        consume(weir, "tuned");
        assert!(weir.metric("weir_fetch_filled_total", &[]) > 0.0);
    });
}

#[test]
#[ignore = "takes a minute"]
fn the_other_scenarios_pass_both_ways() {
    for (prefix, flags) in [("untuned", UNTUNED), ("tuned", FULLY_TUNED)] {
        through_weir_to(PLAIN, flags, |weir| {
            let java = Java::new(weir.addr());
            for scenario in ["acks", "codecs", "consumer-group", "share-group", "leader-moves"] {
                java.run(scenario, &format!("{prefix}-java-{scenario}"));
            }
            let clients = Librdkafka::new(weir.addr());
            scenarios::every_acks(&clients, &format!("{prefix}-rd-acks"));
            let member = [("group.protocol", "consumer")];
            scenarios::rebalance(&clients, &format!("{prefix}-rd-consumer-group"), &member);

            let topic = format!("{prefix}-rd-leader-moves");
            let mut flow = Flow::start(&clients, &topic);
            let mut moves = java.spawn("move-leaders", &topic);
            flow.run_until("the leaders to move", || moves.has_succeeded());
        });
    }
}
