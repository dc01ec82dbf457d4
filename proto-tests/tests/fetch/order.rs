//! The laggiest partition goes first, and nobody starves.

use std::collections::{BTreeMap, BTreeSet};

use proto_tests::wire::samples::KIB;

use crate::broker::{Key, NOT_LEADER, answered, asked, keys, records};
use crate::stage::{Line, Stage, VERSION};

const FETCHES: usize = 100;

/// 32 partitions with backlog, and room for four. The last has the most.
fn crowded(stage: &Stage, version: i16, topics: u32) -> (Line, Key) {
    let partitions = 32 / topics as i32;
    let mut line = stage.line(version, topics, partitions);
    (line.consumer.max_bytes, line.consumer.partition_bytes) = (4 * KIB, KIB);
    line.kafka.logs.values_mut().for_each(|log| log.append(FETCHES, 1, KIB));
    let laggiest = (topics, partitions - 1);
    line.kafka.log(laggiest).append(2 * FETCHES, 1, KIB);
    (line, laggiest)
}

/// The numbers of the fetches in which each partition got records.
fn turns(line: &mut Line) -> BTreeMap<Key, Vec<usize>> {
    let mut turns: BTreeMap<_, _> = line.kafka.logs.keys().map(|&key| (key, vec![])).collect();
    for number in 1..=FETCHES {
        let exchange = line.fetch();
        let topics: BTreeSet<_> = keys(asked(&exchange.arrived)).iter().map(|key| key.0).collect();
        assert!(line.consumer.rotates || topics.len() == exchange.arrived.topics.len(), "split");
        for (key, data) in answered(&exchange.received) {
            turns.get_mut(&key).unwrap().extend((!records(&data).is_empty()).then_some(number));
        }
    }
    turns
}

fn longest_wait(turns: &[usize]) -> usize {
    [&[0], turns, &[FETCHES]].concat().windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

#[test]
fn the_laggiest_is_served_most_and_the_others_within_the_stated_bound() {
    let stage = Stage::new("");
    for (version, topics, rotates) in [(4, 1, false), (11, 32, false), (VERSION, 4, true)] {
        let (mut line, laggiest) = crowded(&stage, version, topics);
        line.consumer.rotates = rotates;
        let turns = turns(&mut line);
        assert!(turns[&laggiest].len() >= 70, "v{version}: {turns:?}");
        assert!(turns.values().all(|turns| longest_wait(turns) <= 20), "v{version}: {turns:?}");
    }
    assert!(stage.count("reordered") > 2 * FETCHES);
}

#[test]
fn topics_stay_whole_for_a_client_that_keeps_them_so() {
    let stage = Stage::new("");
    let (mut line, _) = crowded(&stage, 11, 4);
    let turns = turns(&mut line);
    assert!(turns.values().all(|turns| longest_wait(turns) <= 2 * (32 + 7)), "{turns:?}");
}

#[test]
fn one_turn_each_is_plain_round_robin() {
    let stage = Stage::new("--fetch-order-turns 1");
    let turns = turns(&mut crowded(&stage, VERSION, 1).0);
    assert!(turns.values().all(|turns| (12..=13).contains(&turns.len())), "{turns:?}");
}

#[test]
fn a_partition_that_fails_does_not_hold_the_cycle_up() {
    let stage = Stage::new("");
    let (mut line, laggiest) = crowded(&stage, VERSION, 1);
    line.fetch();
    line.kafka.log(laggiest).error = NOT_LEADER;
    let mut turns = turns(&mut line);
    turns.remove(&laggiest);
    assert!(turns.values().all(|turns| longest_wait(turns) <= 20), "{turns:?}");
}

#[test]
fn a_throttled_reply_does_not_end_the_ordering() {
    let stage = Stage::new("");
    let (mut line, _) = crowded(&stage, VERSION, 1);
    for number in 0..40 {
        line.kafka.throttles = number % 2 == 1;
        line.fetch();
    }
    assert_eq!(line.consumer.events.len(), 32, "not every partition got records");
}

#[test]
fn weirs_own_session_starves_nobody_when_it_is_opened_again_and_again() {
    // There is no memory to fill these replies out, so each session lasts 17 fetches.
    let stage = Stage::new("--fetch-tuning order,sessions --buffer-memory 1MiB");
    let mut line = stage.line(VERSION, 1, 100);
    (line.consumer.max_bytes, line.consumer.partition_bytes) = (256 * KIB, 64 * KIB);
    line.kafka.logs.values_mut().for_each(|log| log.append(8, 1, 64 * KIB));
    (0..2 * 17).for_each(|_| _ = line.fetch());

    assert_eq!(stage.sessions("opened"), 2);
    assert_eq!(line.consumer.events.len(), 100, "not every partition got records");
}

#[test]
fn without_it_a_fixed_order_starves_the_last() {
    let stage = Stage::new("--fetch-tuning wait");
    let (mut line, laggiest) = crowded(&stage, VERSION, 1);
    assert_eq!(turns(&mut line)[&laggiest], [0; 0]);
}

#[test]
fn fetches_that_fit_and_fetches_in_a_session_are_left_alone() {
    let stage = Stage::new("");
    let (mut roomy, mut in_session) =
        (crowded(&stage, VERSION, 1).0, crowded(&stage, VERSION, 1).0);
    roomy.consumer.max_bytes = 32 * KIB;
    in_session.consumer.uses_sessions = true;
    for _ in 0..10 {
        assert!(roomy.fetch().is_untouched && in_session.fetch().is_untouched);
    }
    assert_eq!(stage.count("reordered"), 0);
}
