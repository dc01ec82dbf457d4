//! `weir tap` and `/tap`, against the scripted broker.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::delete_topics_request::DeleteTopicsRequest;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{
    HeartbeatRequest, HeartbeatResponse, MetadataRequest, SaslAuthenticateRequest,
    SaslAuthenticateResponse,
};
use kafka_protocol::protocol;
use proto_tests::ports::Ports;
use proto_tests::process::{Process, Signal};
use proto_tests::wait::{PATIENCE, wait_for, wait_until};
use proto_tests::weir::{self, Weir};
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::text;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::stage::{Link, Stage, has_line, run};

const WATCHERS: &str = "weir_tap_watchers";

/// A running `weir tap`.
pub struct Tap {
    process: Process,
    lines: Receiver<String>,
}

impl Tap {
    #[track_caller]
    pub fn start(weir: &Weir, flags: &str) -> Self {
        let mut process = spawn(weir, flags);
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(process.take_stdout().unwrap());
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.ok()?).ok()));
        Self { process, lines }
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("a line from weir tap")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// Checks these fields of the next line.
    #[track_caller]
    fn expect(&self, fields: Value) -> Value {
        let line = self.json();
        for (name, expected) in fields.as_object().unwrap() {
            assert_eq!(&line[name], expected, "{name} in {line}");
        }
        line
    }
}

#[track_caller]
fn spawn(weir: &Weir, flags: &str) -> Process {
    let before = weir.metric(WATCHERS, &[]);
    let mut command = Command::new(weir::binary());
    command.args(["tap", &weir.admin_addr().to_string()]).args(flags.split_whitespace());
    let process = Process::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped())).unwrap();
    weir.wait_for_metric(WATCHERS, &[], before + 1.0);
    process
}

/// Returns the status code, and the connection with the rest unread.
fn open(weir: &Weir, target: &str, host: &str) -> (u16, TcpStream) {
    let mut admin = TcpStream::connect(weir.admin_addr()).unwrap();
    write!(admin, "GET {target} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    let mut start = [0; 12];
    admin.read_exact(&mut start).unwrap();
    (str::from_utf8(&start[9..]).unwrap().parse().unwrap(), admin)
}

/// Returns the sizes of the request and the reply, which must both pass unchanged.
#[track_caller]
fn converse<R: protocol::Request>(
    link: &mut Link,
    version: i16,
    request: &R,
    reply: &R::Response,
) -> (usize, usize) {
    let request = link.send(version, request);
    link.broker.expect(&request);
    let reply = request.reply(reply);
    link.broker.write(&reply);
    link.client.expect_bytes(&reply);
    (request.frame.len(), reply.len())
}

fn heartbeat(link: &mut Link, group: &str, error_code: i16) {
    let request = HeartbeatRequest::default().with_group_id(text(group).into());
    converse(link, 4, &request, &HeartbeatResponse::default().with_error_code(error_code));
}

/// Has Metadata list these topics. The last has the id that the sample fetches ask for.
fn list_topics(stage: &Stage, link: &mut Link, names: &[String]) {
    let topics = names.iter().rev().zip(0x5eed..).map(|(name, id)| {
        let topic = MetadataResponseTopic::default().with_topic_id(Uuid::from_u128(id));
        topic.with_name(Some(text(name).into()))
    });
    let mut topics: Vec<_> = topics.collect();
    topics.reverse();
    let request = link.send(12, &MetadataRequest::default());
    link.broker.expect(&request);
    link.broker.answer(&request, &stage.cluster.metadata().with_topics(topics.clone()));
    link.client.expect_bytes(&request.reply(&stage.advertised().metadata().with_topics(topics)));
}

#[test]
fn a_line_describes_a_request_and_its_reply() {
    let stage = Stage::new("");
    let mut link = stage.link_to(2, "app");
    let tap = Tap::start(&stage.weir, "--json");

    let (sent, received) =
        converse(&mut link, PRODUCE_VERSION, &samples::produce(KIB), &samples::produce_reply());
    let line = tap.expect(json!({
        "client_id": "app", "broker": 2, "api": "Produce", "version": 10, "topics": ["orders"],
        "group": null, "records": 1, "bytes": sent + received, "request_bytes": sent,
        "reply_bytes": received, "errors": [], "outcome": "answered",
    }));
    assert!(line["seconds"].as_f64().unwrap() > 0.0);
    assert!(line["time"].as_str().unwrap().ends_with('Z'));

    heartbeat(&mut link, "billing", 27);
    tap.expect(json!({
        "api": "Heartbeat", "topics": [], "group": "billing", "records": null,
        "errors": ["REBALANCE_IN_PROGRESS"],
    }));
}

#[test]
fn a_topics_id_is_shown_as_its_name_and_a_large_fetchs_records_are_counted() {
    let stage = Stage::new("--fetch-tuning none");
    let mut link = stage.link("app");
    list_topics(&stage, &mut link, &["orders".to_owned()]);
    let tap = Tap::start(&stage.weir, "--json");

    let fetch = link.send(FETCH_VERSION, &samples::fetch(2));
    link.broker.expect(&fetch);
    let reply = fetch.reply(&samples::fetch_reply(2, 4 * MIB));
    link.broker.write_in_background(reply.clone());
    link.client.expect_bytes(&reply);
    tap.expect(json!({ "api": "Fetch", "topics": ["orders"], "records": 256 }));
}

#[test]
fn requests_that_get_no_reply_have_their_lines_too() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    let tap = Tap::start(&stage.weir, "--json");

    let unacknowledged = link.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    link.broker.expect(&unacknowledged);
    tap.expect(json!({ "outcome": "sent", "records": 1, "reply_bytes": 0 }));

    let produces = link.pipeline(3, KIB);
    produces.iter().for_each(|produce| link.broker.expect(produce));
    link.acknowledge(&produces[0]);
    link.broker.finish_writing();
    for outcome in ["answered", "closed", "closed"] {
        tap.expect(json!({ "outcome": outcome, "topics": ["orders"], "records": 1 }));
    }
}

