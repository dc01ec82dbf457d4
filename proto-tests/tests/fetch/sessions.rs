//! Fetch sessions for clients that have none.

use kafka_protocol::messages::fetch_response::{NodeEndpoint, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use proto_tests::process::Signal;
use proto_tests::wire::samples::{KIB, MIB};

use crate::broker::{
    INCONSISTENT_TOPIC_ID, NOT_LEADER, UNKNOWN_TOPIC_ID, answered, asked, forgotten, keys,
};
use crate::consumer::Event;
use crate::stage::{Exchange, Line, Stage, VERSION, decode};

const SESSIONS: &str = "--fetch-tuning sessions --fetch-session-partitions 6";

fn mark(request: &FetchRequest) -> (i32, i32) {
    (request.session_id, request.session_epoch)
}

fn in_session(stage: &Stage, version: i16) -> Line {
    let mut line = stage.line(version, 2, 4);
    assert_eq!(mark(&line.fetch().arrived), (0, 0));
    line
}

/// Checks that the client gets what the broker would have answered to the client's own request.
#[track_caller]
fn fetch_as_if_direct(line: &mut Line) -> Exchange {
    let exchange = line.fetch();
    let request = line.client.compose(line.consumer.version, &exchange.sent);
    let direct = line.kafka.answer(&exchange.sent);
    assert_eq!(exchange.received, request.decode_reply::<FetchResponse>(request.reply(&direct)));
    exchange
}

#[track_caller]
fn expect_farewell(line: &mut Line) {
    let farewell = decode(&line.broker.receive());
    assert_eq!((farewell.session_epoch, farewell.max_wait_ms), (-1, 0));
    line.kafka.answer(&farewell);
    assert!(line.kafka.sessions.is_empty());
    line.broker.expect_closed();
}

#[test]
fn only_changes_cross_the_broker_link_and_the_client_cannot_tell() {
    let stage = Stage::new(SESSIONS);
    for version in 7..=18 {
        let mut line = in_session(&stage, version);
        (line.consumer.rotates, line.consumer.reads_committed) = (true, false);
        line.kafka.log((2, 1)).append(2, 5, KIB);
        let Exchange { arrived, answer, .. } = fetch_as_if_direct(&mut line);
        assert_eq!((mark(&arrived), keys(asked(&arrived))), ((1, 1), vec![]));
        assert_eq!(keys(answered(&answer)), [(2, 1)]);

        line.consumer.left_out.insert((1, 3));
        line.kafka.log((1, 3)).append(1, 5, KIB);
        line.kafka.log((1, 0)).error = NOT_LEADER;
        let arrived = fetch_as_if_direct(&mut line).arrived;
        assert_eq!((keys(asked(&arrived)), forgotten(&arrived)), (vec![(2, 1)], vec![(1, 3)]));

        line.consumer.left_out.clear();
        line.consumer.seek((2, 1), 5);
        line.kafka.log((1, 0)).error = 0;
        assert_eq!(keys(asked(&fetch_as_if_direct(&mut line).arrived)), [(1, 3), (2, 1)]);

        line.consumer.reads_committed = true;
        assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, 0));
        assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (2, 1));
        line.client.finish_writing();
        expect_farewell(&mut line);
    }
    assert_eq!([stage.count("incremental"), stage.count("filled")], [4 * 12; 2]);
    assert_eq!([stage.sessions("opened"), stage.sessions("closed")], [2 * 12; 2]);
}

#[test]
fn frames_that_arrive_a_byte_at_a_time_give_the_same_bytes() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    line.kafka.log((1, 1)).append(2, 5, 100);
    let sent = line.consumer.request();
    let request = line.client.compose(VERSION, &sent);
    request.frame.chunks(1).for_each(|byte| line.client.write(byte));
    let arrived = decode(&line.broker.receive());
    assert_eq!(mark(&arrived), (1, 1));
    request.reply(&line.kafka.answer(&arrived)).chunks(1).for_each(|byte| line.broker.write(byte));
    line.client.expect_bytes(&request.reply(&line.kafka.answer(&sent)));
}

