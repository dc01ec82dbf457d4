//! One broker and one weir, on which every careless application runs at once.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, AlterClientQuotasResponse};
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::scripted::Client;
use proto_tests::wait::PATIENCE;
use proto_tests::weir::{Metrics, Weir, binary};
use proto_tests::wire::text;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use serde_json::Value;

use crate::careless;

/// This user has no ACL.
pub const USER: &str = "mallory";
pub const PASSWORD: &str = "right-secret";
pub const WRONG_PASSWORD: &str = "wrong-secret";
pub const BACKLOG: u64 = 6000;
pub const WITHIN: Duration = Duration::from_secs(30);

const SASL: &str = "SASL";
/// The client ids in `Careless.java`. The churning producers keep Java's own, which are numbered.
const JAVA: [&str; 4] = ["producer-*", "java-committer", "java-slow", "java-sleeper"];

pub static CLINIC: LazyLock<Visit> = LazyLock::new(Visit::make);

/// What was seen while the applications ran.
pub struct Visit {
    /// By client id: each finding as it first was, and how long after the harm began.
    pub findings: BTreeMap<String, Vec<(Value, Duration)>>,
    /// The rest is from the end. The second status and metrics are of the weir for logins.
    pub status: [Value; 2],
    pub metrics: [Metrics; 2],
    pub log: String,
    pub report: String,
    pub json: Value,
    /// The committed lag of the group `sleeper`, as the broker gives it.
    pub sleepers_lag: i64,
}

pub struct Patient<'a> {
    pub name: &'static str,
    weirs: &'a [Weir; 2],
    harms: &'a Mutex<BTreeMap<&'static str, Instant>>,
    is_over: &'a AtomicBool,
}

impl Patient<'_> {
    pub fn config(&self, extra: &[(&str, &str)]) -> ClientConfig {
        let logs_in = extra.iter().any(|(key, _)| *key == "security.protocol");
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.weirs[usize::from(logs_in)].addr().to_string());
        config.set("client.id", self.name);
        extra.iter().for_each(|&(key, value)| _ = config.set(key, value));
        config
    }

    pub fn begin_harm(&self) {
        self.harms.lock().unwrap().entry(self.name).or_insert_with(Instant::now);
    }

    pub fn goes_on(&self) -> bool {
        !self.is_over.load(Relaxed)
    }

    pub fn rest(&self, time: Duration) {
        let end = Instant::now() + time;
        while self.goes_on() && Instant::now() < end {
            sleep(time.min(Duration::from_millis(100)));
        }
    }

    /// Begins the harm, and does a round of it in each period.
    pub fn repeat(&self, period: Duration, mut round: impl FnMut(usize)) {
        self.begin_harm();
        let start = Instant::now();
        for number in (0..).take_while(|_| self.goes_on()) {
            round(number as usize);
            sleep((start + period * (number + 1)).saturating_duration_since(Instant::now()));
        }
    }
}

/// Ends the applications even if the wait for them fails.
struct Closing<'a>(&'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Visit {
    fn make() -> Self {
        let kafka = start_kafka();
        let weirs = [Listener::DIRECT, SASL].map(|it| Weir::upstream(kafka.bootstrap(it)).start());
        let direct = kafka.bootstrap(Listener::DIRECT);
        let java = Java::new(weirs[0].addr());
        prepare(&direct);
        let mut jvm = java.spawn("careless", "java");
        jvm.wait_for_line("harm producer-*");

        let (harms, is_over) = (&Mutex::new(BTreeMap::new()), &AtomicBool::new(false));
        thread::scope(|scope| {
            let _closing = Closing(is_over);
            for (name, _, habit) in careless::ALL {
                let patient = Patient { name, weirs: &weirs, harms, is_over };
                scope.spawn(move || habit(&patient));
            }
            let mut findings = BTreeMap::<String, Vec<(Value, Duration)>>::new();
            let (start, sick) = (Instant::now(), careless::ALL.len() - 1 + JAVA.len());
            while findings.len() < sick && start.elapsed() < 2 * WITHIN {
                sleep(Duration::from_millis(500));
                assert!(!jvm.has_succeeded());
                let (log, harms) = (jvm.log(), &mut *harms.lock().unwrap());
                for name in JAVA.into_iter().filter(|name| log.contains(&format!("harm {name}"))) {
                    harms.entry(name).or_insert_with(Instant::now);
                }
                for finding in weirs.iter().flat_map(Weir::findings) {
                    let client = finding["client_id"].as_str().unwrap();
                    let delay = harms.get(client).map_or(Duration::MAX, Instant::elapsed);
                    let known = findings.entry(client.to_owned()).or_default();
                    let is_same = |(other, _): &(Value, _)| {
                        ["rule", "topic", "group"].iter().all(|key| other[key] == finding[key])
                    };
                    if !known.iter().any(is_same) {
                        println!("after {delay:.1?}: {finding}");
                        known.push((finding, delay));
                    }
                }
            }
            Self {
                findings,
                status: weirs.each_ref().map(Weir::status),
                metrics: weirs.each_ref().map(Weir::metrics),
                log: weirs.each_ref().map(|weir| weir.log().text()).join("\n"),
                report: doctor(&weirs[0], &[]),
                json: serde_json::from_str(&doctor(&weirs[0], &["--json"])).unwrap(),
                sleepers_lag: committed_lag(&direct, "sleeper"),
            }
        })
    }
}

