//! The files in `deploy/`, against a real Prometheus and the real binary.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{MetadataRequest, OffsetCommitRequest, OffsetCommitResponse};
use proto_tests::pki::{Authority, Folder};
use proto_tests::ports::Ports;
use proto_tests::process::Process;
use proto_tests::scripted::{Cluster, stage};
use proto_tests::wait::wait_until;
use proto_tests::weir::{self, Weir};
use proto_tests::wire::samples::{self, KIB, MIB};
use proto_tests::wire::text;
use serde_json::Value;

use crate::shares::{SMALL_BUDGET, overtake};
use crate::stage::{ConfigMap, Repeating, Stage, finish, run};

fn in_repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

#[track_caller]
pub fn promtool_accepts(metrics: &str) {
    let folder = Folder::default();
    let page = folder.write("metrics", metrics);
    finish(Command::new("sh").args(["-c", "promtool check metrics < $0", &page])).expect_success();
}

/// Gives every metric at least one series.
fn varied_traffic(stage: &Stage) -> Repeating {
    let mut link = stage.link("app");
    let mut refusal = samples::produce_reply().with_throttle_time_ms(1);
    refusal.responses[0].partition_responses[0].error_code = 19;
    // Version 12 is the last to name a topic, as a commit does.
    let (mut fetch, mut records) = (samples::fetch(1), samples::fetch_reply(1, KIB));
    fetch.topics[0].topic = text("orders").into();
    records.responses[0].topic = text("orders").into();
    (fetch.topics[0].topic_id, records.responses[0].topic_id) = Default::default();
    let offsets = OffsetCommitRequestTopic::default()
        .with_name(text("orders").into())
        .with_partitions(vec![OffsetCommitRequestPartition::default()]);
    let commit =
        OffsetCommitRequest::default().with_group_id(text("app").into()).with_topics(vec![offsets]);
    Repeating::start(move || {
        link.send(8, &commit);
        link.broker.answer(&link.broker.receive(), &OffsetCommitResponse::default());
        link.client.read_frame();
        let produce = link.produce(KIB);
        link.broker.expect(&produce);
        link.broker.answer(&produce, &refusal);
        link.client.read_frame();
        link.send(12, &fetch);
        link.broker.answer(&link.broker.receive(), &records);
        link.client.read_frame();
        std::thread::sleep(Duration::from_millis(50));
    })
}

/// The names of weir's and the process's metrics that occur in `text`.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("weir_") || word.starts_with("process_")).collect()
}

