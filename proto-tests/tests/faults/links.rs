//! Faults in the network, and in weir itself.

use proto_tests::wait::wait_until;

use crate::route::{Side, Wiring};
use crate::stage::{self, ONE_NODE, Stage, THREE_NODES};
use crate::tap::{Cut, Frame};

const ONE_COPY: Wiring = Wiring::Tapped { copies: 1 };
/// Any frame, an acknowledgement too; one with records; and one that weir streams or splices.
const SIZES: [usize; 3] = [0, 1000, 200_000];

fn cut(stage: &mut Stage, side: Side, frame: Frame, at_least: usize) {
    let cut = Cut { frame, at_least, part: stage.rng.f64() };
    let taps = stage.routes.each_ref().map(|route| route.tap(side));
    taps.iter().for_each(|tap| tap.cut(cut));
    wait_until("a frame to cut", || taps.iter().all(|tap| tap.has_cut()));
    stage.wait_for_flow();
}

pub fn cut_every_kind(stage: &mut Stage, side: Side) {
    for size in SIZES {
        cut(stage, side, Frame::Request, size);
        cut(stage, side, Frame::Reply, size);
    }
}

pub fn silence(stage: &mut Stage, side: Side) {
    stage.routes.iter().for_each(|route| route.tap(side).silence());
    stage.wait_for_flow();
    stage.wait_for_flow();
    // Otherwise weir would keep the dead connections until its deadlines.
    stage.routes.iter().for_each(|route| route.tap(side).reset());
}

/// The nearest thing without weir is to lose every connection at once.
pub fn restart_weir(stage: &mut Stage) {
    for route in &mut stage.routes {
        match route.weirs.first_mut() {
            Some(weir) => weir.restart(),
            None => route.tap(Side::Client).reset(),
        }
    }
    stage.wait_for_flow();
}

pub fn a_few_resets_and_a_crash(stage: &mut Stage) {
    cut(stage, Side::Client, Frame::Request, 200_000);
    cut(stage, Side::Broker, Frame::Reply, 200_000);
    cut(stage, Side::Broker, Frame::Reply, 0);
    restart_weir(stage);
}

#[test]
fn a_few_resets_and_a_crash_of_weir() {
    stage::run("quick", ONE_NODE, ONE_COPY, a_few_resets_and_a_crash);
}

#[test]
#[ignore = "waits for six recoveries"]
fn the_clients_side_is_reset_inside_frames() {
    stage::run("client-resets", ONE_NODE, ONE_COPY, |stage| cut_every_kind(stage, Side::Client));
}

#[test]
#[ignore = "waits for six recoveries"]
fn the_brokers_side_is_reset_inside_frames() {
    stage::run("broker-resets", ONE_NODE, ONE_COPY, |stage| cut_every_kind(stage, Side::Broker));
}

#[test]
#[ignore = "waits for the clients to time out"]
fn the_clients_side_goes_silent() {
    stage::run("client-silence", ONE_NODE, ONE_COPY, |stage| silence(stage, Side::Client));
}

#[test]
#[ignore = "waits for the clients to time out"]
fn the_brokers_side_goes_silent() {
    stage::run("broker-silence", ONE_NODE, ONE_COPY, |stage| silence(stage, Side::Broker));
}

#[test]
#[ignore = "needs three nodes"]
fn weir_is_killed_and_restarted_three_times() {
    stage::run("weir-killed", THREE_NODES, ONE_COPY, |stage| {
        (0..3).for_each(|_| restart_weir(stage))
    });
}

#[test]
#[ignore = "needs three nodes"]
fn one_of_two_copies_of_weir_is_lost() {
    stage::run("copy-lost", THREE_NODES, Wiring::Tapped { copies: 2 }, |stage| {
        let lost = stage.rng.usize(..2);
        for route in &mut stage.routes {
            if route.weirs.is_empty() {
                route.tap(Side::Client).reset();
            } else {
                assert!(route.weirs.remove(lost).metric("weir_connections_open", &[]) > 0.0);
            }
        }
    });
}
