//! Every major client against two releases of Kafka, and with fetch tuning off and all on: the
//! table in docs/compatibility.md.

mod least_privilege;
mod racks;
mod route;
mod scenario;
mod tools;

use proto_tests::clients::{Driver, Java};
use proto_tests::kafka::Release;

use self::route::{Cell, OLDER_KAFKA, assert_passes};
use crate::stage::{FULLY_TUNED, KAFKA, UNTUNED};

/// Makes each row a test in each column.
macro_rules! table {
    ($($name:ident: $row:expr,)*) => {
        table!(kafka_4_4, KAFKA, "", $($name: $row,)*);
        table!(kafka_3_9, OLDER_KAFKA, "", $($name: $row,)*);
        table!(untuned, KAFKA, UNTUNED, $($name: $row,)*);
        table!(fully_tuned, KAFKA, FULLY_TUNED, $($name: $row,)*);
    };
    ($column:ident, $kafka:ident, $flags:expr, $($name:ident: $row:expr,)*) => {
        mod $column {
            use super::*;
            $(
                #[test]
                #[ignore = "takes minutes in all, and needs Go, Python, Node.js and kcat"]
                fn $name() {
                    let name = concat!(stringify!($column), "-", stringify!($name));
                    $row(Cell { kafka: &$kafka, name: &name.replace('_', "-"), flags: $flags });
                }
            )*
        }
    };
}

table! {
    java_4_4: client(Driver::Java(Release::LATEST)),
    java_3_9: client(Driver::Java(Release::PREVIOUS)),
    kcat: client(Driver::Kcat),
    confluent_kafka: client(Driver::Python("confluent-kafka")),
    franz_go: client(Driver::Go("franz-go")),
    sarama: client(Driver::Go("sarama")),
    kafka_go: client(Driver::Go("kafka-go")),
    kafkajs: client(Driver::KafkaJs),
    kafka_python: client(Driver::Python("kafka-python")),
    aiokafka: client(Driver::Python("aiokafka")),
    streams: streams_job("classic-streams"),
    topic_tools: topic_tools_work,
    cluster_tools: cluster_tools_work,
}

#[test]
#[ignore = "takes half a minute"]
fn streams_with_its_own_group_protocol() {
    streams_job("streams-group")(Cell { kafka: &KAFKA, name: "streams-group", flags: "" });
}

fn client(driver: Driver) -> impl Fn(Cell) {
    move |cell| assert_passes(cell, |route| scenario::run(driver, &route))
}

/// weir is killed and restarted while the job runs.
fn streams_job(scenario: &str) -> impl Fn(Cell) {
    move |cell| {
        assert_passes(cell, |route| {
            let java = Java::new(&route.bootstrap);
            let mut job = java.spawn(scenario, &route.name);
            job.wait_for_line("counting");
            let Some(weir) = route.weir else { return job.wait_for_success() };
            weir.restart();
            job.wait_for_success();
            let commits = weir.metric("weir_requests_total", &[("api", "EndTxn")]);
            assert!(commits > 0.0, "the job ended before the restart");
        });
    }
}

fn topic_tools_work(cell: Cell) {
    assert_passes(cell, |route| tools::work_with_a_topic(&route));
}

fn cluster_tools_work(cell: Cell) {
    assert_passes(cell, |route| tools::inspect_the_cluster(cell.kafka, &route));
}
