//! The produce budget, between connections.

use super::frames::{produce, produced, produces, request};
use super::link::{Link, shared};
use crate::flow::Pause;
use crate::session::Side;
use crate::wire::Api;

/// Room for eight requests of 100 bytes.
fn links<const N: usize>() -> [Link; N] {
    let shared = shared("--broker-produce-bytes 800", "weir");
    std::array::from_fn(|_| Link::to(&shared))
}

fn leased(link: &Link) -> usize {
    link.session.broker().load.produce.budget.used()
}

#[test]
fn waiting_connections_are_served_in_order() {
    let [mut greedy, mut modest] = links();
    greedy.client_sends(produces(20));
    modest.client_sends(produces(1));
    assert_eq!(modest.paused_by(), [Pause::ProduceBudget]);

    greedy.broker_answers(2);
    modest.poll();
    assert_eq!((greedy.broker_received(), modest.broker_received()), (9, 1));
}

#[test]
fn only_produce_is_charged() {
    let [mut producer, mut consumer] = links();
    producer.client_sends(produces(9));
    consumer.client_sends(request(Api::JOIN_GROUP, 5, 0, &[0; 500]));
    assert_eq!(consumer.broker_received(), 1);
}

#[test]
fn a_slow_broker_keeps_its_budget_and_a_closed_connection_does_not() {
    let [mut producer, other] = links();
    producer.client_sends(produces(9));
    producer.wait(30_000);
    assert_eq!(leased(&other), 800);

    drop(producer);
    assert_eq!(leased(&other), 0);
}

#[test]
fn leases_lapse_when_the_broker_is_not_to_blame() {
    let hold_ups: [fn(&mut Link); 3] = [
        |link| link.client_sends(&produce(0, 1, 5000)[..50]),
        |link| link.client_sends([request(Api::JOIN_GROUP, 5, 9, &[]), produces(1)].concat()),
        |link| {
            link.client_sends(produces(2));
            link.stall(Side::Client, Some(0));
            link.broker_answers(1);
        },
    ];
    for hold_up in hold_ups {
        let [mut link] = links();
        hold_up(&mut link);
        link.wait(999);
        assert_eq!(leased(&link), 100);
        link.wait(1);
        assert_eq!(leased(&link), 0);
    }
}

#[test]
fn a_throttle_returns_the_leases_at_once() {
    let [mut link] = links();
    link.client_sends(produces(5));
    link.broker_sends(produced(0, 5000));
    assert_eq!(leased(&link), 0);
}

#[test]
fn a_shutdown_still_forwards_what_a_departed_client_sent() {
    let [mut full, mut departed] = links();
    full.client_sends(produces(8));
    departed.client_sends(produce(0, 0, 100));
    departed.leave(Side::Client);
    departed.session.shared().change_rules(|rules| rules.shutting_down = true);
    departed.poll();
    assert_eq!(departed.paused_by(), [Pause::ProduceBudget]);

    full.broker_answers(1);
    departed.poll();
    assert_eq!(departed.broker_received(), 1);
}

#[test]
fn a_request_that_will_never_be_tried_again_is_no_reason_for_a_pause() {
    let [mut full, mut leaving, mut staying] = links();
    full.client_sends(produces(8));
    for waiting in [&mut leaving, &mut staying] {
        waiting.client_sends(produces(1));
        assert_eq!(waiting.paused_by(), [Pause::ProduceBudget]);
    }
    leaving.leave(Side::Broker);
    assert_eq!(leaving.paused_by(), []);

    staying.session.shared().change_rules(|rules| rules.shutting_down = true);
    staying.poll();
    assert_eq!(staying.paused_by(), [Pause::Closing]);
}
