//! The same troubles between librdkafka and Apache Kafka.

use std::thread::sleep;
use std::time::Duration;

use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::Ledger;
use proto_tests::kafka::Listener;
use proto_tests::wait::{wait_for_count, wait_until};
use proto_tests::weir::Weir;

use super::{greet, knock};
use crate::controller::Controller;
use crate::route::{PLANS, TAP_HOST};
use crate::stage::{ONE_NODE, THREE_NODES, with_kafka};

#[test]
fn behind_a_port_forward_weir_is_ready_only_with_the_map_that_it_asks_for() {
    with_kafka(ONE_NODE, |kafka| {
        // With no tap open, this listener advertises a closed port.
        let forward = kafka.nodes()[0].addr(PLANS[0].tapped_listener);
        let map = format!("--upstream-map {TAP_HOST}:{}=", forward.port());
        let lost = Weir::upstream(forward).start_unready();
        wait_until("the fix", || lost.get("/readyz").1.contains(&map));
        assert!(!lost.is_ready());

        let mapped = Weir::upstream(forward).flags(format!("{map}{forward}")).start();
        let clients = Librdkafka::new(mapped.addr());
        clients.admin().create_topic("forwarded");
        clients.writer("forwarded", &[]).write(60);
        Ledger::default().read_to_end(60, "forwarded", &clients.reader("forwarded"));
        clients.admin().delete_topic("forwarded");
    });
}

#[test]
#[ignore = "needs three nodes"]
fn a_broker_without_a_port_or_a_frozen_one_leaves_the_others_usable() {
    with_kafka(THREE_NODES, |kafka| {
        let direct = kafka.bootstrap(Listener::DIRECT);
        Librdkafka::new(&direct).admin().create_topic("shared");
        let led_by = |id| Controller::at(&direct).led_by(id);
        assert_eq!([led_by(42), led_by(7), led_by(1003)], [2; 3]);

        let narrow = Weir::upstream(&direct).broker_port_count(2).start_unready();
        let mut writer = Librdkafka::new(narrow.addr()).writer("shared", &[]);
        writer.send(600);
        wait_for_count("deliveries to two of three leaders", 400, || writer.delivered());
        sleep(Duration::from_secs(1));
        assert_eq!(writer.delivered(), 400, "the client went round weir");

        let weir = Weir::upstream(&direct).flags("--max-connections 100").start();
        kafka.node(7).freeze();
        for _ in 0..12 {
            let crowd = [(); 10].map(|()| knock(weir.broker_addr(7)));
            sleep(Duration::from_millis(30));
            drop(crowd);
        }
        greet(weir.broker_addr(42));
        let mut writer = Librdkafka::new(weir.addr()).writer("shared", &[("acks", "1")]);
        writer.send(600);
        wait_for_count("deliveries to the healthy leaders", 400, || writer.delivered());
        kafka.node(7).thaw();
        writer.flush();
    });
}
