//! Faults that would disturb the shared cluster, on a broker of their own.

use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::Ledger;
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;

#[test]
fn a_producer_outlasts_a_frozen_and_then_a_crashed_broker() {
    let mut kafka = Cluster::start(Spec { node_ids: vec![5], ..Spec::default() });
    let weir = Weir::upstream(kafka.bootstrap(Listener::DIRECT))
        .flags("--in-flight-requests-high 2")
        .start();
    let clients = Librdkafka::new(weir.addr()).set("reconnect.backoff.max.ms", 500);
    clients.admin().create_topic("faults");
    let producer = [("enable.idempotence", "true"), ("batch.num.messages", "10")];
    let mut writer = clients.writer("faults", &producer);
    writer.write(300);

    kafka.node(5).freeze();
    writer.send(300);
    weir.wait_for_metric("weir_paused_connections", &[("reason", "requests_in_flight")], 1.0);
    kafka.node(5).thaw();
    writer.write(300);

    kafka.node(5).kill();
    writer.send(300);
    wait_until("weir to notice", || !weir.is_ready());
    kafka.node(5).start();
    writer.write(300);

    Ledger::default().read_to_end(writer.sent(), "faults", &clients.reader("faults"));
    wait_until("weir to recover", || weir.is_ready());

    kafka.node(5).stop();
    wait_until("weir to notice", || !weir.is_ready());
}
