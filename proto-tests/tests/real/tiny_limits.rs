//! With limits far below what the clients send, weir pauses all the time and nothing deadlocks.

use proto_tests::clients::librdkafka::{Ledger, PARTITIONS, scenarios};
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;

use crate::stage::{PLAIN, through_weir_to};

/// The largest records, of 200 kB and more, exceed each of these sizes.
const TINY: &str = "--in-flight-requests-high 2 --in-flight-requests-low 1 \
    --in-flight-bytes-high 16KiB --broker-produce-bytes 4KiB --buffer-memory 192KiB";

fn with_tiny_limits(test: impl FnOnce(&Weir)) {
    through_weir_to(PLAIN, TINY, |weir| {
        test(weir);
        for reason in ["requests_in_flight", "bytes_in_flight"] {
            let pauses = weir.metric("weir_pauses_total", &[("reason", reason)]);
            assert!(pauses > 0.0, "the limit on {reason} was never reached");
        }
        for gauge in ["weir_paused_connections", "weir_produce_budget_used_bytes"] {
            weir.wait_for_metric(gauge, &[], 0.0);
        }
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

/// One connection's marks keep it well inside the budget, so it takes several to exhaust that.
#[test]
fn producers_that_compete_for_the_budget_all_finish() {
    const RECORDS: usize = 300;
    let topics = (0..8).map(|number| format!("tiny-crowd-{number}")).collect::<Vec<_>>();
    with_tiny_limits(|weir| {
        let clients = Librdkafka::new(weir.addr());
        let admin = clients.admin();
        let mut writers = Vec::new();
        for topic in &topics {
            admin.create_topic(topic);
            let mut writer = clients.writer(topic, &[("acks", "1"), ("batch.num.messages", "10")]);
            writer.write(PARTITIONS as usize);
            writers.push(writer);
        }

        wait_until("the producers to meet at a budget", || {
            writers.iter_mut().for_each(|writer| writer.send(RECORDS));
            writers.iter().for_each(|writer| writer.flush());
            weir.metric("weir_pauses_total", &[("reason", "produce_budget")]) > 0.0
        });
        for (topic, writer) in topics.iter().zip(&writers) {
            Ledger::default().read_to_end(writer.sent(), topic, &clients.reader(topic));
        }
    });
}
