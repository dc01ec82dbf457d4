//! `/readyz` tells whether a client would be served, wherever weir stands and whoever logs in.

use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::KIB;

use crate::stage::{Stage, ask_for_metadata};

const FRONT: i32 = 9;

/// Brokers behind an address that answers for them and is not among them, as a load balancer or a
/// port-forward is.
fn behind_a_front(node_ids: &[i32], prepare: impl FnOnce(&mut Cluster)) -> Stage {
    let mut cluster = Cluster::start([FRONT].iter().chain(node_ids).copied());
    let front = cluster.addr(FRONT);
    cluster.unlist(FRONT);
    prepare(&mut cluster);
    Stage { weir: Weir::upstream(front).start_unready(), cluster }
}

#[track_caller]
fn expect_not_ready(weir: &Weir, words: &[&str]) {
    wait_until(&format!("/readyz to say {words:?}"), || {
        let (status, why) = weir.get("/readyz");
        status == 503 && words.iter().all(|word| why.contains(word))
    });
    weir.log().wait_for_line(&[words, &["WARN", "not ready"]].concat());
}

fn only_clients_log_in(node_ids: &[i32]) -> Cluster {
    let cluster = Cluster::start(node_ids.iter().copied());
    cluster.require_login();
    cluster
}

#[test]
fn a_seed_whose_brokers_are_out_of_reach_is_not_ready_and_names_the_map() {
    let mut stage = behind_a_front(&[1], |cluster| cluster.stop(1));
    let map = format!("--upstream-map {}=", stage.cluster.addr(1));
    expect_not_ready(&stage.weir, &[&map]);
    assert_eq!(stage.weir.log().lines_with(&["weir is ready"]), [""; 0]);

    stage.cluster.resume(1);
    wait_until("readiness", || stage.weir.is_ready());
}

#[test]
fn one_broker_out_of_reach_leaves_weir_ready_and_its_clients_close_names_the_map() {
    let stage = behind_a_front(&[1, 2], |cluster| cluster.stop(1));
    wait_until("readiness", || stage.weir.is_ready());
    let mut client = Client::connect(stage.weir.broker_addr(1));
    client.pipeline_produces(1, KIB);
    client.expect_closed();
    let map = format!("--upstream-map {}=", stage.cluster.addr(1));
    stage.expect_close("broker_unreachable", &[&map]);
}

#[test]
fn readiness_follows_the_brokers_and_not_the_load_balancer() {
    let mut stage = behind_a_front(&[1], |_| {});
    wait_until("readiness", || stage.weir.is_ready());
    stage.cluster.stop(1);
    expect_not_ready(&stage.weir, &["no broker that it names"]);

    stage.cluster.stop(FRONT);
    stage.cluster.resume(1);
    wait_until("readiness", || stage.weir.is_ready());
}

#[test]
fn where_only_clients_log_in_their_first_reply_shows_brokers_out_of_reach() {
    let stage = behind_a_front(&[1], |cluster| {
        cluster.require_login();
        cluster.stop(1);
    });
    wait_until("readiness", || stage.weir.is_ready());
    stage.bootstrap();
    expect_not_ready(&stage.weir, &["--upstream-map"]);
}

#[test]
fn where_only_clients_log_in_weir_stays_ready_to_learn_that_its_brokers_have_moved() {
    let mut stage = behind_a_front(&[1], |cluster| cluster.require_login());
    stage.bootstrap();
    stage.link();
    stage.cluster.add(1);
    wait_until("weir to miss the broker", || stage.weir.get("/status").1.contains("unreachable"));
    assert!(stage.weir.is_ready());
    stage.bootstrap();
    stage.link();
    assert_eq!(stage.weir.log().lines_with(&["not ready"]), [""; 0]);
}

#[test]
fn where_only_clients_log_in_a_lack_of_ports_is_not_ready() {
    let mut stage =
        Stage::launch(only_clients_log_in(&[1, 2, 3]), |weir| weir.broker_port_count(2));
    stage.bootstrap();
    expect_not_ready(&stage.weir, &["broker 3", "--broker-ports"]);

    stage.cluster.remove(3);
    stage.bootstrap();
    wait_until("readiness", || stage.weir.is_ready());
}

#[test]
fn where_only_clients_log_in_a_wrong_cluster_is_not_ready() {
    let stage = Stage::launch(only_clients_log_in(&[1]), |weir| weir.flags("--cluster-id orders"));
    let (mut client, broker) = stage.cluster.link(stage.weir.addr());
    broker.answer(&ask_for_metadata(&mut client, &broker), &stage.cluster.metadata());
    client.expect_closed();
    expect_not_ready(&stage.weir, &[Cluster::ID, "orders", "--cluster-id"]);

    stage.cluster.set_id("orders");
    stage.bootstrap();
    wait_until("readiness", || stage.weir.is_ready());
}

#[test]
fn where_only_clients_log_in_a_crash_is_not_ready() {
    let mut stage = Stage::launch(only_clients_log_in(&[1]), |weir| weir);
    stage.cluster.stop(1);
    expect_not_ready(&stage.weir, &["cannot be reached"]);
}
