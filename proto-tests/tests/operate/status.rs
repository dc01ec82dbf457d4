//! `/status`, and what a stranger's client id can and cannot do to what weir shows.

use std::io::{Read, Write};
use std::net::TcpStream;

use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{self, KIB};
use serde_json::json;

use crate::stage::{Stage, has_line};

#[test]
fn status_names_the_cluster_its_brokers_and_each_connection() {
    let mut stage = Stage::new("--in-flight-requests-high 2");
    let mut link = stage.link("checkout");
    let produces = link.pipeline(3, KIB);
    stage.expect_paused("checkout", "requests_in_flight");
    stage.cluster.stop(2);
    stage.dial(2, "unlucky").0.expect_closed();

    let status = stage.status();
    assert_eq!(status["cluster_id"], "scripted-cluster");
    for (broker, id, health) in
        [(&status["brokers"][0], 1, "up"), (&status["brokers"][1], 2, "unreachable")]
    {
        assert_eq!((&broker["id"], &broker["health"]), (&json!(id), &json!(health)));
        assert_eq!(broker["address"], stage.cluster.addr(id).to_string());
        assert_eq!(broker["port"], stage.weir.broker_addr(id).port());
    }
    assert_eq!(stage.weir.metric("weir_broker_up", &[("broker", "1")]), 1.0);
    assert_eq!(stage.weir.metric("weir_broker_up", &[]), 1.0);

    let connection = &status["connections"][0];
    for (field, expected) in [
        ("client_id", json!("checkout")),
        ("software", json!("scripted 1.0")),
        ("peer", json!(link.client.stream().local_addr().unwrap())),
        ("broker", json!(1)),
        ("in_flight_requests", json!(2)),
        ("in_flight_bytes", json!(2 * produces[0].frame.len())),
        ("paused_by", json!(["requests_in_flight"])),
    ] {
        assert_eq!(connection[field], expected, "{field}");
    }
    assert_eq!(connection["oldest_request"]["api"], "Produce");
}

#[test]
fn a_brokers_errors_and_throttling_are_counted_and_shown() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    let mut reply = samples::produce_reply().with_throttle_time_ms(250);
    reply.responses[0].partition_responses[0].error_code = 19;
    let mut refuse = move || {
        let produce = link.produce(KIB);
        link.broker.expect(&produce);
        link.broker.answer(&produce, &reply);
        link.client.read_frame();
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    refuse();
    let (metrics, broker) = (stage.weir.metrics(), ("broker", "1"));
    assert_eq!(metrics.sum("weir_reply_errors_total", &[broker, ("code", "19")]), 1.0);
    assert_eq!(metrics.sum("weir_broker_throttled_seconds_total", &[broker]), 0.25);

    let _traffic = crate::stage::Repeating::start(refuse);
    let table = stage.top_showing(&["BROKER", "broker 1", "NOT_ENOUGH_REPLICAS"]);
    assert!(has_line(&table, &["broker 1 is throttling"]));
}

#[test]
fn status_under_a_foreign_name_needs_the_flag() {
    for (flags, code) in [("", "403"), ("--admin-remote-status", "200")] {
        let stage = Stage::new(flags);
        let mut admin = TcpStream::connect(stage.weir.admin_addr()).unwrap();
        admin.write_all(b"GET /status HTTP/1.0\r\nHost: weir.example\r\n\r\n").unwrap();
        let mut response = String::new();
        admin.read_to_string(&mut response).unwrap();
        assert_eq!(response.split(' ').nth(1), Some(code), "{response}");
    }
}

#[test]
fn a_client_id_stays_text_everywhere() {
    let stage = Stage::new("--log-level debug");
    let link =
        stage.link(&format!("a\"}} 1\\\nweir_ready 7\x1b[2J\u{9b}\u{202e}{}", "x".repeat(9000)));
    let (status, metrics, table) = (stage.status(), stage.weir.metrics(), stage.top(""));
    drop(link);
    let line = stage.weir.log().wait_for_line(&["client_closed"]);

    let id = status["connections"][0]["client_id"].as_str().unwrap();
    assert!(id.starts_with("a\"} 1\\�weir_ready 7�[2J��xxx") && id.len() < 200, "{id}");
    assert!(table.contains(id));
    assert_eq!(metrics.sum("weir_ready", &[]), 1.0);
    crate::monitoring::promtool_accepts(&metrics.0);
    for text in [&metrics.0, &table, &line] {
        assert!(
            text.contains("weir_ready 7�[2J") && !text.contains(['\x1b', '\u{9b}', '\u{202e}'])
        );
    }
}

#[test]
fn client_ids_beyond_the_cap_share_one_label() {
    let stage = Stage::new("");
    (0..300).for_each(|number| drop(stage.link(&format!("app-{number}"))));
    let _open = stage.link("latecomer");
    wait_until("only the latecomer to be left", || {
        stage.weir.metric("weir_client_connections", &[]) == 1.0
    });
    let metrics = stage.weir.metrics();
    assert_eq!(metrics.sum("weir_client_connections", &[("client_id", "(other)")]), 1.0);
    assert_eq!(metrics.0.matches("weir_client_paused_seconds_total{").count(), 257);
    assert_eq!(metrics.sum("weir_client_bytes_total", &[]), metrics.sum("weir_bytes_total", &[]));
}