#[test]
fn prometheus_has_data_for_every_dashboard_query_and_every_alerts_metric() {
    // A background client has weir time the broker's queue.
    let stage = Stage::new(&format!("{SMALL_BUDGET} --priority app=background"));
    let (folder, ports) = (Folder::default(), Ports::claim());
    overtake(&stage);
    let certificate = Authority::new("ca").issue(&["localhost"]);
    let secure =
        Weir::upstream(stage.cluster.seeds()).args(["--listen-cert", &certificate.file]).start();
    let _traffic = varied_traffic(&stage);
    let mut stalled = stage.link_to(2, "stalled");
    stalled.stop_reading();

    let targets = [stage.weir.admin_addr(), secure.admin_addr()].map(|addr| addr.to_string());
    let config = read("deploy/prometheus/prometheus.yml")
        .replace("[\"weir:19091\"]", &format!("{targets:?}"))
        .replace("5s", "1s")
        .replace("alerts.yml", &in_repository("deploy/prometheus/alerts.yml"));
    let mut prometheus = Command::new("prometheus");
    prometheus.arg(format!("--config.file={}", folder.write("prometheus.yml", config)));
    prometheus.arg(format!("--storage.tsdb.path={}", folder.path("data")));
    prometheus.arg(format!("--web.listen-address={}", ports.addr(0))).arg("--log.level=warn");
    let _prometheus = Process::spawn(prometheus.stdin(Stdio::null())).expect("run prometheus");

    let has_data = |query: &str| {
        let query = query.replace("$__rate_interval", "1m").replace("$instance", ".+");
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let Ok((code, body)) = weir::get(ports.addr(0), &format!("/api/v1/query?query={encoded}"))
        else {
            return false;
        };
        assert!(code == 200 || code == 503, "{query}: {body}");
        let reply: Value = serde_json::from_str(&body).unwrap_or_default();
        let series = reply["data"]["result"].as_array();
        series.is_some_and(|series| series.iter().any(|one| one["value"][1] != "NaN"))
    };
    let dashboard: Value = serde_json::from_str(&read("deploy/grafana/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|p| p["type"] != "row");
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap()).collect();
    assert!(queries.len() >= 20);
    let alerts = read("deploy/prometheus/alerts.yml");
    for query in queries.into_iter().chain(metric_names(&alerts)) {
        wait_until(&format!("data for {query}"), || has_data(query));
    }
    for weir in [&stage.weir, &secure] {
        promtool_accepts(&weir.metrics().0);
    }
}

#[test]
fn promtool_accepts_the_rules_and_each_fires_when_it_should() {
    for words in ["check config prometheus.yml", "test rules alerts.test.yml"] {
        let mut promtool = Command::new("promtool");
        promtool.current_dir(in_repository("deploy/prometheus")).args(words.split(' '));
        finish(&mut promtool).expect_success();
    }
    let tests = read("deploy/prometheus/alerts.test.yml");
    for line in read("deploy/prometheus/alerts.yml").lines() {
        if let Some((_, alert)) = line.split_once("- alert: ") {
            assert!(tests.contains(&format!("alertname=\"{alert}\"")), "{alert} has no test");
        }
    }
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_weir_has() {
    let (stage, no_users) = (Stage::new(""), tempfile::NamedTempFile::new().unwrap());
    let with_logins = Stage::new(&format!("--listen-users {}", no_users.path().display()));
    let page = with_logins.weir.metrics().0 + &stage.weir.get("/metrics/partitions").1;
    let declared = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let manual = read("docs/metrics.md");
    let first_cells = manual.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    assert_eq!(first_cells.flat_map(metric_names).collect::<BTreeSet<_>>(), declared.collect());
}

/// The `weir.toml` in a manifest's ConfigMap.
fn settings_in(manifest: &str) -> ConfigMap {
    let (_, rest) = manifest.split_once("weir.toml: |\n").unwrap();
    ConfigMap::new(rest.split_once("\n---").unwrap().0)
}

#[test]
fn the_manifests_settings_are_valid() {
    for name in ["sidecar", "gateway"] {
        let config = settings_in(&read(&format!("deploy/kubernetes/{name}.yaml")));
        run(&format!("check --offline {}", config.flag()), &[]).expect_success();
    }
}

/// What the kernel holds for a process's TCP sockets, by its own accounting.
fn socket_memory(process: &Process) -> u64 {
    let sockets = finish(Command::new("ss").arg("-tmpnOH")).expect_success();
    let own = sockets.lines().filter(|line| line.contains(&format!("pid={},", process.id())));
    let fields = own.flat_map(|line| line.split_once("skmem:(").unwrap().1.split([',', ')']));
    // Received, queued to send, and set aside for either.
    fields.filter_map(|field| field.strip_prefix(['r', 'w', 'f'])?.parse::<u64>().ok()).sum()
}

#[test]
fn the_sidecars_memory_limit_holds_with_every_connection_stalled_both_ways() {
    let manifest = read("deploy/kubernetes/sidecar.yaml");
    let (config, cluster) = (settings_in(&manifest), Cluster::start([1]));
    let launch = Weir::upstream(cluster.seeds()).flags(config.flag());
    let admin = format!("--admin-listen {}", launch.admin_addr());
    let stage = Stage(stage::Stage { weir: launch.flags(admin).start(), cluster });

    let (mut reply, mut produce) = (None, None);
    let connections = stage.weir.metric("weir_connections_limit", &[]);
    let stall = |_| {
        let mut link = stage.link("app");
        let request = link.send(12, &MetadataRequest::default());
        link.broker.expect(&request);
        let padded = || {
            let reply = request.reply(&stage.cluster.metadata());
            proto_tests::wire::frame(&[&reply[4..], &vec![0; 4 * MIB]].concat())
        };
        link.broker.write_in_background(reply.get_or_insert_with(padded).clone());
        let compose = || link.compose(9, &samples::produce(4 * MIB)).frame;
        let produce = produce.get_or_insert_with(compose).clone();
        link.client.write_in_background(produce);
        link
    };
    let _links: Vec<_> = (0..connections as usize).map(stall).collect();
    let paused = |reason| stage.weir.metric("weir_paused_connections", &[("reason", reason)]);
    wait_until("every socket to be full", || {
        paused("client_not_reading") == connections && paused("broker_not_reading") == connections
    });

    let process = stage.weir.process();
    let (resident, sockets) = (process.peak_resident_bytes(), socket_memory(process));
    // Pipes are not resident memory, but they are counted in this.
    let buffers = stage.weir.metric("weir_buffer_memory_used_bytes", &[]) as u64;
    let [resident, sockets, buffers] = [resident, sockets, buffers].map(|n| n.div_ceil(MIB as u64));
    println!("MiB: {resident} resident, {sockets} in sockets, {buffers} in buffers and pipes");
    let (_, limit) = manifest.split_once("limits: { memory: ").unwrap();
    let limit: u64 = limit.split_once("Mi").unwrap().0.parse().unwrap();
    assert!(sockets >= 25, "the sockets were not measured");
    assert!(resident + sockets + buffers <= limit);
}
