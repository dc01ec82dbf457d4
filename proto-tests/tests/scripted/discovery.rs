//! Brokers get ports without planning, as they come, move and go.

use proto_tests::ports::loopback;
use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::KIB;

use crate::stage::{Stage, ask_for_metadata, ports_in, round_trip};

/// Checks where each broker is in the port range, by what clients are told and whom they reach.
#[track_caller]
fn expect_offsets(stage: &Stage, offsets: &[(i32, u16)]) {
    let from = *stage.weir.broker_ports().start();
    let ports: Vec<_> = offsets.iter().map(|&(id, offset)| (id, from + offset)).collect();
    assert_eq!(ports_in(&stage.bootstrap()), ports);
    for (id, port) in ports {
        assert_eq!(stage.broker_behind(loopback(port)), id);
    }
}

#[test]
fn a_port_is_the_node_id_modulo_the_range() {
    let stage = Stage::with_brokers([0, 9, 1003, i32::MAX], "");
    expect_offsets(&stage, &[(0, 0), (9, 9), (1003, 3), (i32::MAX, 7)]);
}

#[test]
fn ports_are_the_same_after_a_restart_and_need_no_bootstrap() {
    let mut stage = Stage::with_brokers([4, 14, 25], "");
    expect_offsets(&stage, &[(4, 4), (14, 6), (25, 5)]);

    stage.weir.restart();
    wait_until("readiness", || stage.weir.is_ready());
    assert_eq!(stage.broker_behind(stage.weir.broker_addr(25)), 25);
    expect_offsets(&stage, &[(4, 4), (14, 6), (25, 5)]);
}

#[test]
fn colliding_ids_take_the_next_free_port_in_id_order() {
    let stage = Stage::with_brokers([29, 9, 19], "");
    expect_offsets(&stage, &[(9, 9), (19, 0), (29, 1)]);
    stage.weir.log().wait_for_line(&["WARN", "19", "--broker-port"]);
}

#[test]
fn a_newcomer_never_takes_a_running_brokers_port() {
    let mut stage = Stage::with_brokers([11], "");
    stage.cluster.add(1);
    expect_offsets(&stage, &[(1, 2), (11, 1)]);
}

#[test]
fn broker_port_pins_a_broker_inside_or_outside_the_range() {
    let stage = Stage::launch(Cluster::start([1, 2, 5]), |weir| {
        let from = *weir.broker_ports().start();
        weir.flags(format!("--broker-port 1={} --broker-port 2={}", from + 5, from + 15))
    });
    expect_offsets(&stage, &[(1, 5), (2, 15), (5, 6)]);
}

#[test]
fn an_added_broker_is_reachable_as_soon_as_a_client_hears_of_it() {
    let mut stage = Stage::new("");
    stage.cluster.add(2);
    expect_offsets(&stage, &[(1, 1), (2, 2)]);
}

#[test]
fn a_moved_broker_keeps_its_port() {
    let mut stage = Stage::with_brokers([1, 2], "");
    let (mut client, broker) = stage.link();
    stage.cluster.add(2);

    assert_eq!(stage.metadata_over(&mut client, &broker), stage.advertised().metadata());
    stage.link_to(2);
}

#[test]
fn weir_finds_added_and_moved_brokers_by_itself() {
    let mut stage = Stage::with_brokers([1, 2], "");
    stage.cluster.add(2);
    stage.cluster.add(3);
    stage.weir.log().wait_for_line(&[&stage.cluster.addr(3).to_string()]);
    stage.link_to(2);
    stage.link_to(3);
}

#[test]
fn weir_follows_a_cluster_whose_every_seed_has_been_replaced() {
    let mut stage = Stage::new("");
    stage.cluster.add(2);
    stage.bootstrap();
    stage.cluster.remove(1);
    expect_offsets(&stage, &[(2, 2)]);
}

#[test]
fn the_ports_of_removed_brokers_are_used_again() {
    let mut stage = Stage::launch(Cluster::start([0]), |weir| weir.broker_port_count(2));
    let (mut client, broker) = stage.link_to(0);
    for id in [1, 3, 5, 7, 9] {
        stage.cluster.add(id);
        assert_eq!(stage.metadata_over(&mut client, &broker), stage.advertised().metadata());
        stage.link_to(id);
        stage.cluster.remove(id);
    }
}