pub fn doctor(weir: &Weir, flags: &[&str]) -> String {
    let mut command = Command::new(binary());
    let output = command.arg("doctor").arg(weir.admin_addr().to_string()).args(flags).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn start_kafka() -> Cluster {
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let properties = [
        Spec::NO_FENCING,
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
        "sasl.enabled.mechanisms=PLAIN",
        &format!(
            "listener.name.sasl.plain.sasl.jaas.config={module} required user_{USER}=\"{PASSWORD}\";"
        ),
    ];
    let kafka = Cluster::start(Spec {
        node_ids: vec![42],
        listeners: vec![Listener::new(SASL, "SASL_PLAINTEXT")],
        properties: properties.map(String::from).to_vec(),
        ..Spec::default()
    });

    let entity = EntityData::default().with_entity_type(text("client-id"));
    let quota = EntryData::default()
        .with_entity(vec![entity.with_entity_name(Some(text("greedy")))])
        .with_ops(vec![OpData::default().with_key(text("producer_byte_rate")).with_value(4000.0)]);
    let mut client = Client::connect(kafka.nodes()[0].addr(Listener::DIRECT));
    let request = client.send(1, &AlterClientQuotasRequest::default().with_entries(vec![quota]));
    assert_eq!(client.receive::<AlterClientQuotasResponse>(&request).entries[0].error_code, 0);
    kafka
}

/// Makes every topic and its backlog, without weir.
fn prepare(direct: &str) {
    let admin = Librdkafka::new(direct).admin();
    let java = JAVA.map(|name| (name.replace("producer-*", "java-churner"), name != JAVA[0]));
    let others = careless::ALL.map(|(name, has_backlog, _)| (name.to_owned(), has_backlog));
    let topics = [&java[..], &others].concat();
    thread::scope(|scope| {
        topics.iter().for_each(|(topic, _)| _ = scope.spawn(|| admin.create_topic(topic)));
    });
    let mut config = ClientConfig::new();
    let producer: BaseProducer = config.set("bootstrap.servers", direct).create().unwrap();
    for (topic, _) in topics.iter().filter(|(_, has_backlog)| *has_backlog) {
        for number in 0..BACKLOG {
            let key = number.to_string();
            producer.send(BaseRecord::to(topic).key(&key).payload("x")).unwrap();
        }
    }
    producer.flush(PATIENCE).unwrap();
}

/// A partition with no committed offset counts from its start.
fn committed_lag(direct: &str, name: &str) -> i64 {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", direct).set("group.id", name);
    let consumer: BaseConsumer = config.create().unwrap();
    let mut partitions = rdkafka::TopicPartitionList::new();
    partitions.add_partition_range(name, 0, proto_tests::clients::librdkafka::PARTITIONS - 1);
    let committed = consumer.committed_offsets(partitions, PATIENCE).unwrap();
    let offsets = committed.elements().into_iter().filter_map(|it| it.offset().to_raw());
    BACKLOG as i64 - offsets.filter(|&offset| offset > 0).sum::<i64>()
}
