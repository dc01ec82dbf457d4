//! Flags, variables and the configuration file.

use std::io::Write;
use std::process::Command;

use proto_tests::ports::loopback;
use proto_tests::scripted::Cluster;
use proto_tests::weir::{self, Launch, Weir};
use tempfile::NamedTempFile;

use crate::stage::Stage;

fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn with_config(weir: Launch, file: &NamedTempFile) -> Launch {
    weir.args(["--config"]).args([file.path().display()])
}

fn advertised_host(configure: impl FnOnce(Launch) -> Launch) -> String {
    Stage::launch(Cluster::start([1]), configure).bootstrap().brokers[0].host.to_string()
}

/// Checks that weir stops with the code for wrong settings, and says all of `words`.
#[track_caller]
fn expect_complaint(launch: Launch, words: &[&str]) {
    let mut weir = launch.spawn();
    let code = weir.wait_for_exit().code();
    let said = weir.log().text();
    assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not in: {said}");
    assert_eq!(code, Some(2), "{said}");
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let config = file("advertise = 'file.test'");
    let from_file = |weir| with_config(weir, &config);
    let from_variable = |weir| from_file(weir).env("WEIR_ADVERTISE", "variable.test");
    assert_eq!(advertised_host(from_file), "file.test");
    assert_eq!(advertised_host(from_variable), "variable.test");
    assert_eq!(
        advertised_host(|weir| from_variable(weir).flags("--advertise flag.test")),
        "flag.test"
    );
}

#[test]
fn the_file_takes_lists_numbers_and_switches() {
    let cluster = Cluster::start([1, 2]);
    let launch = Launch::default();
    let pinned = launch.broker_ports().start() + 15;
    let config = file(&format!(
        "upstream = ['{}', '{}']
         broker-port = ['1={pinned}']
         in-flight-requests-high = 2
         buffer-memory = '1MiB'
         advertise-unknown-apis = true",
        cluster.addr(1),
        cluster.addr(2),
    ));
    let _weir = launch.env("WEIR_CONFIG", config.path()).start();

    let (mut client, broker) = cluster.link(loopback(pinned));
    broker.expect_only(&client.pipeline_produces(3, 100)[..2]);
}

#[test]
fn every_flag_is_also_a_variable_and_a_key() {
    let cluster = Cluster::start([1]);
    for flag in [
        "listen",
        "advertise",
        "broker-ports",
        "broker-port",
        "admin-listen",
        "in-flight-requests-high",
        "in-flight-requests-low",
        "in-flight-bytes-high",
        "in-flight-bytes-low",
        "broker-produce-bytes",
        "buffer-memory",
        "max-request-size",
        "max-connections",
        "request-deadline",
        "connect-timeout",
        "advertise-unknown-apis",
        "log-format",
        "log-level",
        "threads",
    ] {
        // Only a setting that is read can be complained of.
        let launch = || {
            Weir::upstream(cluster.seeds()).without(if flag == "listen" {
                "--listen"
            } else {
                "--broker-ports"
            })
        };
        let variable = format!("WEIR_{}", flag.to_uppercase().replace('-', "_"));
        expect_complaint(launch().env(&variable, "not valid!"), &[&variable, "not valid!"]);
        let config = file(&format!("{flag} = 'not valid!'"));
        expect_complaint(with_config(launch(), &config), &[flag, "not valid!"]);
    }
}

#[test]
fn variables_that_kubernetes_injects_do_no_harm() {
    let cluster = Cluster::start([1]);
    let launch = Launch::default().env("WEIR_UPSTREAM", cluster.seeds());
    let (url, port) = (format!("tcp://{}", launch.addr()), launch.addr().port().to_string());
    let injected = [
        ("WEIR_SERVICE_HOST", "127.0.0.1"),
        ("WEIR_SERVICE_PORT", &port),
        ("WEIR_SERVICE_PORT_ADMIN", &port),
        ("WEIR_PORT", &url),
        ("WEIR_PORT_19092_TCP", &url),
        ("WEIR_PORT_19092_TCP_PROTO", "tcp"),
        ("WEIR_PORT_19092_TCP_PORT", &port),
        ("WEIR_PORT_19092_TCP_ADDR", "127.0.0.1"),
    ];
    let weir = injected.iter().fold(launch, |weir, (name, value)| weir.env(name, value)).start();
    cluster.link(weir.addr());
    assert_eq!(weir.log().lines_with(&["WEIR_"]), [""; 0]);
}