#[test]
fn running_out_of_ports_is_a_warning_and_never_a_leak() {
    let mut stage = Stage::launch(Cluster::start([1, 2]), |weir| weir.broker_port_count(2));
    let (mut bystander, its_broker) = stage.link();
    let (mut client, broker) = stage.link();
    stage.cluster.add(3);

    let told = stage.metadata_over(&mut client, &broker);
    let port = |id| stage.weir.broker_addr(id).port();
    assert_eq!(ports_in(&told), [(1, port(1)), (2, port(2)), (3, 0)]);
    stage.weir.log().wait_for_line(&["WARN", "broker 3", "--broker-ports"]);
    round_trip(&mut bystander, &its_broker);
}

#[test]
fn a_brokers_port_never_leads_to_another_broker() {
    let mut stage = Stage::with_brokers([1, 2], "--connect-timeout 1s");
    stage.cluster.stop(2);
    let mut client = Client::connect(stage.weir.broker_addr(2));
    client.pipeline_produces(1, KIB);

    client.expect_closed();
    stage.expect_close("broker_unreachable", &[&stage.cluster.addr(2).to_string()]);
    assert!(stage.cluster.try_accept().is_none());
}

#[test]
fn the_named_cluster_is_served() {
    Stage::new(&format!("--cluster-id {}", Cluster::ID)).expect_service();
}

#[test]
fn another_cluster_is_refused() {
    let cluster = Cluster::start([1]);
    let weir = Weir::upstream(cluster.seeds()).flags("--cluster-id production").start_unready();
    weir.log().wait_for_line(&[Cluster::ID, "production", "--cluster-id"]);
    assert!(!weir.is_ready());

    for addr in [weir.addr(), weir.broker_addr(1)] {
        let mut client = Client::connect(addr);
        client.pipeline_produces(1, KIB);
        client.expect_closed();
    }
    assert!(cluster.try_accept().is_none(), "a record reached the wrong cluster");
    weir.wait_for_metric("weir_connections_closed_total", &[("reason", "wrong_cluster")], 2.0);
}

#[test]
fn a_cluster_that_is_swapped_for_another_is_refused() {
    let stage = Stage::new(&format!("--cluster-id {}", Cluster::ID));
    let (mut client, broker) = stage.link();
    stage.cluster.set_id("staging");
    let request = ask_for_metadata(&mut client, &broker);
    broker.answer(&request, &stage.cluster.metadata());

    client.expect_closed();
    stage.expect_close("wrong_cluster", &["staging"]);
}

#[test]
fn one_unanswered_question_does_not_end_the_check_of_the_cluster() {
    let stage = Stage::new(&format!("--cluster-id {}", Cluster::ID));
    stage.cluster.require_login();
    stage.expect_service();
    stage.cluster.waive_login();

    stage.cluster.set_id("staging");
    wait_until("weir to notice", || !stage.weir.is_ready());
    let mut client = Client::connect(stage.weir.broker_addr(1));
    client.pipeline_produces(1, KIB);
    client.expect_closed();
    assert!(stage.cluster.try_accept().is_none(), "a record reached the wrong cluster");
}

#[test]
fn where_only_clients_can_log_in_no_record_passes_until_a_reply_has_shown_the_cluster() {
    let cluster = Cluster::start([1]);
    cluster.require_login();
    let stage = Stage::launch(cluster, |weir| weir.flags(format!("--cluster-id {}", Cluster::ID)));
    let expect_refusal = |reason, count| {
        let (mut client, broker) = stage.link();
        client.pipeline_produces(1, KIB);
        assert!(broker.read_until_closed().is_empty(), "a record reached the broker");
        stage.weir.wait_for_metric("weir_connections_closed_total", &[("reason", reason)], count);
    };
    expect_refusal("rerouted", 1.0);
    stage.bootstrap();
    stage.expect_service();

    stage.cluster.set_id("staging");
    let (mut client, broker) = stage.link();
    broker.answer(&ask_for_metadata(&mut client, &broker), &stage.cluster.metadata());
    client.expect_closed();
    expect_refusal("wrong_cluster", 2.0);
}

#[test]
fn a_change_of_cluster_is_logged_even_when_allowed() {
    let stage = Stage::new("");
    stage.cluster.set_id("staging");
    assert_eq!(stage.bootstrap(), stage.advertised().metadata());
    stage.weir.log().wait_for_line(&["WARN", Cluster::ID, "staging"]);
}
