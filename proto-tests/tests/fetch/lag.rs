//! The partition table, as the lag that it exports shows it.

use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use proto_tests::weir::Metrics;
use proto_tests::wire::samples::{KIB, MIB};

use crate::broker::{NOT_LEADER, name_and_id};
use crate::stage::{Stage, VERSION};

const LAG: &str = "weir_consumer_lag_records";

fn lag(stage: &Stage) -> f64 {
    stage.weir.metric(LAG, &[("client_id", "scripted")])
}

#[test]
fn lag_is_followed_at_every_version_with_and_without_a_session() {
    let stage = Stage::new("--fetch-tuning none");
    for version in 4..=18 {
        for uses_sessions in [false, version >= 7] {
            let mut line = stage.line(version, 2, 3);
            (line.consumer.partition_bytes, line.consumer.uses_sessions) = (KIB, uses_sessions);
            line.kafka.log((1, 0)).append(3, 10, KIB);
            line.kafka.log((2, 2)).append(1, 5, KIB);

            for expected in [35.0, 20.0, 10.0, 0.0] {
                line.fetch();
                assert_eq!(lag(&stage), expected, "v{version}");
            }
            line.kafka.log((2, 1)).append(2, 7, KIB);
            line.fetch();
            assert_eq!(lag(&stage), 14.0, "v{version}");
            drop(line);
            stage.weir.wait_for_metric(LAG, &[], 0.0);
        }
    }
    assert_eq!(stage.count("unfollowed"), 0);
    stage.weir.wait_for_metric("weir_buffer_memory_used_bytes", &[], 0.0);
}

#[test]
fn lag_is_by_topic_by_partition_on_request_and_by_connection_in_status() {
    let stage = Stage::new("");
    let mut line = stage.line(12, 2, 2);
    line.kafka.log((1, 0)).append(1, 3, KIB);
    line.kafka.log((1, 1)).append(1, 4, KIB);
    line.kafka.log((2, 0)).append(1, 20, KIB);
    line.fetch();

    assert_eq!(stage.weir.metric(LAG, &[("topic", "topic-1")]), 7.0);
    assert!(!stage.weir.metrics().0.contains("partition="));
    let by_partition = Metrics(stage.weir.get("/metrics/partitions").1);
    let labels = [("client_id", "scripted"), ("topic", "topic-1"), ("partition", "1")];
    assert_eq!(by_partition.sum("weir_consumer_partition_lag_records", &labels), 4.0);
    assert!(stage.weir.get("/status").1.contains(r#""lag":27"#));
}

#[test]
fn a_topic_id_gets_its_name_from_a_metadata_reply() {
    for version in 10..=13 {
        let stage = Stage::new("");
        let mut line = stage.line(VERSION, 2, 1);
        line.kafka.log((2, 0)).append(1, 9, KIB);
        line.fetch();
        assert_eq!(stage.weir.metric(LAG, &[("topic", "AAAAAAAAAAAAAAAAAAAAAg")]), 9.0);

        let partition = MetadataResponsePartition::default().with_isr_nodes(vec![1.into(); 3]);
        let topics = [1, 2].map(name_and_id).map(|(name, id)| {
            let topic = MetadataResponseTopic::default().with_name(Some(name)).with_topic_id(id);
            topic.with_partitions(vec![partition.clone(); 2])
        });
        let request = line.client.send(version, &MetadataRequest::default());
        line.broker.expect(&request);
        line.broker.answer(&request, &stage.cluster.metadata().with_topics(topics.into()));
        line.client.read_frame();
        assert_eq!(stage.weir.metric(LAG, &[("topic", "topic-2")]), 9.0, "Metadata v{version}");
    }
}

#[test]
fn read_committed_lag_ends_at_the_last_stable_offset() {
    let stage = Stage::new("");
    let mut line = stage.line(VERSION, 1, 1);
    line.consumer.reads_committed = true;
    line.kafka.log((1, 0)).append(5, 10, KIB);
    line.kafka.log((1, 0)).unstable_from = Some(20);
    line.fetch();
    assert_eq!(lag(&stage), 20.0);
}

#[test]
fn partitions_behind_spliced_records_are_followed() {
    let stage = Stage::new("--buffer-memory 8MiB");
    let mut line = stage.line(VERSION, 1, 3);
    line.consumer.partition_bytes = 16 * MIB;
    (0..3).for_each(|index| line.kafka.log((1, index)).append(10, index + 1, MIB));
    line.fetch();
    assert_eq!(lag(&stage), 60.0);
}

#[test]
fn a_partition_that_moves_is_not_counted_twice() {
    let stage = Stage::new("");
    let (mut old, mut new) = (stage.line(12, 1, 2), stage.line(12, 1, 2));
    (0..2).for_each(|index| old.kafka.log((1, index)).append(1, 100, KIB));
    old.fetch();
    assert_eq!(lag(&stage), 200.0);

    old.kafka.log((1, 0)).error = NOT_LEADER;
    old.consumer.left_out.insert((1, 1));
    old.fetch();
    assert_eq!(lag(&stage), 100.0, "a partition that is left out keeps its lag");

    new.kafka.log((1, 1)).append(1, 30, KIB);
    new.fetch();
    assert_eq!(lag(&stage), 30.0);
}
