//! Limits, reloads, stopping and `--read-only`, with real clients and Apache Kafka.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use proto_tests::clients::librdkafka::{Ledger, value};
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::process::Signal;
use proto_tests::scripted::Client;
use proto_tests::wait::{PATIENCE, wait_for, wait_until};
use proto_tests::weir::Weir;
use proto_tests::wire::samples::MIB;
use proto_tests::wire::text;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::producer::Producer;

use crate::exec::exec;
use crate::stage::{ConfigMap, finish, has_line, run};
use crate::tap::Tap;

pub static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let properties = vec!["auto.create.topics.enable=true".into()];
    Cluster::start(Spec { node_ids: vec![1], properties, ..Spec::default() })
});

const RATE: f64 = (5 * MIB) as f64;

pub fn direct() -> Librdkafka {
    Librdkafka::new(KAFKA.bootstrap(Listener::DIRECT))
}

fn start_weir(flags: &str) -> Weir {
    Weir::upstream(KAFKA.bootstrap(Listener::DIRECT)).flags(flags).start()
}

fn client(weir: &Weir, id: &str) -> Librdkafka {
    Librdkafka::new(weir.addr()).set("client.id", id).set("enable.idempotence", true)
}

/// How many records make up `bytes`.
fn records_in(bytes: usize) -> usize {
    let mut sizes = (0..).map(|number| value(number).len()).scan(0, |sum, size| {
        *sum += size;
        Some(*sum)
    });
    sizes.position(|sum| sum >= bytes).unwrap()
}

/// A client's rate, from the moments at which it had got through each count of records.
///
/// It is the median over every stretch of eight seconds.
fn steady_rate(mut records_done: impl FnMut() -> usize, total: usize) -> f64 {
    let (mut marks, mut counted, mut bytes) = (Vec::new(), 0, 0);
    let deadline = Instant::now() + 4 * PATIENCE;
    while counted < total {
        assert!(Instant::now() < deadline, "only {counted} of {total} records got through");
        let done = records_done();
        if done > counted {
            bytes += (counted..done).map(|number| value(number).len()).sum::<usize>();
            counted = done;
            marks.push((Instant::now(), bytes));
        }
        thread::sleep(Duration::from_millis(10));
    }
    // The first mark includes the burst that an idle client is allowed.
    let marks = &marks[marks.partition_point(|mark| mark.1 < 8 * MIB)..];
    let rates = marks.iter().filter_map(|(start, before)| {
        let (end, after) = marks.iter().find(|(end, _)| *end >= *start + Duration::from_secs(8))?;
        Some((after - before) as f64 / (*end - *start).as_secs_f64())
    });
    let mut rates: Vec<f64> = rates.collect();
    rates.sort_by(f64::total_cmp);
    *rates.get(rates.len() / 2).expect("the client took over eight seconds")
}

#[test]
fn a_client_limited_to_5_mib_a_second_gets_that_and_its_neighbour_is_never_held() {
    let mut parts = parts_of_the_limit("limited", "unlimited");
    assert!(parts.iter().all(|&part| part <= 1.1));
    // A stall of the machine can lower a rate, but not raise it.
    if parts.iter().any(|&part| part < 0.9) {
        parts = parts_of_the_limit("limited-again", "unlimited-again");
    }
    assert!(parts.iter().all(|part| (0.9..=1.1).contains(part)));
}

/// The rates at which a limited client produces and fetches, beside a neighbour with no limit.
fn parts_of_the_limit(limited: &str, unlimited: &str) -> [f64; 2] {
    let weir = start_weir("--limit-produce-rate batch=5MiB --limit-fetch-rate batch=5MiB");
    let (batch, neighbour) = (client(&weir, "batch"), client(&weir, "neighbour"));
    let records = records_in(70 * MIB);
    for topic in [limited, unlimited] {
        direct().admin().create_topic(topic);
    }
    let mut writer = batch.writer(limited, &[("batch.size", "65536")]);
    writer.send(records);
    let produced = thread::scope(|scope| {
        scope.spawn(|| {
            neighbour.writer(unlimited, &[]).write(records);
            let share = writer.delivered() as f64 / records as f64;
            println!("the neighbour had written all when the limited client had {share:.2}");
            assert!(share < 1.0, "the neighbour was no faster than the limit");
        });
        let held = [("client_id", "neighbour"), ("reason", "rate_limit")];
        let delivered = || {
            assert_eq!(weir.metric("weir_client_paused_connections", &held), 0.0);
            writer.delivered()
        };
        steady_rate(delivered, records)
    });

    // The limit counts the part of a batch that ends each partition's share of a reply, which the
    // client throws away. Small batches and large shares make the records' own rate comparable.
    let batch = batch.set("max.partition.fetch.bytes", 8 * MIB);
    let (reader, mut ledger) = (batch.reader(limited), Ledger::default());
    let poll = || {
        ledger.poll(&reader);
        ledger.count()
    };
    let fetched = steady_rate(poll, records);
    ledger.read_to_end(records, limited, &reader);

    let [produced, fetched] = [produced, fetched].map(|rate| rate / RATE);
    println!("as parts of the limit: produced {produced:.3}, fetched {fetched:.3}");
    Ledger::default().read_to_end(records, unlimited, &neighbour.reader(unlimited));
    [produced, fetched]
}