#[test]
fn upstream_is_required() {
    expect_complaint(Launch::default(), &["--upstream"]);
}

#[test]
fn a_wrong_setting_is_named_with_its_fix() {
    let cluster = Cluster::start([1]);
    let cases: [(&str, &[&str]); _] = [
        ("--buffer-memory lots", &["--buffer-memory", "lots", "MiB"]),
        ("--request-deadline 5", &["--request-deadline", "30s"]),
        ("--in-flight-requests-high 0", &["--in-flight-requests-high", "at least 1"]),
        ("--in-flight-requests-low 64", &["--in-flight-requests-low", "--in-flight-requests-high"]),
        ("--in-flight-bytes-low 9MiB", &["--in-flight-bytes-low", "--in-flight-bytes-high"]),
        ("--max-connections 0", &["--max-connections"]),
        ("--broker-ports 20010-20001", &["--broker-ports", "FROM-TO"]),
        ("--broker-port 1", &["--broker-port", "ID=PORT"]),
        ("--advertise 0.0.0.0", &["--advertise"]),
        ("--advertise [::]", &["--advertise"]),
        ("--advertise weir.test:65535", &["--advertise"]),
        ("--log-format xml", &["--log-format", "json"]),
        ("--bufer-memory 1MiB", &["--bufer-memory", "--buffer-memory"]),
    ];
    for (flags, words) in cases {
        expect_complaint(Weir::upstream(cluster.seeds()).flags(flags), words);
    }
}

#[test]
fn a_wildcard_listen_needs_an_advertised_host() {
    let cluster = Cluster::start([1]);
    for wildcard in ["0.0.0.0", "[::]"] {
        let launch = Weir::upstream(cluster.seeds());
        let listen = format!("--listen {wildcard}:{}", launch.addr().port());
        expect_complaint(launch.flags(listen), &["--advertise"]);
    }
}

#[test]
fn ports_that_overlap_are_refused() {
    let cluster = Cluster::start([1]);
    let launch = Weir::upstream(cluster.seeds());
    let listen = launch.addr().port();
    expect_complaint(
        launch.flags(format!("--broker-ports {listen}-{}", listen + 5)),
        &["--broker-ports", "--listen"],
    );

    let launch = Weir::upstream(cluster.seeds());
    let port = *launch.broker_ports().start();
    expect_complaint(
        launch.flags(format!("--broker-port 1={port} --broker-port 2={port}")),
        &["--broker-port"],
    );
}

#[test]
fn a_wrong_file_is_named() {
    let cluster = Cluster::start([1]);
    let launch = || Weir::upstream(cluster.seeds());
    let misspelt = file("bufer-memory = '1MiB'");
    expect_complaint(with_config(launch(), &misspelt), &["bufer-memory", "buffer-memory"]);

    let broken = file("buffer-memory = ");
    let path = broken.path().display().to_string();
    expect_complaint(with_config(launch(), &broken), &[&path, "line 1"]);
    drop(broken);
    expect_complaint(launch().args(["--config", &path]), &[&path]);
}

#[test]
fn help_states_the_defaults() {
    let help = Command::new(weir::binary()).args(["run", "--help"]).output().unwrap();
    assert!(help.status.success());
    let help =
        String::from_utf8(help.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    for (flag, default) in [
        ("--listen <", "127.0.0.1:19092"),
        ("--broker-produce-bytes <", "64MiB"),
        ("--buffer-memory <", "64MiB"),
        ("--max-connections <", "10000"),
        ("--request-deadline <", "60s"),
        ("--connect-timeout <", "10s"),
    ] {
        let stated = help.split_once(flag).and_then(|(_, about)| about.split_once("[default: "));
        assert!(stated.is_some_and(|(_, value)| value.starts_with(default)), "{flag} in: {help}");
    }
}
