//! Empty partitions do not stall a busy one.

use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{KIB, MIB};

use crate::broker::Key;
use crate::stage::{Line, Stage, VERSION};

const BUSY: Key = (1, 2);

/// The max wait that the broker gets when the client leaves out the partition it has just read.
fn wait_while_draining(line: &mut Line) -> i32 {
    line.consumer.left_out.clear();
    assert_eq!(line.fetch().arrived.max_wait_ms, 500);
    line.consumer.left_out.insert(BUSY);
    let exchange = line.fetch();
    let wait = exchange.arrived.max_wait_ms;
    let plain = |request: &kafka_protocol::messages::FetchRequest| {
        proto_tests::wire::Request::new(line.consumer.version, 0, "", request).frame
    };
    assert_eq!(plain(&exchange.arrived.with_max_wait_ms(500)), plain(&exchange.sent));
    wait
}

#[test]
fn the_wait_is_cut_while_backlog_remains_and_no_longer() {
    let stage = Stage::new("");
    for version in 4..=18 {
        for uses_sessions in [false, version >= 7] {
            let mut line = stage.line(version, 1, 4);
            (line.consumer.partition_bytes, line.consumer.uses_sessions) = (2500, uses_sessions);
            line.kafka.log(BUSY).append(6, 10, 1000);
            let waits = [(); 3].map(|()| wait_while_draining(&mut line));
            assert_eq!(waits, [5, 5, 500], "v{version}");
        }
    }
    assert_eq!(stage.count("shortened"), 15 * 2 * 2);
}

#[test]
fn a_caught_up_consumer_keeps_its_wait_however_much_it_was_sent() {
    let stage = Stage::new("");
    let mut line = stage.line(VERSION, 1, 4);
    line.consumer.partition_bytes = 8 * MIB;
    for (batches, bytes) in [(1, 100), (30, 100 * KIB), (1, 9 * MIB), (200, 16 * KIB)] {
        // The later batches are far denser than the first, which would mislead an estimate.
        line.kafka.log(BUSY).append(1, 1, bytes);
        line.kafka.log(BUSY).append(batches - 1, 1000, bytes);
        assert_eq!(wait_while_draining(&mut line), 500, "{batches} batches of {bytes}");
    }
}

#[test]
fn backlog_is_found_behind_large_replies() {
    let stage = Stage::new("");
    for (limit, batch) in [(4 * MIB, 300 * KIB), (MIB, 2 * MIB)] {
        let mut line = stage.line(VERSION, 1, 4);
        line.consumer.partition_bytes = limit;
        line.kafka.log(BUSY).append(limit / batch + 2, 10, batch);
        assert_eq!([(); 2].map(|()| wait_while_draining(&mut line)), [5, 500]);
    }
}

#[test]
fn an_open_transaction_is_no_backlog_for_read_committed() {
    let stage = Stage::new("");
    let mut line = stage.line(VERSION, 1, 4);
    line.consumer.reads_committed = true;
    line.kafka.log(BUSY).append(5, 10, KIB);
    line.kafka.log(BUSY).unstable_from = Some(20);
    assert_eq!(wait_while_draining(&mut line), 500);
}

#[test]
fn a_partition_that_stays_away_stops_counting() {
    let stage = Stage::new("");
    let mut line = stage.line(VERSION, 1, 4);
    line.consumer.partition_bytes = KIB;
    line.kafka.log(BUSY).append(5, 10, KIB);
    let mut last = wait_while_draining(&mut line);
    assert_eq!(last, 5);
    wait_until("the wait to be whole again", || {
        let wait = line.fetch().arrived.max_wait_ms;
        assert!(wait >= std::mem::replace(&mut last, wait));
        wait == 500
    });
}

#[test]
fn the_cut_follows_the_settings() {
    for (flags, wait) in [
        ("--fetch-wait-cut 90", 50),
        ("--fetch-wait-floor 20ms", 20),
        ("--fetch-wait-floor 1s", 500),
        ("--fetch-tuning order,sessions", 500),
    ] {
        let stage = Stage::new(flags);
        let mut line = stage.line(VERSION, 1, 4);
        line.consumer.partition_bytes = KIB;
        line.kafka.log(BUSY).append(5, 10, KIB);
        assert_eq!(wait_while_draining(&mut line), wait, "{flags}");
    }
}

#[test]
fn a_rate_limit_still_lowers_the_byte_limit_of_a_tuned_fetch() {
    let stage = Stage::new("--limit-fetch-rate *=10MiB");
    let mut line = stage.line(VERSION, 1, 4);
    line.consumer.partition_bytes = KIB;
    line.kafka.log(BUSY).append(5, 10, KIB);
    let lowered = line.fetch().arrived.max_bytes;
    assert!(lowered <= 10 * MIB as i32);
    line.consumer.left_out.insert(BUSY);
    let arrived = line.fetch().arrived;
    assert_eq!((arrived.max_wait_ms, arrived.max_bytes), (5, lowered));
}

/// A consumer that has paused a partition with backlog, and has read a little of `(1, 0)`.
fn beside_a_paused_partition(stage: &Stage, uses_sessions: bool) -> Line {
    let mut line = stage.line(VERSION, 1, 4);
    (line.consumer.partition_bytes, line.consumer.uses_sessions) = (KIB, uses_sessions);
    [BUSY, (1, 0)].into_iter().for_each(|key| line.kafka.log(key).append(9, 10, KIB));
    line.fetch();
    line.consumer.left_out.insert(BUSY);
    line
}

#[test]
fn cuts_stop_once_one_has_cancelled_a_read_from_tiered_storage() {
    for flags in ["", "--fetch-tuning wait,sessions --fetch-session-partitions 1"] {
        let stage = Stage::new(flags);
        for (uses_sessions, has_local_records) in [(false, false), (true, false), (true, true)] {
            let mut line = beside_a_paused_partition(&stage, uses_sessions);
            line.kafka.log((1, 0)).is_remote = true;
            line.kafka.log((1, 1)).append(9 * usize::from(has_local_records), 10, KIB);
            let is_cut = [(); 4].map(|()| line.fetch().arrived.max_wait_ms < 500);
            assert_eq!(is_cut, [true, false, false, false], "{flags} {uses_sessions}");
            assert_eq!(line.consumer.assigned[&(1, 0)].position, 40);
        }
    }
}

#[test]
fn cuts_go_on_when_a_quota_or_the_byte_limit_is_why_a_partition_got_nothing() {
    let stage = Stage::new("");
    for throttles in [true, false] {
        let mut line = beside_a_paused_partition(&stage, false);
        line.kafka.log((1, 1)).append(9, 10, KIB);
        (line.kafka.throttles, line.consumer.max_bytes) = (throttles, KIB);
        assert_eq!([(); 3].map(|()| line.fetch().arrived.max_wait_ms < 500), [true; 3]);
    }
}