#[test]
fn a_producer_that_goes_on_after_sigterm_has_every_record_acknowledged() {
    direct().admin().create_topic("draining");
    let mut weir = start_weir("");
    let mut writer = client(&weir, "app").writer("draining", &[]);
    writer.write(100);

    weir.process().signal(Signal::TERM);
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(3) {
        writer.send(20);
        thread::sleep(Duration::from_millis(20));
    }
    writer.flush();
    assert!(!weir.is_ready());
    let sent = writer.sent();
    drop(writer);

    assert_eq!(weir.wait_for_exit().code(), Some(0));
    assert_eq!(weir.log().lines_with(&["finishing the requests"]), [""; 0], "the grace ran out");
    Ledger::default().read_to_end(sent, "draining", &direct().reader("draining"));
}

#[test]
fn reloading_under_load_drops_nothing() {
    direct().admin().create_topic("reloading");
    let mut config = ConfigMap::new("");
    let weir = start_weir(&config.flag());
    // With no retries, a dropped connection would fail a record.
    let app = Librdkafka::new(weir.addr()).set("client.id", "app");
    let mut writer = app.writer("reloading", &[("retries", "0"), ("batch.num.messages", "5")]);
    let (reader, mut ledger) = (app.reader("reloading"), Ledger::default());
    writer.write(60);
    ledger.read_until(60, &[&reader]);

    let files = [
        "in-flight-requests-high = 1\nlog-level = 'debug'\nfetch-tuning = 'none'",
        "limit-produce-rate = '1MiB'\nlimit-fetch-rate = '1MiB'\nlimit-connections = 1",
        "limit-produce-rate = '9MiB'\nin-flight-bytes-high = '1KiB'\nfetch-tuning = 'wait'",
        "read-only = false",
    ];
    for file in files.iter().cycle().take(20) {
        writer.send(200);
        config.apply(&weir, file);
        ledger.poll(&reader);
    }
    writer.flush();
    ledger.read_until(writer.sent(), &[&reader]);
    // Each client's bootstrap and broker connections, and the reader's to a coordinator, which
    // it opens whenever Kafka has elected one. A reconnection would be a sixth.
    assert!(weir.metric("weir_connections_accepted_total", &[]) <= 5.0);
    let metrics = weir.metrics();
    let closed = |labels: &[(&str, &str)]| metrics.sum("weir_connections_closed_total", labels);
    assert_eq!(closed(&[]), closed(&[("reason", "client_closed")]));
    ledger.read_to_end(writer.sent(), "reloading", &reader);
}

#[test]
fn a_client_that_churns_producers_is_held_to_its_pace_and_loses_nothing() {
    direct().admin().create_topic("churn");
    let weir = start_weir("--limit-new-producers churn=1 --limit-new-connections churn=4");
    let (churn, start) = (client(&weir, "churn"), Instant::now());
    thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| churn.writer("churn", &[]).write(1));
        }
    });
    // A busy machine can only make it later.
    assert!(start.elapsed() >= Duration::from_millis(3750));
    assert!(weir.metric("weir_pauses_total", &[("reason", "churn_limit")]) >= 4.0);
}

#[test]
fn read_only_lets_groups_consume_and_lets_nothing_be_written() {
    direct().admin().create_topic("production");
    direct().writer("production", &[]).write(600);
    let weir = start_weir("--read-only");
    let visitor = Librdkafka::new(weir.addr());

    for protocol in ["classic", "consumer"] {
        let consumer = visitor.consumer(protocol, &[("group.protocol", protocol)]);
        consumer.subscribe(&["production"]).unwrap();
        Ledger::default().read_until(600, &[&consumer]);
        consumer.commit_consumer_state(CommitMode::Sync).unwrap();
    }
    let policy = visitor.admin().setting(ResourceSpecifier::Topic("production"), "cleanup.policy");
    assert_eq!(policy.as_deref(), Some("delete"));

    for idempotence in ["false", "true"] {
        let mut writer = visitor.writer("production", &[("enable.idempotence", idempotence)]);
        writer.send(1);
        let failure = wait_for("the refusal", || writer.first_failure());
        assert!(failure.to_string().contains("TopicAuthorizationFailed"), "{failure}");
    }
    Java::new(weir.addr()).run("read-only", "production");
    Ledger::default().read_to_end(600, "production", &direct().reader("production"));

    // A producer's Metadata request creates a topic, unless it comes through weir.
    for (clients, topic) in [(&visitor, "asked-through-weir"), (&direct(), "asked-directly")] {
        let writer = clients.writer(topic, &[]);
        writer.producer().client().fetch_metadata(Some(topic), PATIENCE).unwrap();
    }
    let admin = direct().admin();
    wait_until("the control topic", || admin.partition_count("asked-directly").is_some());
    assert_eq!(admin.partition_count("asked-through-weir"), None);
}

