//! `--upstream` with seeds of two clusters, as after a slip in a list.

use std::process::Command;

use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::{Weir, binary};
use proto_tests::wire::samples::KIB;

use crate::stage::{Stage, ask_for_metadata};

/// Both have a broker 1.
fn two_clusters() -> (Cluster, Cluster, String) {
    let (first, other) = (Cluster::start([1]), Cluster::start([1]));
    other.set_id("other");
    let seeds = format!("{},{}", first.seeds(), other.seeds());
    (first, other, seeds)
}

/// A weir that serves the first cluster, which it cannot have missed for being slow.
fn serving_the_first(prepare: fn(&Cluster), flags: &str) -> (Stage, Cluster) {
    let (cluster, mut other, seeds) = two_clusters();
    [&cluster, &other].into_iter().for_each(prepare);
    other.stop(1);
    let stage = Stage { weir: Weir::upstream(seeds).flags(flags).start(), cluster };
    stage.bootstrap();
    other.resume(1);
    (stage, other)
}

#[track_caller]
fn expect_no_client_to_reach(other: &Cluster, weir: &Weir) {
    for addr in [weir.addr(), weir.broker_addr(1), weir.broker_addr(2)] {
        let mut client = Client::connect(addr);
        client.pipeline_produces(1, KIB);
        client.expect_closed();
    }
    assert!(other.try_accept().is_none(), "a record reached the other cluster");
}

#[test]
fn check_fails_and_names_both_clusters() {
    let (_first, _other, seeds) = two_clusters();
    let output = Command::new(binary()).args(["check", "--upstream", &seeds]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{error}");
    for words in [Cluster::ID, "cluster other", "the brokers of one cluster"] {
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn run_waits_for_its_own_cluster_rather_than_move_to_the_other() {
    for flags in [String::new(), format!("--cluster-id {}", Cluster::ID)] {
        let (mut stage, other) = serving_the_first(|_| {}, &flags);
        stage.cluster.stop(1);
        wait_until("the reason", || stage.weir.get("/readyz").1.contains("cluster other"));
        expect_no_client_to_reach(&other, &stage.weir);

        stage.cluster.resume(1);
        wait_until("readiness", || stage.weir.is_ready());
        stage.expect_service();
    }
}

#[test]
fn where_only_clients_log_in_the_other_cluster_gets_no_record_and_once_known_no_client() {
    for flags in [String::new(), format!("--cluster-id {}", Cluster::ID)] {
        let (mut stage, other) = serving_the_first(Cluster::require_login, &flags);
        stage.cluster.stop(1);
        let (mut client, broker) = other.link(stage.weir.addr());
        client.pipeline_produces(1, KIB);
        assert!(broker.read_until_closed().is_empty(), "a record reached the other cluster");

        let (mut client, broker) = other.link(stage.weir.addr());
        broker.answer(&ask_for_metadata(&mut client, &broker), &other.metadata());
        client.expect_closed();
        expect_no_client_to_reach(&other, &stage.weir);
        wait_until("weir to be unready", || !stage.weir.is_ready());

        stage.cluster.resume(1);
        stage.bootstrap();
        wait_until("readiness", || stage.weir.is_ready());
        stage.expect_service();
    }
}
