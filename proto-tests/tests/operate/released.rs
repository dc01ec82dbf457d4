//! What release 0.1.0 offers, as listed in `tests/released`, which every later release must keep.

use std::collections::BTreeSet;

use proto_tests::scripted::{Cluster, stage};
use proto_tests::weir::Weir;
use serde_json::{Value, json};

use crate::stage::{ConfigMap, Stage, run};

const INTERFACE: &str = include_str!("../../../tests/released/interface.txt");
const CONFIG: &str = include_str!("../../../tests/released/weir.toml");

/// Fails with each line of the list that is of this kind and is not in `offered`.
#[track_caller]
fn expect_all(kind: &str, offered: impl IntoIterator<Item = String>) {
    let offered: BTreeSet<_> = offered.into_iter().collect();
    let listed = INTERFACE.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
    let (kept, lost): (Vec<_>, Vec<_>) = listed.partition(|line| offered.contains(*line));
    assert_eq!(lost, [""; 0], "these are lost, and weir now offers {offered:#?}");
    assert!(!kept.is_empty(), "the list has no {kind}");
}

#[test]
fn every_flag_is_still_offered() {
    let mut flags = Vec::new();
    for command in ["run", "check", "config", "top"] {
        let help = run(&format!("{command} --help"), &[]).expect_success();
        // A description is indented further, and may begin with the name of another flag.
        for line in help.lines().filter(|line| !line.starts_with("       ")) {
            let flag = line.split([' ', '[']).find(|word| word.starts_with("--"));
            let is_entry = line.trim_start().starts_with('-');
            flags.extend(flag.filter(|_| is_entry).map(|flag| format!("{command} {flag}")));
        }
    }
    expect_all("flag", flags);
}

/// The lines of `weir config` as `NAME VALUE`.
fn values(flags: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let shown = run(&format!("config {flags}"), variables).expect_success();
    let settings = shown.lines().filter_map(|line| line.split_once("  # ")?.0.split_once(" = "));
    settings.map(|(name, value)| format!("{name} {}", value.trim_end())).collect()
}

#[test]
fn the_config_file_gives_the_same_values() {
    expect_all("value", values(&ConfigMap::new(CONFIG).flag(), &[]));
}

#[test]
fn every_secret_variable_is_still_read() {
    for name in [
        "upstream-password",
        "upstream-oauth-token",
        "upstream-oauth-client-secret",
        "upstream-oauth-ca-password",
        "upstream-ca-password",
        "upstream-key-password",
        "upstream-proxy-password",
        "listen-key-password",
    ] {
        let variable = format!("WEIR_{}", name.to_uppercase().replace('-', "_"));
        let shown = values("", &[(&variable, "hunter2")]);
        assert!(shown.contains(&format!("# {name}-file [hidden]")), "{variable}: {shown:#?}");
    }
}

/// weir with the released file. Only the addresses are replaced, since tests run side by side.
fn stage() -> Stage {
    let (config, cluster) = (ConfigMap::new(CONFIG), Cluster::start([1]));
    cluster.set_id("5L6g3nShT-eMCtK--X86sw");
    let launch = Weir::upstream(cluster.seeds()).flags(config.flag());
    let (admin, own, port) = (launch.admin_addr(), launch.addr(), *launch.broker_ports().end());
    let addresses = format!("--admin-listen {admin} --advertise {own} --broker-port 1001={port}");
    Stage(stage::Stage { weir: launch.flags(addresses).start(), cluster })
}

#[test]
fn the_config_file_runs_with_the_same_figures() {
    let stage = stage();
    let status = stage.status();
    for (pointer, expected) in [
        ("/read_only", json!(true)),
        ("/threads", json!(2)),
        ("/watermarks/requests_high", json!(20)),
        ("/watermarks/requests_low", json!(5)),
        ("/watermarks/bytes_high", json!(4 << 20)),
        ("/watermarks/bytes_low", json!(1 << 20)),
        ("/buffer_memory/limit_bytes", json!(16 << 20)),
        ("/brokers/0/produce_budget/limit_bytes", json!(32_000_000)),
    ] {
        assert_eq!(status.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(stage.weir.metric("weir_connections_limit", &[]), 200.0);
}

#[test]
fn every_metric_keeps_its_name_and_type() {
    let stage = stage();
    let pages = stage.weir.metrics().0 + &stage.weir.get("/metrics/partitions").1;
    let declared = pages.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    expect_all("metric", declared.map(str::to_owned));
}

/// The path of each field in `value`, as `jq` spells it.
fn fields(path: &str, value: &Value) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(all) => all.iter().map(|(name, v)| (format!("{path}.{name}"), v)).collect(),
        Value::Array(all) => all.iter().map(|item| (format!("{path}[]"), item)).collect(),
        _ => Vec::new(),
    };
    inner
        .into_iter()
        .flat_map(|(path, value)| [fields(&path, value), vec![path]].concat())
        .collect()
}

#[test]
fn every_field_of_the_status_is_still_there() {
    let stage = stage();
    let _link = stage.link("app");
    expect_all("status", fields("", &stage.status()));
}