#[test]
fn read_only_answers_old_metadata_requests_with_only_the_topics_asked_for() {
    direct().admin().create_topic("asked-for");
    direct().admin().create_topic("not-asked-for");
    let weir = start_weir("--read-only");
    let mut client = Client::connect(weir.addr());
    let topic = |name| MetadataRequestTopic::default().with_name(Some(text(name).into()));
    let request =
        MetadataRequest::default().with_topics(Some(["asked-for", "absent"].map(topic).into()));
    for version in 0..=4 {
        let sent = client.send(version, &request);
        let reply: MetadataResponse = client.receive(&sent);
        let topics =
            reply.topics.iter().map(|it| (it.name.as_ref().unwrap().as_str(), it.error_code));
        assert_eq!(
            BTreeMap::from_iter(topics),
            [("asked-for", 0), ("absent", 3)].into(),
            "v{version}"
        );
    }
    assert_eq!(direct().admin().partition_count("absent"), None);
}

#[test]
fn top_and_the_metrics_name_a_consumer_that_has_stopped_polling() {
    direct().admin().create_topic("unread");
    direct().writer("unread", &[("batch.num.messages", "10")]).write(3000);
    let weir = start_weir("");
    let small_queue = Librdkafka::new(weir.addr())
        .set("client.id", "indexer")
        .set("queued.min.messages", 1)
        .set("max.partition.fetch.bytes", 10_000);
    let reader = small_queue.reader("unread");
    wait_until("one record", || matches!(reader.poll(Duration::from_millis(10)), Some(Ok(_))));

    wait_until("weir top to name it", || {
        let table = run(&format!("top {}", weir.admin_addr()), &[]).expect_success();
        has_line(&table, &["APPLICATION", "indexer is not fetching", "records waiting"])
    });
    let labels = [("client_id", "indexer"), ("topic", "unread")];
    let lag = weir.metric("weir_consumer_lag_records", &labels);
    // Its only fetch may have left before it knew the offsets of more than one partition.
    assert!((450.0..=3000.0).contains(&lag), "{lag} in {}", weir.get("/metrics/partitions").1);
}

#[test]
fn check_passes_on_a_real_cluster() {
    let seed = KAFKA.bootstrap(Listener::DIRECT);
    let report = run(&format!("check --upstream {seed}"), &[]).expect_success();
    assert!(has_line(&report, &[&seed, "127.0.0.1:19094"]), "{report}");
    assert!(report.contains(Cluster::ID), "{report}");
}

#[test]
fn tap_accounts_for_every_record_that_is_produced_and_consumed() {
    direct().admin().create_topic("tapped");
    let weir = start_weir("");
    let tap = Tap::start(&weir, "--json --client app --topic tapped");
    client(&weir, "app").writer("tapped", &[("compression.type", "zstd")]).write(600);
    let consumer = Librdkafka::new(weir.addr()).set("client.id", "app").consumer("tappers", &[]);
    consumer.subscribe(&["tapped"]).unwrap();
    Ledger::default().read_until(600, &[&consumer]);
    consumer.commit_consumer_state(CommitMode::Sync).unwrap();

    let mut records = BTreeMap::new();
    let commit = loop {
        let line = tap.json();
        assert_eq!(line["topics"], serde_json::json!(["tapped"]), "{line}");
        match (line["api"].as_str().unwrap(), line["records"].as_u64()) {
            ("OffsetCommit", _) => break line,
            (api, Some(count)) => *records.entry(api.to_owned()).or_default() += count,
            _ => {}
        }
    };
    assert_eq!(records, [("Produce".to_owned(), 600), ("Fetch".to_owned(), 600)].into());
    assert_eq!(commit["group"], "tappers");
}

#[test]
#[ignore = "needs kcat"]
fn exec_gives_kcat_a_weir_of_its_own() {
    let seed = KAFKA.bootstrap(Listener::DIRECT);
    let kcat = |flags, words: &str| finish(exec(&seed, flags).args(words.split(' ')));
    direct().admin().create_topic("executed");

    let listing = kcat("--read-only --strict", "kcat -b {weir} -L").expect_success();
    assert!(
        has_line(&listing, &["broker 1 at 127.0.0.1:"]) && !listing.contains(&seed),
        "{listing}"
    );
    assert!(listing.contains("topic \"executed\""), "{listing}");

    let script = "seq 100 | kcat -b $KAFKA_BOOTSTRAP_SERVERS -P -t executed -p 0 -X acks=0";
    finish(exec(&seed, "").args(["sh", "-c", script])).expect_success();
    let read = kcat("", "kcat -b {weir} -C -t executed -p 0 -c 100 -q").expect_success();
    assert!(read.lines().eq((1..=100).map(|number| number.to_string())), "{read}");
}
