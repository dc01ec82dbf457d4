//! The high and low marks.

use super::frames::{produce, produces};
use super::link::Link;
use crate::flow::{Marks, Pause};
use crate::metrics::CloseReason;
use crate::session::Side;

#[test]
fn reading_resumes_at_the_low_mark() {
    let mut link = Link::new("--in-flight-requests-high 4");
    link.client_sends(produces(7));
    assert_eq!(link.broker_received(), 4);

    link.broker_answers(1);
    assert_eq!(link.paused_by(), [Pause::RequestsInFlight]);
    assert_eq!(link.broker_received(), 4);

    link.broker_answers(1);
    assert_eq!(link.broker_received(), 6);
}

#[test]
fn lifting_one_reason_leaves_the_other() {
    let mut link = Link::new(
        "--in-flight-requests-high 4 --in-flight-bytes-high 400 --in-flight-bytes-low 100",
    );
    link.client_sends(produces(5));
    assert_eq!(link.paused_by(), [Pause::RequestsInFlight, Pause::BytesInFlight]);

    link.broker_answers(2);
    assert_eq!(link.paused_by(), [Pause::BytesInFlight]);

    link.broker_answers(1);
    assert_eq!(link.broker_received(), 5);
}

#[test]
fn a_request_that_has_begun_is_finished_past_the_mark() {
    let (mut link, request) = (Link::new("--in-flight-bytes-high 100"), produce(0, 1, 5000));
    link.client_sends(&request[..200]);
    assert_eq!(link.paused_by(), []);

    link.client_sends(&request[200..]);
    assert_eq!((link.broker_received(), link.paused_by()), (1, vec![Pause::BytesInFlight]));
}

#[test]
fn acks_0_is_never_in_flight() {
    let mut link = Link::new("--in-flight-requests-high 1 --broker-produce-bytes 8");
    link.client_sends((0..1000).flat_map(|id| produce(id, 0, 100)).collect::<Vec<_>>());
    assert_eq!(link.broker_received(), 1000);
    assert!(link.session.is_idle());
}

#[test]
fn changed_marks_apply_to_a_paused_connection() {
    let mut link = Link::new("--in-flight-requests-high 2");
    link.client_sends(produces(9));
    link.session.shared().change_rules(|rules| rules.request_marks = Marks { high: 6, low: 3 });
    link.poll();
    assert_eq!(link.broker_received(), 6);
}

#[test]
fn only_the_clients_own_delay_counts_towards_its_deadline() {
    let mut link = Link::new("--in-flight-requests-high 1 --request-deadline 10s");
    link.client_sends(&produces(2)[..150]);
    link.wait(60_000);
    link.broker_answers(1);
    link.wait(9_000);
    link.client_sends([7]);
    assert_eq!(link.closed, None);

    link.wait(1_000);
    assert_eq!(link.closed.as_ref().unwrap().reason, CloseReason::RequestDeadline);
    assert_eq!(link.bytes_from(Side::Client).len(), 151);
}
