//! Heads are peeked at where they lie, and the frames are spliced whole.

use super::frames::{self, Contents, asking};
use super::link::Link;
use crate::session::Side;
use crate::wire::Api;

fn fetched(id: i32, partitions: usize, each: usize) -> Vec<u8> {
    let said = Contents { records: vec![Some(each); partitions], ..Contents::default() };
    said.reply(Api::FETCH, 16, id)
}

/// A link whose lanes have both seen enough bytes to begin surveying.
fn warmed_up(flags: &str) -> Link {
    let mut link = Link::new(flags);
    link.client_sends(frames::request(Api::FETCH, 16, 0, &[0; 100]));
    link.broker_sends(fetched(0, 1, 1000));
    for side in [Side::Client, Side::Broker] {
        link.socket(side).written.clear();
        link.socket(side).copied.set(0);
    }
    link
}

/// Returns the part of the reply that weir copied.
fn relay_fetch(link: &mut Link, partitions: usize, each: usize) -> f64 {
    let reply = fetched(1, partitions, each);
    link.client_sends(asking(Api::FETCH, 16, 1));
    link.broker_sends(&reply);
    assert!(link.bytes_from(Side::Broker) == reply);
    link.socket(Side::Broker).copied.get() as f64 / reply.len() as f64
}

#[test]
fn only_the_heads_of_many_partitions_are_copied() {
    let copied = relay_fetch(&mut warmed_up(""), 48, 30_000);
    assert!(copied < 0.04, "{copied}");
}

#[test]
fn close_heads_share_long_peeks_and_are_still_spliced() {
    for (partitions, each) in [(24, 20_000), (5_000, 20)] {
        let mut link = warmed_up("");
        for _ in 0..3 {
            let broker = link.socket(Side::Broker);
            (broker.peeks, broker.spliced) = Default::default();
            link.socket(Side::Client).written.clear();
            relay_fetch(&mut link, partitions, each);

            let broker = link.socket(Side::Broker);
            assert!(broker.peeks.get() < 12, "{} peeks", broker.peeks.get());
            assert_eq!(broker.spliced, fetched(1, partitions, each).len());
        }
    }
}

#[test]
fn a_run_of_small_requests_ends_the_surveys() {
    let mut link = warmed_up("");
    let mut peeks_at_run = |first: i32| {
        let run =
            (first..first + 25).flat_map(|id| frames::request(Api::HEARTBEAT, 0, id, &[0; 30]));
        link.client_sends(run.collect::<Vec<_>>());
        link.socket(Side::Client).peeks.take()
    };
    assert!(peeks_at_run(1) > 1);
    assert_eq!(peeks_at_run(26), 0);
}

#[test]
fn a_kernel_that_cannot_peek_far_gives_the_same_bytes() {
    let mut link = warmed_up("");
    link.socket(Side::Broker).lacks_peek_offset = true;
    let copied = relay_fetch(&mut link, 48, 30_000);
    assert!(copied > 0.1, "{copied}");
}

#[test]
fn a_slow_client_leaves_the_surveyed_bytes_in_the_brokers_socket() {
    let (mut link, reply) = (warmed_up(""), fetched(1, 48, 20_000));
    link.client_sends(asking(Api::FETCH, 16, 1));
    link.stall(Side::Client, Some(10));
    link.broker_sends(&reply);
    assert!(link.socket(Side::Broker).incoming.len() > reply.len() - 1000);

    link.stall(Side::Client, None);
    assert!(link.bytes_from(Side::Broker) == reply);
}

#[test]
fn requests_at_the_gate_keep_their_place_behind_those_that_were_spliced() {
    let mut link = warmed_up("--in-flight-requests-high 2 --in-flight-requests-low 1");
    let requests: Vec<u8> = (0..4).flat_map(|id| frames::produce(id, 1, 20_000)).collect();
    link.client_sends(&requests);
    assert_eq!(link.broker_received(), 2);
    link.broker_answers(2);
    assert!(link.bytes_from(Side::Client) == requests);
}

#[test]
fn a_request_that_has_waited_at_the_gate_is_still_spliced() {
    let mut link = warmed_up("--in-flight-requests-high 2 --in-flight-requests-low 1");
    let requests: Vec<u8> = (0..3).flat_map(|id| frames::produce(id, 1, 300_000)).collect();
    let (first_two, third) = requests.split_at(requests.len() / 3 * 2);
    link.client_sends(&first_two[..first_two.len() - 20]);
    link.client_sends([&first_two[first_two.len() - 20..], third].concat());
    assert_eq!(link.broker_received(), 2);
    link.broker_answers(2);

    assert!(link.bytes_from(Side::Client) == requests);
    let copied = link.socket(Side::Client).copied.get();
    assert!(copied < 20_000, "{copied}");
}

#[test]
fn a_guard_never_relies_on_a_peek() {
    let request = frames::request(Api::LIST_OFFSETS, 0, 1, &[0; 9000]);
    for (flags, is_peeked_at) in
        [("", true), ("--read-only", false), ("--limit-produce-rate *=1MiB", false)]
    {
        let mut link = warmed_up(flags);
        link.client_sends(&request);
        assert!(link.bytes_from(Side::Client) == request);
        assert_eq!(link.socket(Side::Client).copied.get() < request.len(), is_peeked_at);
    }
}

#[test]
fn a_request_that_is_thrown_away_is_read_in_bulk() {
    let mut link = warmed_up("");
    link.client_sends(frames::request(Api::API_VERSIONS, 99, 1, &vec![0; 1 << 20]));
    assert!(link.session.is_idle() && link.bytes_from(Side::Client).is_empty());
    assert!(link.socket(Side::Client).peeks.get() < 10);
}

#[test]
fn edits_at_every_head_end_the_surveys_until_a_long_body_comes() {
    let mut link = warmed_up("");
    let mut is_surveyed = |bytes: &[u8]| {
        let before = link.socket(Side::Client).peeks.get();
        link.client_sends(bytes);
        link.socket(Side::Client).peeks.get() > before
    };
    // weir answers it itself, so its bytes are taken out.
    let edited = frames::request(Api::API_VERSIONS, 99, 1, &[0; 100]);
    assert!(is_surveyed(&edited));
    assert!(!is_surveyed(&edited) && !is_surveyed(&edited));

    let long = frames::request(Api::LIST_OFFSETS, 0, 2, &[0; 20_000]);
    assert!(!is_surveyed(&long[..1000]));
    assert!(is_surveyed(&[&long[1000..], &long].concat()));
}