#[test]
fn what_weir_itself_refuses_is_shown() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("app");
    let tap = Tap::start(&stage.weir, "--json --errors --topic orders");

    link.produce(KIB);
    tap.expect(json!({ "errors": ["TOPIC_AUTHORIZATION_FAILED"], "outcome": "answered" }));
    link.send(4, &DeleteTopicsRequest::default().with_topic_names(vec![text("orders").into()]));
    tap.expect(json!({ "api": "DeleteTopics", "outcome": "closed" }));
}

#[test]
fn each_watcher_gets_only_what_it_asks_for() {
    let stage = Stage::new("");
    let (mut shop, mut billing) = (stage.link("shop"), stage.link("billing-1"));
    let start = |flags| Tap::start(&stage.weir, &format!("--json {flags}"));
    let [by_client, by_group, by_api, by_error, by_topic] = [
        "--client billing-* --client other",
        "--group b*",
        "--api produce,Fetch",
        "--errors",
        "--topic last",
    ]
    .map(start);

    heartbeat(&mut shop, "a", 0);
    heartbeat(&mut shop, "b", 0);
    heartbeat(&mut shop, "c", 25);
    shop.round_trip(KIB);
    let names = (0..100).map(|number| format!("topic-{number}")).chain(["last".to_owned()]);
    list_topics(&stage, &mut shop, &Vec::from_iter(names));
    heartbeat(&mut billing, "d", 0);

    by_client.expect(json!({ "group": "d" }));
    by_group.expect(json!({ "group": "b" }));
    by_api.expect(json!({ "api": "Produce" }));
    by_error.expect(json!({ "group": "c" }));
    let line = by_topic.expect(json!({ "api": "Metadata", "more_topics": true }));
    let topics = line["topics"].as_array().unwrap();
    assert_eq!((topics.len(), &topics[32]), (33, &json!("last")));
}

#[test]
fn no_secret_is_shown_and_names_stay_text() {
    let stage = Stage::new("");
    let mut link = stage.link("app\x1b[2J\n\u{9b}\u{202e}");
    let taps = ["", "--json"].map(|flags| Tap::start(&stage.weir, flags));
    assert!(has_line(&taps[0].line(), &["CLIENT", "BROKER", "API"]));

    let secret = Bytes::from_static(b"\0alice\0hunter2");
    let refusal = SaslAuthenticateResponse::default().with_error_code(58);
    let refusal = refusal.with_error_message(Some(text("hunter2 is wrong")));
    heartbeat(&mut link, "g\r\x1b]0;\"", 0);
    converse(&mut link, 2, &SaslAuthenticateRequest::default().with_auth_bytes(secret), &refusal);
    for tap in taps {
        let lines = [tap.line(), tap.line()];
        assert!(has_line(&lines[0], &["app�[2J���", "Heartbeat", "g��]0;"]), "{lines:?}");
        assert!(lines[1].contains("SASL_AUTHENTICATION_FAILED"), "{lines:?}");
        assert!(!lines.concat().contains(char::is_control) && !lines[1].contains("hunter2"));
    }
}

