use super::super::notes::{ByPartition, Lapse, Offsets, Seat};
use super::*;

const JAVA: &str = "apache-kafka-java 4.4.0";
const LIBRDKAFKA: &str = "librdkafka 2.15.0";
const STUCK: &str = "stuck-consumer app orders billing";

fn seat(notes: &mut Notes, write: impl FnOnce(&mut Seat, &mut Allowance)) {
    let seat = notes.seats.entry(&("billing".into(), 1), &mut notes.allowance).unwrap();
    seat.has_heartbeat = true;
    write(seat, &mut notes.allowance);
}

fn heartbeat(notes: &mut Notes) {
    seat(notes, |_, _| ());
}

fn assign(notes: &mut Notes, partitions: &[i32]) {
    seat(notes, |seat, allowance| {
        let owned =
            seat.assignment.insert(ByPartition::default()).entry(&topic("orders"), allowance);
        let owned = owned.unwrap();
        partitions.iter().for_each(|index| _ = owned.entry(index, allowance));
    });
}

fn commit(notes: &mut Notes, commits: u64, offset: u64) {
    seat(notes, |seat, allowance| {
        seat.commits = commits;
        let offsets = seat.offsets.entry(&topic("orders"), allowance).unwrap();
        offsets.entry_or(&0, allowance, || Offsets::at(offset as i64));
    });
}

fn fetch(notes: &mut Notes, offset: u64, end: u64) {
    notes.count(Api::FETCH, 1);
    let orders = notes.topics.entry(&topic("orders"), &mut notes.allowance).unwrap();
    let reading = orders.read.entry(&0, &mut notes.allowance).unwrap();
    reading.fetch_at(offset as i64);
    reading.log = Some((0, end as i64));
    heartbeat(notes);
}

/// A member that has been given a partition of 2,000 records, and has fetched from its start.
fn member(software: &str) -> Practice {
    let mut practice = Practice::new();
    practice.repeat(1, |notes| {
        notes.conduct.software = Some(software.into());
        assign(notes, &[0]);
        fetch(notes, 0, 2000);
    });
    practice
}

/// It keeps up with 100 new records a second, and commits at this interval.
fn keep_up(practice: &mut Practice, seconds: u64, interval: u64) -> String {
    let act = |practice: &mut Practice, second| {
        let end = 2000 + 100 * second;
        practice.note(|notes| {
            fetch(notes, end, end);
            if second % interval == interval - 1 {
                commit(notes, 1, end);
            }
        });
    };
    practice.run(seconds, act).found()
}

#[test]
fn a_member_that_stops_fetching_with_a_backlog_is_stuck() {
    let mut practice = member(JAVA);
    assert_eq!(practice.repeat(19, heartbeat).found(), "");
    assert_eq!(practice.repeat(1, heartbeat).found(), STUCK);
    assert!(practice.findings()[0].evidence.contains("2,000 records"));
}

#[test]
fn librdkafka_is_stuck_though_it_fetches_and_stays_so_once_it_has_left() {
    let mut practice = member(LIBRDKAFKA);
    practice.repeat(4, |notes| fetch(notes, 2000, 2000)).repeat(1, |notes| commit(notes, 1, 100));
    assert_eq!(practice.repeat(21, |notes| fetch(notes, 2000, 2000)).found(), STUCK);
    assert!(practice.findings()[0].evidence.contains("1,900 records"));

    let leave = |seat: &mut Seat, _: &mut _| (seat.leaves, seat.has_heartbeat) = (1, false);
    assert_eq!(practice.repeat(1, |notes| seat(notes, leave)).wait(300).found(), STUCK);
    practice.open.clear();
    assert_eq!(practice.wait(16).found(), format!("{STUCK} ended"));
}

#[test]
fn a_member_that_commits_seldom_or_never_is_not_stuck() {
    for software in [JAVA, LIBRDKAFKA] {
        for interval in [1, 5, 30, 60, 600, u64::MAX] {
            assert_eq!(keep_up(&mut member(software), 1500, interval), "", "{software} {interval}");
        }
    }
}

#[test]
fn a_member_is_not_blamed_for_its_broker_or_for_what_it_has_given_up() {
    let mut frozen = member(JAVA);
    frozen.open[0].1 = true;
    assert_eq!(frozen.repeat(60, heartbeat).found(), "");

    let leaderless = |notes: &mut _| {
        heartbeat(notes);
        refuse(notes, Api::METADATA, ErrorCode::LEADER_NOT_AVAILABLE, "orders");
    };
    assert_eq!(member(JAVA).repeat(60, leaderless).found(), "");
    assert_eq!(member(JAVA).repeat(1, |it| assign(it, &[])).repeat(60, heartbeat).found(), "");
    assert_eq!(member(JAVA).wait(60).found(), "", "it was killed");
}

#[test]
fn commits_are_frequent_only_if_they_are_many_and_move_little() {
    let found = |seconds, commits, records| {
        let act = |practice: &mut Practice, second| {
            practice.note(|notes| {
                fetch(notes, second * records, second * records);
                commit(notes, commits, second * records);
            });
        };
        member(JAVA).run(seconds, act).found()
    };
    assert_eq!(found(2, 150, 150), "frequent-commits app orders billing");
    assert_eq!(found(60, 10, 10), "");
    assert_eq!(found(60, 100, 5000), "");
}

#[test]
fn a_loop_takes_two_leaves_or_three_evictions_and_holds_between_them() {
    let after = |streak, was_evicted, seconds| {
        let [cycle, poll_interval] = [400, 300].map(Duration::from_secs);
        let lapse = Some(Lapse { streak, was_evicted, cycle, poll_interval });
        let mut practice = Practice::new();
        practice.repeat(1, |notes| seat(notes, |seat, _| seat.lapse = lapse));
        practice.repeat(seconds, heartbeat).found()
    };
    assert_eq!([after(1, false, 1), after(2, true, 1)], ["", ""]);
    assert_eq!([after(2, false, 700), after(3, true, 1)], ["rebalance-loop app billing"; 2]);
    assert_eq!(after(2, false, 900), "rebalance-loop app billing ended");
}
