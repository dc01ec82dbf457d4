//! Health, metrics and logs.

use std::net::TcpStream;

use proto_tests::ports::Ports;
use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::{self, KIB, MIB};
use serde_json::Value;

use crate::stage::{Stage, acknowledge};

#[test]
fn readiness_follows_kafka_and_liveness_does_not() {
    let mut stage = Stage::new("");
    stage.cluster.stop(1);
    wait_until("weir to notice", || stage.weir.get("/readyz").0 == 503);
    assert_eq!(stage.weir.get("/livez").0, 200);

    stage.cluster.resume(1);
    wait_until("readiness", || stage.weir.is_ready());
}

#[test]
fn a_broker_that_accepts_but_never_answers_is_not_ready() {
    let ports = Ports::claim();
    let silent = std::net::TcpListener::bind(ports.addr(0)).unwrap();
    let weir = Weir::upstream(ports.addr(0)).flags("--connect-timeout 1s").start_unready();
    let _probe = silent.accept().unwrap();
    wait_until("weir to give up", || weir.get("/readyz").1.contains("did not answer"));
    assert_eq!(weir.get("/readyz").0, 503);
}

#[test]
fn an_unknown_route_is_not_found() {
    assert_eq!(Stage::new("").weir.get("/nothing").0, 404);
}

#[test]
fn the_admin_port_can_be_moved_or_turned_off() {
    let (cluster, ports) = (Cluster::start([1]), Ports::claim());
    for (setting, is_moved) in [(ports.addr(0).to_string(), true), ("off".to_owned(), false)] {
        let weir = Weir::upstream(cluster.seeds()).args(["--admin-listen", &setting]).spawn();
        wait_until("weir to listen", || TcpStream::connect(weir.addr()).is_ok());
        cluster.link(weir.addr());

        assert!(TcpStream::connect(weir.admin_addr()).is_err());
        assert_eq!(TcpStream::connect(ports.addr(0)).is_ok(), is_moved);
    }
}

#[test]
fn slow_admin_clients_do_not_keep_others_out() {
    let stage = Stage::capped([1], "");
    let baseline = stage.warm_resident_bytes();
    let [unfinished, deaf] =
        [b"GET /metr".to_vec(), b"GET /metrics HTTP/1.1\r\nHost: weir\r\n\r\n".repeat(2000)].map(
            |bytes| {
                [(); 10].map(|()| {
                    let client = Client::connect(stage.weir.admin_addr());
                    client.write_in_background(bytes.clone());
                    client
                })
            },
        );

    assert_eq!(stage.weir.get("/livez").0, 200);
    stage.expect_service();
    unfinished[0].read_until_closed();
    assert!(stage.peak_growth_since(baseline) < 8 * MIB);
    drop(deaf);
}

#[test]
fn an_endless_admin_request_is_cut_off() {
    let stage = Stage::capped([1], "");
    let baseline = stage.warm_resident_bytes();
    let client = Client::connect(stage.weir.admin_addr());
    client.write_in_background([&b"GET /"[..], &vec![b'a'; 32 * MIB]].concat());
    client.read_until_closed();
    assert!(stage.peak_growth_since(baseline) < 4 * MIB);
}

#[test]
fn metrics_count_connections_requests_and_bytes() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let weir = &stage.weir;
    let bytes = |direction| weir.metric("weir_bytes_total", &[("direction", direction)]);
    wait_until("the first reply to be counted", || bytes("to_client") > 0.0);
    let (to_broker, to_client) = (bytes("to_broker"), bytes("to_client"));

    let sent = [client.produce(KIB), client.pipeline_produces(1, MIB).remove(0)];
    broker.expect_only(&sent);
    let size = sent.iter().map(|produce| produce.frame.len() as f64).sum();
    weir.wait_for_metric("weir_in_flight_requests", &[], 2.0);
    weir.wait_for_metric("weir_in_flight_bytes", &[], size);
    weir.wait_for_metric("weir_connections_open", &[], 1.0);

    acknowledge(&client, &broker, &sent);
    drop(client);
    let replies = 2.0 * sent[0].reply(&samples::produce_reply()).len() as f64;
    weir.wait_for_metric("weir_connections_open", &[], 0.0);
    weir.wait_for_metric("weir_connections_accepted_total", &[], 1.0);
    weir.wait_for_metric("weir_connections_closed_total", &[], 1.0);
    weir.wait_for_metric("weir_requests_total", &[("api", "ApiVersions")], 1.0);
    weir.wait_for_metric("weir_requests_total", &[("api", "Produce")], 2.0);
    assert_eq!((bytes("to_broker"), bytes("to_client")), (to_broker + size, to_client + replies));
    stage.expect_rest();
}

#[test]
fn paused_time_grows_during_a_pause_and_not_after() {
    let stage = Stage::new("--in-flight-requests-high 2 --in-flight-requests-low 0");
    let reason = [("reason", "requests_in_flight")];
    let seconds = || stage.weir.metric("weir_paused_seconds_total", &reason);
    let (mut client, broker) = stage.link();
    let sent = client.pipeline_produces(3, KIB);
    broker.expect_only(&sent[..2]);
    wait_until("paused time to grow", || seconds() > 0.2);

    acknowledge(&client, &broker, &sent[..2]);
    broker.expect(&sent[2]);
    stage.expect_paused("requests_in_flight", 0);
    let total = seconds();
    broker.expect_silence();
    assert_eq!(seconds(), total);
    assert_eq!(stage.weir.metric("weir_pauses_total", &reason), 1.0);
}

fn log_a_bad_request(flags: &str) -> Stage {
    let stage = Stage::new(flags);
    let (client, _broker) = stage.link();
    client.write(b"GET / HTTP/1.1\r\n\r\n");
    stage.weir.log().wait_for_line(&["bad_request", "HTTP"]);
    stage
}

#[test]
fn json_logs_are_one_object_a_line() {
    for line in log_a_bad_request("--log-format json").weir.log().text().lines() {
        let entry: Value =
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "{line}");
    }
}

#[test]
fn text_logs_have_no_colours_outside_a_terminal() {
    let log = log_a_bad_request("").weir.log().text();
    assert!(log.contains("INFO") && !log.contains('\x1b'), "{log}");
}

#[test]
fn the_log_level_hides_lesser_lines() {
    let log = log_a_bad_request("--log-level warn").weir.log().text();
    assert!(!log.contains("INFO"), "{log}");
}