#[test]
fn small_clients_old_clients_and_clients_with_sessions_get_none() {
    let stage = Stage::new(SESSIONS);
    let mut lines = [stage.line(VERSION, 1, 5), stage.line(6, 2, 4), stage.line(VERSION, 2, 4)];
    lines[2].consumer.uses_sessions = true;
    assert!(lines.iter_mut().all(|line| line.fetch().is_untouched && line.fetch().is_untouched));
    assert!(Stage::new("").line(VERSION, 1, 500).fetch().is_untouched, "they are opt-in");
}

#[test]
fn a_large_reply_streams_and_its_end_of_partition_events_come_late() {
    let stage = Stage::new(SESSIONS);
    let mut line = stage.line(VERSION, 1, 8);
    line.kafka.log((1, 5)).append(1, 3, KIB);
    line.kafka.log((1, 0)).append(20, 1, MIB + KIB);
    line.fetch();
    for _ in 0..16 {
        assert_eq!(keys(answered(&line.fetch().received)), [(1, 0)]);
    }
    line.fetch();
    assert_eq!(line.consumer.events[&(1, 5)].last(), Some(&Event::End(3)));
    assert_eq!(line.kafka.sessions.len(), 1);
}

#[test]
fn a_reply_streams_when_memory_is_short() {
    let stage = Stage::new(&format!("{SESSIONS} --buffer-memory 1MiB"));
    let mut line = in_session(&stage, VERSION);
    line.kafka.log((1, 0)).append(1, 1, 300 * KIB);
    assert_eq!(keys(answered(&line.fetch().received)), [(1, 0)]);
    fetch_as_if_direct(&mut line);
}

#[test]
fn a_refused_session_is_asked_for_again_later() {
    let stage = Stage::new(SESSIONS);
    let mut line = stage.line(VERSION, 2, 4);
    line.kafka.refuses_sessions = true;
    fetch_as_if_direct(&mut line);
    line.kafka.refuses_sessions = false;
    assert!((0..32).all(|_| line.fetch().is_untouched));
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (0, 0));
    assert_eq!([stage.sessions("refused"), stage.sessions("opened")], [1, 1]);
}

#[test]
fn an_evicted_or_out_of_step_session_costs_one_empty_reply() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    line.kafka.log((1, 0)).append(1, 1, KIB);
    line.kafka.sessions.clear();
    assert_eq!(line.fetch().received, FetchResponse::default());
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (0, 0));

    line.kafka.sessions.get_mut(&2).unwrap().epoch = 9;
    assert_eq!(line.fetch().received, FetchResponse::default());
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (2, 0));
    assert_eq!([stage.sessions("lost"), line.kafka.sessions.len()], [2, 1]);
}

#[test]
fn a_throttled_reply_stays_empty_and_the_session_goes_on() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    line.kafka.log((1, 0)).append(1, 1, KIB);
    line.kafka.throttles = true;
    fetch_as_if_direct(&mut line);
    line.kafka.throttles = false;
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, 2));
}

#[test]
fn a_recreated_topic_is_unknown_by_its_old_id_in_small_and_large_replies() {
    let stage = Stage::new(SESSIONS);
    for bytes in [KIB, 2 * MIB] {
        let mut line = in_session(&stage, VERSION);
        line.kafka.log((1, 0)).append(1, 1, bytes);
        line.kafka.logs.retain(|key, _| key.0 != 2);
        let Exchange { answer, received, .. } = line.fetch();
        let errors = |reply| {
            let errors = answered(reply).into_iter().map(|(_, data)| data.error_code);
            errors.filter(|&code| code != 0).collect::<Vec<_>>()
        };
        assert_eq!(errors(&answer), [INCONSISTENT_TOPIC_ID; 4]);
        assert_eq!(errors(&received), [UNKNOWN_TOPIC_ID; 4]);
        assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, 0));
    }
}

#[test]
fn a_streamed_reply_that_splits_a_topic_ends_the_session_of_a_client_that_never_does() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, 11);
    line.kafka.log((1, 0)).append(1, 1, KIB);
    line.fetch();
    [(1, 0), (1, 1), (2, 0)].into_iter().for_each(|key| line.kafka.log(key).append(1, 1, KIB));
    assert_eq!(fetch_as_if_direct(&mut line).answer.responses.len(), 3);

    [(1, 0), (1, 1), (2, 0)].into_iter().for_each(|key| line.kafka.log(key).append(1, 1, MIB));
    assert_eq!(line.fetch().received.responses.len(), 3);
    assert_eq!(mark(&line.fetch().arrived), (1, -1));
}

