//! Faults in the cluster.

use proto_tests::clients::Librdkafka;
use proto_tests::kafka::Listener;
use rdkafka::Offset;

use crate::checker::Violation;
use crate::controller::Controller;
use crate::load::{Kind, Load};
use crate::route::Wiring;
use crate::stage::{self, ONE_NODE, Stage, THREE_NODES};

fn run(name: &str, fault: impl FnOnce(&mut Stage)) {
    stage::run(name, THREE_NODES, Wiring::Bare, fault);
}

/// A node that leads some of the load, and a way to the controller that does not depend on it.
fn victim(stage: &mut Stage) -> (i32, Controller) {
    let id = *stage.rng.choice(THREE_NODES).unwrap();
    let controller = avoiding(id, stage);
    assert!(controller.led_by(id) > 0);
    (id, controller)
}

fn avoiding(id: i32, stage: &Stage) -> Controller {
    Controller::through(stage.kafka.nodes().iter().find(|node| node.id() != id).unwrap())
}

pub fn kill_and_start(stage: &mut Stage) {
    let (id, controller) = victim(stage);
    stage.kafka.node(id).kill();
    stage.wait_for_flow();
    stage.kafka.node(id).start();
    controller.wait_until_in_sync();
    controller.reassign(|replicas| replicas.sort_by_key(|&replica| replica != id));
}

pub fn freeze_and_thaw(stage: &mut Stage) {
    let (id, controller) = victim(stage);
    stage.kafka.node(id).freeze();
    stage.wait_for_flow();
    stage.kafka.node(id).thaw();
    controller.wait_until_in_sync();
    controller.reassign(|replicas| replicas.sort_by_key(|&replica| replica != id));
}

pub fn move_leaders(stage: &mut Stage) {
    let controller = Controller::through(&stage.kafka.nodes()[0]);
    for _ in 0..5 {
        controller.reassign(|replicas| replicas.rotate_left(stage.rng.usize(1..3)));
        stage.wait_for_flow();
    }
}

#[test]
fn the_checker_fails_when_kafka_drops_a_record() {
    stage::with_kafka(ONE_NODE, |kafka| {
        let direct = kafka.bootstrap(Listener::DIRECT);
        let admin = Librdkafka::new(&direct).admin();
        admin.create_topic("dropped");
        let mut load = Load::start(&direct, "dropped".into(), Kind::Idempotent, stage::seed());
        load.wait_for(20);
        assert_eq!(load.finish(&direct).and(load.audit(&direct)), Ok(()));
        assert!(Controller::at(&direct).epochs("dropped", 3).contains_key(&1));

        assert_eq!(admin.delete_records("dropped", 3, 1), Offset::Offset(1));
        assert_eq!(load.audit(&direct), Err(Violation::Lost(3)));
    });
}

#[test]
#[ignore = "waits for three nodes to replace a broker"]
fn a_broker_is_killed() {
    run("broker-killed", kill_and_start);
}

#[test]
#[ignore = "waits for three nodes to replace a broker"]
fn a_broker_is_frozen_and_thawed() {
    run("broker-frozen", freeze_and_thaw);
}

#[test]
#[ignore = "restarts three nodes in turn"]
fn the_brokers_are_restarted_in_turn() {
    run("rolling-restart", |stage| {
        let mut ids = THREE_NODES.to_vec();
        stage.rng.shuffle(&mut ids);
        for id in ids {
            stage.kafka.node(id).stop();
            stage.wait_for_flow();
            stage.kafka.node(id).start();
            avoiding(id, stage).wait_until_in_sync();
        }
        stage.routes.iter().flat_map(|route| &route.weirs).for_each(|it| it.expect_findings(&[]));
    });
}

#[test]
#[ignore = "needs three nodes"]
fn every_leader_moves_five_times() {
    run("leaders-moved", move_leaders);
}

#[test]
#[ignore = "needs four nodes"]
fn a_broker_is_added_and_takes_over() {
    const NEW: i32 = 25;
    run("broker-added", |stage| {
        stage.kafka.add_broker(NEW);
        Controller::through(stage.kafka.node(NEW)).reassign(|replicas| replicas[0] = NEW);
        stage.wait_for_flow();
        for weir in stage.routes.iter().flat_map(|route| &route.weirs) {
            for api in ["Produce", "Fetch"] {
                let series = format!("broker_seconds_count{{broker=\"{NEW}\",api=\"{api}\"}}");
                assert!(weir.metrics().0.contains(&series), "{api} went round weir");
            }
        }
    });
}
