//! SIGTERM, SIGINT, and what becomes of the clients.

use std::time::{Duration, Instant};

use proto_tests::process::Signal;
use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{self, KIB, PRODUCE_VERSION};

use crate::stage::Stage;

fn terminate(stage: &Stage) {
    stage.weir.process().signal(Signal::TERM);
    stage.weir.log().wait_for_line(&["weir is draining"]);
}

#[test]
fn after_sigterm_weir_is_unready_and_serves_until_its_last_client_leaves() {
    let mut stage = Stage::new("--shutdown-grace 1h");
    let mut old = stage.link("old");
    terminate(&stage);
    assert_eq!(stage.weir.get("/readyz"), (503, "not ready: weir is shutting down\n".into()));
    assert_eq!(stage.weir.get("/livez").0, 200);
    assert_eq!(stage.status()["state"], "draining");

    let mut new = stage.link_to(2, "new");
    old.round_trip(KIB);
    drop(old);
    stage.weir.wait_for_metric("weir_connections_open", &[], 1.0);
    new.round_trip(KIB);

    drop(new);
    assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
}

#[test]
fn with_no_client_weir_does_not_wait() {
    let mut stage = Stage::new("--shutdown-grace 1h");
    terminate(&stage);
    assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
}

#[test]
fn the_delay_holds_with_no_client_and_beyond_the_grace() {
    let mut stage = Stage::new("--shutdown-delay 2s --shutdown-grace 0s");
    let start = Instant::now();
    terminate(&stage);
    assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn at_the_end_requests_that_have_begun_are_finished_and_no_other_is_taken() {
    let endings: [(&str, &[Signal]); 3] =
        [("100ms", &[Signal::TERM]), ("1h", &[Signal::INT]), ("1h", &[Signal::TERM, Signal::TERM])];
    for (grace, signals) in endings {
        let mut stage = Stage::new(&format!("--shutdown-grace {grace}"));
        let (idle, mut busy) = (stage.link("idle"), stage.link("busy"));
        let [begun, late] = [(); 2].map(|()| busy.compose(PRODUCE_VERSION, &samples::produce(KIB)));
        let (start, rest) = begun.frame.split_at(500);
        busy.client.write(start);
        busy.broker.expect_bytes(start);

        for &signal in signals {
            stage.weir.process().signal(signal);
            wait_until("weir to notice", || !stage.weir.is_ready());
        }
        idle.client.expect_closed();
        busy.client.write(&[rest, &late.frame].concat());
        busy.broker.expect_bytes(rest);
        busy.acknowledge(&begun);
        busy.client.expect_closed();
        busy.broker.expect_closed();
        drop((idle, busy));
        assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
    }
}

#[test]
fn a_broker_that_never_answers_cannot_keep_weir_running() {
    let mut stage = Stage::new("--shutdown-grace 0s");
    let mut link = stage.link("app");
    let produce = link.produce(KIB);
    link.broker.expect(&produce);
    terminate(&stage);
    assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
    link.client.expect_closed();
    stage.weir.log().wait_for_line(&["WARN", "not finished", "connections=1"]);
}