#[test]
fn a_filled_reply_names_only_weirs_addresses() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    let request = line.client.send(VERSION, &line.consumer.request());
    let (id, host, port) = stage.cluster.topology().endpoints().next().unwrap();
    let leader = NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port);
    let answer = line.kafka.answer(&decode(&line.broker.receive()));
    line.broker.answer(&request, &answer.with_node_endpoints(vec![leader]));

    let received: FetchResponse = line.client.receive(&request);
    assert_eq!(answered(&received).len(), 8);
    assert_eq!(received.node_endpoints[0].port, i32::from(stage.weir.broker_addr(1).port()));
}

#[test]
fn a_partition_that_was_not_asked_for_never_reaches_the_client() {
    let stage = Stage::new(SESSIONS);
    for (version, bytes) in [(11, KIB), (11, 2 * MIB), (VERSION, 2 * MIB)] {
        let mut line = in_session(&stage, version);
        line.kafka.log((1, 0)).append(1, 1, bytes);
        let request = line.client.send(version, &line.consumer.request());
        let mut answer = line.kafka.answer(&decode(&line.broker.receive()));
        answer.responses[0].partitions.push(PartitionData::default().with_partition_index(0x7777));
        line.broker.write_in_background(request.reply(&answer));
        assert!(!line.client.read_until_closed().windows(2).any(|pair| pair == [0x77; 2]));
    }
    stage.weir.wait_for_metric("weir_connections_closed_total", &[("reason", "bad_reply")], 3.0);
}

#[test]
fn the_session_is_closed_when_the_client_dies_while_it_opens() {
    let stage = Stage::new(SESSIONS);
    let mut line = stage.line(VERSION, 2, 4);
    line.client.send(VERSION, &line.consumer.request());
    let opening = line.broker.receive();
    line.client.reset();
    line.broker.expect_silence();
    line.broker.answer(&opening, &line.kafka.answer(&decode(&opening)));
    expect_farewell(&mut line);
}

#[test]
fn the_session_is_closed_when_the_client_dies_inside_a_fetch() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    let request = line.client.compose(VERSION, &line.consumer.request());
    line.client.write(&request.frame[..100]);
    line.client.finish_writing();
    expect_farewell(&mut line);
}

#[test]
fn nothing_follows_a_request_that_was_cut_short() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    let start = line.client.compose_produce(KIB).frame.slice(..500);
    line.client.write(&start);
    line.client.finish_writing();
    assert_eq!(line.broker.read_until_closed(), start);
}

#[test]
fn the_session_is_closed_when_weir_stops() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    stage.weir.process().signal(Signal::INT);
    expect_farewell(&mut line);
}

#[test]
fn the_session_is_closed_when_few_partitions_remain() {
    let stage = Stage::new(SESSIONS);
    let mut line = in_session(&stage, VERSION);
    line.consumer.left_out.extend([(1, 0), (1, 1), (1, 2), (1, 3), (2, 0)]);
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, 1));
    line.consumer.left_out.insert((2, 1));
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, -1));
    assert!(line.fetch().is_untouched);
}

#[test]
fn a_reload_turns_sessions_off_under_a_fetch_in_flight() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let configure = |list| {
        let text = format!("fetch-tuning = {list}\nfetch-session-partitions = 6");
        std::fs::write(file.path(), text).unwrap();
    };
    configure(r#"["wait", "sessions"]"#);
    let stage = Stage::new(&format!("--config {}", file.path().display()));
    let mut line = in_session(&stage, VERSION);
    let sent = line.consumer.request();
    let request = line.client.send(VERSION, &sent);
    let arrived = decode(&line.broker.receive());

    configure(r#""none""#);
    stage.weir.log().wait_for_line(&["reloaded", "fetch-tuning"]);
    line.broker.answer(&request, &line.kafka.answer(&arrived));
    line.client.expect_bytes(&request.reply(&line.kafka.answer(&sent)));
    assert_eq!(mark(&fetch_as_if_direct(&mut line).arrived), (1, -1));
    assert!(line.fetch().is_untouched && line.kafka.sessions.is_empty());
}
