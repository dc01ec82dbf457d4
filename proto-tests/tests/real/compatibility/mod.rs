//! Every major client against two releases of Kafka: the table in docs/compatibility.md.

mod route;
mod scenario;
mod tools;

use proto_tests::clients::{Driver, Java};
use proto_tests::kafka::{Cluster, Release};

use self::route::{OLDER_KAFKA, assert_passes};
use crate::stage::KAFKA;

/// Makes each row a test on each release. A row is given a cluster and a name for its topics.
macro_rules! on_both_releases {
    ($($name:ident: $row:expr,)*) => {
        on_both_releases!(kafka_4_4, KAFKA, $($name: $row,)*);
        on_both_releases!(kafka_3_9, OLDER_KAFKA, $($name: $row,)*);
    };
    ($release:ident, $kafka:ident, $($name:ident: $row:expr,)*) => {
        mod $release {
            use super::*;
            $(
                #[test]
                #[ignore = "takes minutes in all, and needs Go, Python, Node.js and kcat"]
                fn $name() {
                    $row(&$kafka, &stringify!($name).replace('_', "-"));
                }
            )*
        }
    };
}

on_both_releases! {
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
    streams_job("streams-group")(&KAFKA, "streams-group");
}

fn client(driver: Driver) -> impl Fn(&Cluster, &str) {
    move |kafka, name| assert_passes(kafka, name, |route| scenario::run(driver, &route))
}

/// weir is killed and restarted while the job runs.
fn streams_job(scenario: &str) -> impl Fn(&Cluster, &str) {
    move |kafka, name| {
        assert_passes(kafka, name, |route| {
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

fn topic_tools_work(kafka: &Cluster, name: &str) {
    assert_passes(kafka, name, |route| tools::work_with_a_topic(&route));
}

fn cluster_tools_work(kafka: &Cluster, name: &str) {
    assert_passes(kafka, name, |route| tools::inspect_the_cluster(kafka, &route));
}
