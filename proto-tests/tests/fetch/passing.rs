//! What weir cannot or must not follow goes through as it came.

use kafka_protocol::messages::fetch_request::ReplicaState;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use proto_tests::wire::samples::KIB;

use crate::stage::{Line, Stage, VERSION, decode};

const EVERYTHING: &str = "--fetch-tuning wait,order,sessions --fetch-session-partitions 1";

fn expect_untouched(line: &mut Line, edit: impl Fn(FetchRequest) -> FetchRequest) {
    for _ in 0..3 {
        let request = edit(line.consumer.request());
        assert!(line.exchange(request).is_untouched);
    }
}

#[test]
fn replica_fetches() {
    let stage = Stage::new(EVERYTHING);
    expect_untouched(&mut stage.line(12, 1, 4), |request| request.with_replica_id(3.into()));
    let replica = ReplicaState::default().with_replica_id(3.into());
    expect_untouched(&mut stage.line(15, 1, 4), |request| {
        request.with_replica_state(replica.clone())
    });
    assert_eq!(stage.count("unfollowed"), 6);
}

#[test]
fn a_partition_named_twice_and_tags_that_a_rewrite_would_lose() {
    let stage = Stage::new(EVERYTHING);
    expect_untouched(&mut stage.line(VERSION, 1, 4), |mut request| {
        request.topics.push(request.topics[0].clone());
        request
    });
    expect_untouched(&mut stage.line(VERSION, 1, 4), |mut request| {
        request.topics[0].partitions[1].unknown_tagged_fields.insert(9, "new".into());
        request
    });
}

#[test]
fn a_fetch_that_does_not_parse() {
    let stage = Stage::new(EVERYTHING);
    let mut line = stage.line(VERSION, 1, 1);
    let request = line.client.send_raw(1, VERSION, &[&[0][..], &[0xff; 40]].concat());
    line.broker.expect(&request);
}

#[test]
fn the_table_is_charged_to_the_memory_limit_and_never_waited_for() {
    let stage = Stage::new(&format!("{EVERYTHING} --buffer-memory 4MiB"));
    let mut first = stage.line(VERSION, 1, 3000);
    assert!(!first.fetch().is_untouched);
    assert!(stage.weir.metric("weir_buffer_memory_used_bytes", &[]) > 3000.0 * 200.0);

    let mut second = stage.line(VERSION, 1, 3000);
    expect_untouched(&mut second, |request| request);
    drop(first);
    stage.weir.wait_for_metric("weir_buffer_memory_used_bytes", &[], 0.0);
    assert!(!second.fetch().is_untouched);
}

#[test]
fn the_table_holds_32768_partitions() {
    let stage = Stage::new(EVERYTHING);
    assert!(stage.line(VERSION, 1, 32_769).fetch().is_untouched);
    assert!(!stage.line(VERSION, 1, 32_768).fetch().is_untouched);
}

#[test]
fn a_fetch_behind_another_and_the_session_recovers() {
    let stage = Stage::new(EVERYTHING);
    let mut line = stage.line(VERSION, 1, 4);
    line.fetch();
    line.kafka.log((1, 0)).append(1, 1, KIB);

    let request = line.consumer.request();
    let [first, second] = [(); 2].map(|()| line.client.send(VERSION, &request));
    let incremental = decode(&line.broker.receive());
    assert_eq!(incremental.session_epoch, 1);
    line.broker.expect(&second);
    line.broker.answer(&first, &line.kafka.answer(&incremental));
    line.broker.answer(&second, &line.kafka.answer(&request));
    let replies = [first, second].map(|request| line.client.receive::<FetchResponse>(&request));
    assert_eq!(replies[0], replies[1]);

    let arrived = line.fetch().arrived;
    assert_eq!((arrived.session_id, arrived.session_epoch), (1, 0));
    assert_eq!(line.kafka.sessions.len(), 1);
}
