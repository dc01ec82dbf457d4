//! The same faults with TLS, a login by weir, consumer groups and the Java client.

use crate::brokers::{freeze_and_thaw, kill_and_start, move_leaders};
use crate::links::{a_few_resets_and_a_crash, cut_every_kind, restart_weir, silence};
use crate::route::Side;
use crate::stage::{ONE_NODE, THREE_NODES, run_secured};

#[test]
fn a_few_resets_and_a_crash_of_weir() {
    run_secured("secured-quick", ONE_NODE, a_few_resets_and_a_crash);
}

#[test]
#[ignore = "waits for twelve recoveries"]
fn each_side_is_reset_inside_frames_and_records() {
    run_secured("secured-resets", ONE_NODE, |stage| {
        cut_every_kind(stage, Side::Client);
        cut_every_kind(stage, Side::Broker);
    });
}

#[test]
#[ignore = "waits for the clients to time out"]
fn each_side_goes_silent() {
    run_secured("secured-silence", ONE_NODE, |stage| {
        silence(stage, Side::Client);
        silence(stage, Side::Broker);
    });
}

#[test]
#[ignore = "waits for three nodes to replace a broker"]
fn a_broker_is_killed() {
    run_secured("secured-broker-killed", THREE_NODES, kill_and_start);
}

#[test]
#[ignore = "waits for three nodes to replace a broker"]
fn a_broker_is_frozen_and_thawed() {
    run_secured("secured-broker-frozen", THREE_NODES, freeze_and_thaw);
}

#[test]
#[ignore = "needs three nodes"]
fn the_leaders_move_and_weir_is_killed() {
    run_secured("secured-leaders-moved", THREE_NODES, |stage| {
        move_leaders(stage);
        restart_weir(stage);
    });
}
