//! With limits far below what the clients send, weir pauses all the time and nothing deadlocks.

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::weir::Weir;

use crate::stage::{PLAIN, through_weir_to};

/// The largest records are about four times the produce budget.
const TINY: &str = "--in-flight-requests-high 2 --in-flight-requests-low 1 \
    --in-flight-bytes-high 16KiB --broker-produce-bytes 64KiB --buffer-memory 1MiB";

fn with_tiny_limits(test: impl FnOnce(&Weir)) {
    through_weir_to(PLAIN, TINY, |weir| {
        test(weir);
        for reason in ["requests_in_flight", "bytes_in_flight"] {
            let pauses = weir.metric("weir_pauses_total", &[("reason", reason)]);
            assert!(pauses > 0.0, "the limit on {reason} was never reached");
        }
        weir.wait_for_metric("weir_paused_connections", &[], 0.0);
    });
}

#[test]
fn java_finishes() {
    with_tiny_limits(|weir| {
        let java = Java::new(weir.addr()).set("batch.size", 2048);
        for scenario in ["acks", "transactions", "classic-group"] {
            java.run(scenario, &format!("tiny-java-{scenario}"));
        }
    });
}

#[test]
fn librdkafka_finishes() {
    with_tiny_limits(|weir| {
        let clients = Librdkafka::new(weir.addr());
        scenarios::every_acks(&clients, "tiny-rd-acks");
        scenarios::transactions(&clients, "tiny-rd-transactions");
        scenarios::rebalance(&clients, "tiny-rd-group", &[("heartbeat.interval.ms", "200")]);
    });
}
