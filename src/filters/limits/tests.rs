use crate::flow::Pause;
use crate::harness::{Flags, Link};
use crate::session::tests::frames::{produce, request};
use crate::wire::Api;

/// How many of ten connections' requests have reached the broker, after each half of a second.
fn progress(flags: &str, api: Api) -> Vec<usize> {
    let weir = Flags::new(flags).shared("weir");
    let mut links: [Link; 10] = std::array::from_fn(|_| Link::to(&weir));
    let start = links[0].now;
    for link in &mut links {
        link.now = start;
        link.client_sends(request(api, 0, 0, &[0xff, 0xff, 0, 0, 0, 0]));
    }
    let reached = (0..6).map(|_| {
        let reached = links.iter().map(Link::broker_received).sum();
        for link in &mut links {
            assert!(link.broker_received() == 1 || link.paused_by() == [Pause::ChurnLimit]);
            link.wait(500);
        }
        reached
    });
    reached.collect()
}

#[test]
fn new_producers_are_delayed_to_their_pace_and_none_is_dropped() {
    assert_eq!(progress("--limit-new-producers 4", Api::INIT_PRODUCER_ID), [2, 4, 6, 8, 10, 10]);
    assert_eq!(progress("--limit-new-producers 4", Api::HEARTBEAT), [10; 6]);
    assert_eq!(progress("--limit-new-producers other=4", Api::INIT_PRODUCER_ID), [10; 6]);
}

#[test]
fn only_a_new_connections_first_request_is_delayed() {
    assert_eq!(progress("--limit-new-connections 4/s", Api::HEARTBEAT), [2, 4, 6, 8, 10, 10]);
    let mut link = Link::new("--limit-new-connections 1");
    (0..5).for_each(|id| link.client_sends(request(Api::HEARTBEAT, 0, id, &[])));
    assert_eq!(link.broker_received(), 5);
}

#[test]
fn a_reload_frees_a_first_request_that_waits_under_the_old_limit() {
    let (weir, filters) = Flags::new("--limit-produce-rate 1KiB").start("weir");
    let [mut first, mut second] = [(); 2].map(|()| Link::to(&weir));
    for link in [&mut first, &mut second] {
        link.client_sends(produce(0, 1, 100_000));
    }
    assert_eq!(second.paused_by(), [Pause::RateLimit]);
    let raised = Flags::new("--limit-produce-rate 1GiB").rules(&filters);
    weir.change_rules(|rules| *rules = raised);
    second.poll();
    assert_eq!(second.broker_received(), 1);
}
