//! Floods of names, and names that are not what they seem.

use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse, MetadataRequest};
use proto_tests::scripted::stage::{METADATA_VERSION, Stage};
use proto_tests::scripted::{Broker, Client};
use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};
use serde_json::Value;

use crate::clinic::doctor;

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const GROUP_AUTHORIZATION_FAILED: i16 = 30;

/// A new client, with a topic and a group of the same name, which is refused both and leaves.
fn visit(stage: &Stage, name: &str) {
    let client = Client::connect(stage.weir.broker_addr(1));
    let mut produce = samples::produce(100);
    produce.topic_data[0].name = text(name).into();
    let mut refusal = samples::produce_reply();
    refusal.responses[0].name = text(name).into();
    refusal.responses[0].partition_responses[0].error_code = TOPIC_AUTHORIZATION_FAILED;
    let heartbeat = HeartbeatRequest::default().with_group_id(text(name).into());
    let requests =
        [Request::new(PRODUCE_VERSION, 1, name, &produce), Request::new(4, 2, name, &heartbeat)];
    client.write(&[&requests[0].frame[..], &requests[1].frame].concat());

    let broker: Broker = stage.cluster.accept();
    requests.iter().for_each(|request| broker.expect(request));
    let no = HeartbeatResponse::default().with_error_code(GROUP_AUTHORIZATION_FAILED);
    let replies = [&requests[0].reply(&refusal)[..], &requests[1].reply(&no)].concat();
    broker.write(&replies);
    client.expect_bytes(&replies);
}

fn names(status: &Value, list: &str, key: &str) -> Vec<String> {
    let entries = status[list].as_array().unwrap().iter();
    entries.map(|entry| entry[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn ten_thousand_client_ids_topics_and_groups_stay_within_the_memory_limit() {
    let stage = Stage::new("--buffer-memory 8MiB");
    let baseline = stage.warm_resident_bytes();
    let mut most = 0.0_f64;
    for number in 0..10_000 {
        visit(&stage, &format!("{number:0>100}"));
        if number % 1000 == 999 {
            most = most.max(stage.weir.metric("weir_doctor_memory_bytes", &[]));
        }
    }
    let growth = stage.peak_growth_since(baseline);
    println!("the doctor held {most} bytes at most, and weir grew by {growth}");
    assert!((256 * KIB..=MIB).contains(&(most as usize)), "the doctor has an eighth");
    assert!(growth <= 8 * MIB);

    visit(&stage, "newcomer");
    let status = stage.weir.status();
    for (list, key) in [("clients", "client_id"), ("topics", "topic"), ("groups", "group")] {
        assert!(names(&status, list, key).contains(&"newcomer".to_owned()), "no room in {list}");
    }
    let rules = names(&status, "findings", "rule");
    assert_eq!(rules.iter().filter(|rule| *rule == "not-authorized").count(), 32);
}

#[test]
fn a_client_that_lived_for_a_moment_shows_and_its_names_stay_text() {
    let stage = Stage::new("");
    visit(&stage, "a\"\\\n\x1b[2J\u{202e}}");
    stage.weir.wait_for_metric("weir_connections_open", &[], 0.0);

    let (shown, status) = ("a\"\\\u{fffd}\u{fffd}[2J\u{fffd}}", stage.weir.status());
    for (list, key) in [("clients", "client_id"), ("topics", "topic"), ("groups", "group")] {
        assert!(names(&status, list, key).contains(&shown.to_owned()), "{status}");
    }
    assert_eq!(names(&status, "findings", "client_id"), [shown; 2]);
    assert_eq!(stage.weir.metric("weir_finding_info", &[("group", shown)]), 1.0);
    let line = stage.weir.log().wait_for_line(&["not-authorized", "TOPIC_AUTHORIZATION_FAILED"]);
    assert!(line.contains("[2J"), "{line}");

    let (report, json) = (doctor(&stage.weir, &[]), doctor(&stage.weir, &["--json"]));
    assert!(report.contains(&format!("not-authorized  client {shown}  topic {shown}\n")));
    for text in [report, json, stage.weir.metrics().0, stage.weir.log().text()] {
        assert!(!text.contains(['\x1b', '\u{202e}']), "{text}");
    }
}

#[test]
fn a_topic_that_is_unknown_for_a_moment_is_counted_and_is_no_finding() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let request = client.send(METADATA_VERSION, &MetadataRequest::default());
    broker.expect(&request);
    let topic = MetadataResponseTopic::default().with_name(Some(text("new").into()));
    broker.answer(&request, &stage.cluster.metadata().with_topics(vec![topic.with_error_code(3)]));
    client.read_frame();

    let labels = [("topic", "new"), ("api", "Metadata"), ("error", "UNKNOWN_TOPIC_OR_PARTITION")];
    assert_eq!(stage.weir.metric("weir_topic_errors_total", &labels), 1.0);
    assert!(doctor(&stage.weir, &[]).starts_with("No findings."));
}
