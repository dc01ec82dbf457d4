//! `cargo demo`, as the README gives it.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use proto_tests::cargo::cargo;
use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::Ledger;
use proto_tests::process::{Process, Signal};
use proto_tests::wait::wait_until;

/// With the weir and the dependencies that the tests have built already.
fn demo() -> Command {
    let mut demo = cargo();
    demo.args(
        "run --package proto-tests --features weir-proxy/default --example demo --".split(' '),
    );
    demo.env("PROTO_TESTS_WEIR", proto_tests::weir::binary());
    demo
}

#[test]
fn once_shows_the_doctors_finding_and_the_gate_and_checks_the_records() {
    expect_whole_story(demo().arg("--once"));
}

#[test]
#[ignore = "builds weir again, without its optional features"]
fn the_readmes_command_does_the_same() {
    expect_whole_story(cargo().args(["demo", "--once"]));
}

fn expect_whole_story(command: &mut Command) {
    let output = command.output().unwrap();
    let (story, errors) = (String::from_utf8_lossy(&output.stdout), output.stderr);
    assert!(output.status.success(), "{story}{}", String::from_utf8_lossy(&errors));

    let (_, report) = story.split_once("$ weir doctor").expect("the doctor is asked");
    let (_, finding) = report.split_once("producer-churn").expect("the doctor has a finding");
    assert!(finding.starts_with("  client checkout  topic orders"), "{story}");
    assert!(finding.contains("Fix: "), "{story}");

    let (_, after_closing) = story.rsplit_once("CLOSED").expect("the gate closed");
    assert!(after_closing.contains("open"), "{story}");
    assert!(after_closing.contains("records arrived once, intact and in order"), "{story}");
}

#[test]
fn stays_up_for_the_users_own_client_and_takes_weir_with_it() {
    let mut command = demo();
    command.arg("--any-port").stdout(Stdio::piped());
    let mut demo = Process::spawn(&mut command).unwrap();
    let mut story = BufReader::new(demo.take_stdout().unwrap());
    let addr = (story.by_ref().lines().map_while(Result::ok))
        .find_map(|line| Some(line.split_once("Point your own client at ")?.1.to_owned()))
        .expect("the demo names its address");

    let clients = Librdkafka::new(&addr);
    clients.writer("greetings", &[]).write(60);
    Ledger::default().read_to_end(60, "greetings", &clients.reader("greetings"));

    // Not SIGINT: a shell's background jobs ignore it, and so would a demo that they start.
    demo.signal(Signal::TERM);
    wait_until("weir to stop", || std::net::TcpStream::connect(&addr).is_err());
}