#[test]
fn watchers_may_come_and_go_while_requests_are_in_flight() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    let mut send = |bytes| {
        let produce = link.produce(bytes);
        link.broker.expect(&produce);
        produce
    };
    let before = send(KIB);
    let first = Tap::start(&stage.weir, "--json");
    let during = send(2 * KIB);
    drop(first);
    stage.weir.wait_for_metric(WATCHERS, &[], 0.0);
    let between = send(3 * KIB);
    let second = Tap::start(&stage.weir, "--json");
    let after = send(4 * KIB);

    [&before, &during, &between, &after].into_iter().for_each(|it| link.acknowledge(it));
    second.expect(json!({ "request_bytes": after.frame.len() }));
}

#[test]
fn a_watcher_that_does_not_read_loses_lines_and_is_told_how_many() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    let mut tap = Tap::start(&stage.weir, "--json");
    tap.process.signal(Signal::STOP);

    // Long lines fill the sockets' buffers soon.
    let names: Vec<_> = (0..32).map(|number| format!("{number:0249}")).collect();
    let (lost, mut sent) = (|| stage.weir.metric("weir_tap_lost_lines_total", &[]) as usize, 0);
    wait_until("lines to be lost", || {
        (0..100).for_each(|_| list_topics(&stage, &mut link, &names));
        sent += 100;
        lost() > 0
    });
    tap.process.signal(Signal::CONT);
    for _ in 0..sent - lost() {
        tap.expect(json!({ "api": "Metadata" }));
    }
    let (mut notices, mut told) = (BufReader::new(tap.process.take_stderr().unwrap()).lines(), 0);
    while told < lost() {
        told +=
            notices.next().unwrap().unwrap().split(' ').nth(3).unwrap().parse::<usize>().unwrap();
    }
    assert_eq!(told, lost());
    heartbeat(&mut link, "again", 0);
    tap.expect(json!({ "group": "again" }));
}

#[test]
fn watchers_are_few_and_leave_room_for_probes() {
    let stage = Stage::new("");
    let open = || open(&stage.weir, "/tap", "localhost");
    let mut watchers = Vec::from_iter((0..12).map(|_| open()));
    watchers.retain(|(code, _)| *code != 503);
    assert!(watchers.len() == 8 && watchers.iter().all(|(code, _)| *code == 200));
    assert_eq!([stage.weir.get("/livez").0, stage.weir.get("/status").0], [200; 2]);
    let refused = run(&format!("tap {}", stage.weir.admin_addr()), &[]);
    assert!(refused.code == Some(1) && refused.stderr.contains("too many"), "{refused:?}");

    watchers.pop();
    wait_until("its place to be free", || open().0 == 200);
}

#[test]
#[ignore = "waits out the admin port's deadline"]
fn a_watcher_may_stay_while_nothing_happens() {
    let stage = Stage::new("");
    let mut link = stage.link("app");
    let tap = Tap::start(&stage.weir, "--json");
    thread::sleep(std::time::Duration::from_secs(11));
    link.round_trip(KIB);
    tap.expect(json!({ "api": "Produce" }));
}

#[test]
fn the_route_has_the_access_rule_of_the_status() {
    for (flags, code) in [("", 403), ("--admin-remote-status", 200)] {
        assert_eq!(open(&Stage::new(flags).weir, "/tap", "weir.example").0, code);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_a_stopped_weir_does_not() {
    let stage = Stage::new("");
    for (closes_pipe, code) in [(true, 0), (false, 1)] {
        stage.weir.wait_for_metric(WATCHERS, &[], 0.0);
        let mut process = spawn(&stage.weir, "--json");
        match closes_pipe {
            true => drop(process.take_stdout()),
            false => stage.weir.process().signal(Signal::INT),
        }
        assert_eq!(wait_for("weir tap to end", || process.exit_status()).code(), Some(code));
        let stderr = std::io::read_to_string(process.take_stderr().unwrap()).unwrap();
        assert_eq!(stderr.is_empty(), closes_pipe, "{stderr}");
    }
}

#[test]
fn a_mistake_is_named() {
    let (stage, unused) = (Stage::new(""), Ports::claim());
    let misspelt = run(&format!("tap {} --api Fecth", stage.weir.admin_addr()), &[]);
    assert!(misspelt.code == Some(2) && misspelt.stderr.contains("mean Fetch?"), "{misspelt:?}");
    assert_eq!(stage.weir.get("/tap?topics=orders").0, 400);
    for address in [stage.weir.addr(), unused.addr(0)] {
        let outcome = run(&format!("tap {address}"), &[]);
        assert!(outcome.code == Some(1) && outcome.stderr.contains("admin port"), "{outcome:?}");
    }
}
