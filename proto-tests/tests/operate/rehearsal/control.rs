//! Changing faults while weir runs, who may, and how a fault shows.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use kafka_protocol::messages::ProduceResponse;
use proto_tests::weir;
use serde_json::{Value, json};

use crate::stage::{Outcome, Stage, finish, run};

fn fault(stage: &Stage, words: &str) -> Outcome {
    run(&format!("fault {words}"), &[("WEIR_ADMIN", &stage.weir.admin_addr().to_string())])
}

/// The status code of a POST with these header lines.
fn post(stage: &Stage, headers: &str) -> u16 {
    let (mut stream, mut reply) =
        (TcpStream::connect(stage.weir.admin_addr()).unwrap(), String::new());
    let body = r#"{"fault": "lose-reply"}"#;
    let request =
        format!("POST /faults HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_fault_is_added_counted_shown_and_cleared_on_an_open_connection() {
    let stage = Stage::new("--enable-faults");
    let mut link = stage.link("app");
    link.round_trip(100);

    fault(&stage, "add error code=NOT_ENOUGH_REPLICAS api=Produce").expect_success();
    let refused = link.produce(100);
    let reply: ProduceResponse = link.client.receive(&refused);
    assert_eq!(reply.responses[0].partition_responses[0].error_code, 19);
    link.broker.expect_silence();

    let text = "error code=NOT_ENOUGH_REPLICAS api=Produce";
    let listed: Value =
        serde_json::from_str(&fault(&stage, "list --json").expect_success()).unwrap();
    let expected = json!({"id": 1, "fault": text, "selected": 1, "hits": 1, "live": true});
    assert_eq!(listed, json!({ "faults": [expected] }));
    stage.weir.log().wait_for_line(&["a fault was injected", "NOT_ENOUGH_REPLICAS", "app"]);
    assert_eq!(stage.weir.metric("weir_fault_hits_total", &[("fault", text)]), 1.0);
    assert_eq!(stage.weir.metric("weir_faults_live", &[]), 1.0);
    assert_eq!(stage.status()["findings"][0]["rule"], "fault-injected");

    assert_eq!(fault(&stage, "clear 7").code, Some(1));
    fault(&stage, "clear 1").expect_success();
    link.round_trip(100);
    assert_eq!(stage.weir.metric("weir_faults_live", &[]), 0.0);
}

#[test]
fn clearing_a_freeze_lets_the_traffic_go_on() {
    let stage = Stage::new("--enable-faults");
    let mut link = stage.link("app");
    fault(&stage, "add freeze for=1h client=app").expect_success();
    let frozen = link.produce(100);
    stage.expect_paused("app", "fault");
    stage.link("neighbour").round_trip(100);
    fault(&stage, "clear").expect_success();
    link.broker.expect(&frozen);
}

#[test]
fn only_a_local_program_can_add_a_fault_and_only_when_that_is_enabled() {
    let json = "Content-Type: application/json\r\n";
    assert_eq!(post(&Stage::new(""), json), 403);
    let stage = Stage::new("--enable-faults --admin-remote-status");
    for page in ["Origin: http://127.0.0.1", "Sec-Fetch-Site: cross-site", "Host: rebound.example"]
    {
        assert_eq!(post(&stage, &format!("{json}{page}\r\n")), 403, "{page}");
    }
    assert_eq!(post(&stage, "Content-Type: text/plain\r\n"), 400);
    assert_eq!(stage.status()["faults"], json!([]));
    assert_eq!(post(&stage, json), 200);
}

#[test]
fn a_misspelt_fault_is_refused_with_the_nearest_right_one() {
    let stage = Stage::new("--enable-faults");
    let at_start =
        run(&format!("run --upstream {} --fault loose-reply", stage.cluster.seeds()), &[]);
    for outcome in [at_start, fault(&stage, "add loose-reply")] {
        assert_eq!(outcome.code, Some(2));
        assert!(outcome.stderr.contains("did you mean `lose-reply`"), "{}", outcome.stderr);
    }
}

#[test]
fn exec_fails_a_command_whose_fault_never_struck() {
    let stage = Stage::new("");
    let mut exec = Command::new(weir::binary());
    exec.args(["exec", "--upstream", &stage.cluster.seeds().to_string()]);
    let outcome = finish(exec.args(["--fault", "lose-reply api=Produce", "--", "true"]));
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stderr.contains("lose-reply api=Produce  struck 0"), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("never struck"), "{}", outcome.stderr);
}
