//! The partition table, as the lag that it exports shows it.

use kafka_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, MetadataRequest,
    SyncGroupRequest,
};
use proto_tests::weir::Metrics;
use proto_tests::wire::samples::{KIB, MIB};
use proto_tests::wire::text;
use serde_json::{Value, json};

use crate::broker::{NOT_LEADER, name_and_id};
use crate::stage::{Stage, VERSION};

const LAG: &str = "weir_consumer_lag_records";

fn lag(stage: &Stage) -> f64 {
    stage.weir.metric(LAG, &[("client_id", "scripted")])
}

/// One field of each connection in `/status`.
fn in_status(stage: &Stage, field: &str) -> Value {
    let status: Value = serde_json::from_str(&stage.weir.get("/status").1).unwrap();
    status["connections"].as_array().unwrap().iter().map(|each| each[field].clone()).collect()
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

#[test]
fn a_redirect_to_a_follower_leaves_no_lag_and_no_backlog_at_the_leader() {
    let stage = Stage::new("--fetch-tuning wait,sessions --fetch-session-partitions 1");
    for version in 11..=18 {
        for (uses_sessions, reads_committed) in [(false, false), (true, false), (false, true)] {
            let mut line = stage.line(version, 1, 2);
            line.consumer.uses_sessions = uses_sessions;
            line.consumer.reads_committed = reads_committed;
            line.kafka.log((1, 0)).append(2, 1000, KIB);
            line.kafka.log((1, 0)).preferred_replica = Some(2);
            let received = line.fetch().received;
            assert_eq!(received.responses[0].partitions[0].preferred_read_replica.0, 2);
            assert_eq!(lag(&stage), 0.0, "v{version}");

            line.consumer.left_out.insert((1, 0));
            assert_eq!(line.fetch().arrived.max_wait_ms, 500, "v{version}");
        }
    }
}

#[test]
fn lag_moves_with_a_partition_that_the_client_takes_to_another_broker_unprompted() {
    let stage = Stage::new("");
    let (mut old, mut new) = (stage.line_to(1, 12, 1, 1), stage.line_to(2, 12, 1, 1));
    old.kafka.log((1, 0)).append(1, 100, KIB);
    old.fetch();
    assert_eq!(in_status(&stage, "lag"), json!([100, null]));

    new.kafka.log((1, 0)).append(1, 103, KIB);
    new.consumer.seek((1, 0), 100);
    new.fetch();
    assert_eq!((lag(&stage), in_status(&stage, "lag")), (3.0, json!([0, 3])));
}

#[test]
fn a_stuck_consumer_keeps_its_lag_beside_another_with_its_client_id() {
    let stage = Stage::new("");
    let (mut stuck, mut other) = (stage.line(12, 1, 1), stage.line(12, 1, 1));
    stuck.kafka.log((1, 0)).append(1, 100, KIB);
    stuck.fetch();
    other.fetch();
    assert_eq!((lag(&stage), in_status(&stage, "lag")), (100.0, json!([100, 0])));
}

#[test]
fn after_a_rebalance_lag_counts_only_where_the_client_fetches_again() {
    let stage = Stage::new("");
    let (mut line, mut coordinator) = (stage.line(12, 1, 1), stage.line(12, 0, 0));
    line.consumer.partition_bytes = KIB;
    line.kafka.log((1, 0)).append(3, 10, KIB);
    line.fetch();
    assert_eq!(lag(&stage), 30.0);

    coordinator.broker.expect(&coordinator.client.send(5, &SyncGroupRequest::default()));
    assert_eq!((lag(&stage), in_status(&stage, "lag")), (0.0, json!([0, null])));
    line.fetch();
    assert_eq!(lag(&stage), 20.0);
}

#[test]
fn under_the_new_group_protocol_only_a_new_epoch_is_a_rebalance() {
    let stage = Stage::new("");
    let (mut line, mut coordinator) = (stage.line(12, 1, 1), stage.line(12, 0, 0));
    let mut lag_after_heartbeat = |epoch| {
        let request = coordinator.client.send(1, &ConsumerGroupHeartbeatRequest::default());
        coordinator.broker.expect(&request);
        let reply = ConsumerGroupHeartbeatResponse::default().with_member_epoch(epoch);
        coordinator.broker.answer(&request, &reply);
        coordinator.client.read_frame();
        lag(&stage)
    };
    lag_after_heartbeat(4);
    line.kafka.log((1, 0)).append(3, 10, KIB);
    line.fetch();
    assert_eq!([4, 5].map(lag_after_heartbeat), [30.0, 0.0]);
}

#[test]
fn a_topic_that_metadata_refuses_is_counted_at_every_version() {
    let stage = Stage::new("");
    for version in 0..=13 {
        let mut line = stage.line(12, 0, 0);
        let topic = |name, error| {
            MetadataResponseTopic::default()
                .with_name(Some(text(name).into()))
                .with_error_code(error)
                .with_partitions(vec![MetadataResponsePartition::default(); 2])
        };
        let request = line.client.send(version, &MetadataRequest::default());
        line.broker.expect(&request);
        let topics = vec![topic("there", 0), topic("missing", 3)];
        let reply = stage.cluster.metadata().with_topics(topics);
        line.broker.answer(&request, &reply);
        line.client.read_frame();
        let error = json!([{
            "api": "Metadata", "error": "UNKNOWN_TOPIC_OR_PARTITION", "topic": "missing", "count": 1
        }]);
        assert_eq!(in_status(&stage, "errors").as_array().unwrap().last(), Some(&error));
    }
}

#[test]
fn a_consumer_is_catching_up_while_a_partition_that_it_fetches_has_backlog() {
    let stage = Stage::new("--fetch-tuning none");
    let mut line = stage.line(VERSION, 1, 2);
    (line.consumer.partition_bytes, line.consumer.uses_sessions) = (KIB, true);
    let catches_up = |line: &mut crate::stage::Line| {
        line.fetch();
        in_status(&stage, "catching_up") == json!([true])
    };
    line.kafka.log((1, 0)).append(3, 10, KIB);
    assert_eq!([(); 4].map(|()| catches_up(&mut line)), [true, true, false, false]);

    line.kafka.log((1, 0)).append(9, 10, KIB);
    assert!(catches_up(&mut line));
    line.consumer.left_out.insert((1, 0));
    assert!(!catches_up(&mut line), "paused");
    line.consumer.left_out.clear();
    assert!(catches_up(&mut line), "resumed");
    line.kafka.log((1, 0)).error = NOT_LEADER;
    assert!(!catches_up(&mut line), "moved");
}

#[test]
fn a_partitions_error_ends_its_lag_and_is_counted_with_its_topic() {
    for (version, topic) in [(12, "topic-2"), (VERSION, "AAAAAAAAAAAAAAAAAAAAAg")] {
        let stage = Stage::new("");
        let mut line = stage.line(version, 2, 1);
        line.kafka.log((2, 0)).append(1, 10, KIB);
        line.fetch();
        line.kafka.log((2, 0)).error = NOT_LEADER;
        line.fetch();
        let error =
            json!({"api": "Fetch", "error": "NOT_LEADER_OR_FOLLOWER", "topic": topic, "count": 1});
        assert_eq!((lag(&stage), in_status(&stage, "errors")), (0.0, json!([[error]])));
    }
}
