//! The same operations through weir's rules, and against Kafka's authorizer with the same ACLs.

use std::net::SocketAddr;
use std::time::Duration;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::wait::{PATIENCE, wait_for};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::stage::{Gateway, PASSWORD, RULES, Topic, USER, call, guarded_addr, log_in};

const STEMS: [&str; 6] = ["write", "read", "both", "describe", "manage", "secret"];

/// `run` is given an address and the end of every name, and returns a line for each operation.
#[track_caller]
fn compare(test: &str, run: impl Fn(SocketAddr, &str) -> Vec<String> + Sync) -> String {
    let gateway = Gateway::new(RULES, "");
    let outcomes = |addr, route| {
        let suffix = format!("{test}-{route}");
        STEMS.iter().for_each(|stem| _ = Topic::create(&format!("{stem}-{suffix}")));
        Vec::from_iter(run(addr, &suffix).iter().map(|line| line.replace(&suffix, "X")))
    };
    let (kafka, weir) = std::thread::scope(|scope| {
        let kafka = scope.spawn(|| outcomes(guarded_addr(), "kafka"));
        let weir = outcomes(gateway.weir.addr(), "weir");
        (kafka.join().unwrap(), weir)
    });
    let differences = Vec::from_iter(kafka.iter().zip(&weir).filter(|(kafka, weir)| kafka != weir));
    assert!(differences.is_empty() && kafka.len() == weir.len(), "(Kafka, weir): {differences:#?}");
    weir.join("\n")
}

#[track_caller]
fn assert_has(outcomes: &str, expected: &[&str]) {
    expected.iter().for_each(|it| assert!(outcomes.contains(it), "{it} is not in:\n{outcomes}"));
}

/// A subscriber asks for its coordinator and its topic at once. If both are refused, Java throws
/// whichever refusal comes first.
fn either_refusal(line: &str) -> String {
    let is_subscribed = line.starts_with("poll ") || line.starts_with("share ");
    if !is_subscribed || line.matches(" secret-").count() < 2 {
        return line.to_owned();
    }
    line.replace("TopicAuthorizationException", "GroupAuthorizationException")
}

#[test]
fn java_is_answered_as_by_kafkas_authorizer() {
    let outcomes = compare("java", |addr, suffix| {
        let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
        let java = Java::new(addr)
            .set("security.protocol", "SASL_PLAINTEXT")
            .set("sasl.mechanism", "PLAIN")
            .set(
                "sasl.jaas.config",
                format!("{module} required username={USER} password={PASSWORD};"),
            );
        let mut run = java.spawn("access", suffix);
        run.wait_for_success();
        run.log()
            .lines()
            .filter_map(|line| line.strip_prefix("outcome ").map(either_refusal))
            .collect()
    });
    let refusals = ["Topic", "Group", "TransactionalId", "Cluster"]
        .map(|it| format!("{it}AuthorizationException"));
    assert_has(&outcomes, &refusals.each_ref().map(String::as_str));
    assert_has(
        &outcomes,
        &["send write-X: done", "regex: [both-X, describe-X, manage-X, read-X, write-X]"],
    );
}

#[test]
fn librdkafka_is_answered_as_by_kafkas_authorizer() {
    let outcomes = compare("librdkafka", |addr, suffix| {
        let login = [
            ("security.protocol", "SASL_PLAINTEXT"),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.username", USER),
            ("sasl.password", PASSWORD),
        ];
        let clients =
            login.iter().fold(Librdkafka::new(addr), |it, (key, value)| it.set(key, value));
        let mut config =
            ClientConfig::from_iter(login.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let admin: AdminClient<_> =
            config.set("bootstrap.servers", addr.to_string()).create().unwrap();
        let (runtime, options) = (tokio::runtime::Runtime::new().unwrap(), AdminOptions::new());
        let (producer, mut lines): (FutureProducer, _) = (config.create().unwrap(), Vec::new());
        for topic in STEMS.map(|stem| format!("{stem}-{suffix}")) {
            let mut note = |what, outcome: String| lines.push(format!("{what} {topic}: {outcome}"));
            let record = FutureRecord::<(), _>::to(&topic).partition(0).payload("x");
            let sent = runtime.block_on(producer.send(record, PATIENCE));
            note("send", format!("{:?}", sent.map(drop).map_err(|(error, _)| error)));

            let mut partitions = TopicPartitionList::new();
            partitions.add_partition_offset(&topic, 0, Offset::Offset(0)).unwrap();
            // With no coordinator, a commit fails only when the session's time is up.
            for (stem, millis) in [("groups", "45000"), ("secret", "500")] {
                let timing = [("session.timeout.ms", millis), ("heartbeat.interval.ms", "100")];
                let consumer = clients.consumer(&format!("{stem}-{topic}"), &timing);
                note("commit", format!("{:?}", consumer.commit(&partitions, CommitMode::Sync)));
            }
            let reader = clients.consumer(&format!("groups-{topic}"), &[]);
            note(
                "offsets",
                format!("{:?}", reader.fetch_watermarks(&topic, 0, Duration::from_secs(3)).is_ok()),
            );
            let listed = reader.fetch_metadata(Some(&topic), PATIENCE).unwrap();
            note("metadata", format!("{:?}", listed.topics()[0].error()));
            reader.subscribe(&[&topic]).unwrap();
            let polled =
                wait_for("a record or an error", || reader.poll(Duration::from_millis(50)));
            note("read", format!("{:?}", polled.map(drop)));

            let (new, resource) = (format!("{topic}-new"), ResourceSpecifier::Topic(&topic));
            let wanted = NewTopic::new(&new, 1, TopicReplication::Fixed(1));
            let created = admin.create_topics([&wanted], &options);
            note("create", format!("{:?}", runtime.block_on(created)));
            let configs = runtime.block_on(admin.describe_configs([&resource], &options)).unwrap();
            note("configs", format!("{:?}", configs[0].as_ref().map(|it| it.entries.is_empty())));
            let deleted = runtime.block_on(admin.delete_topics(&[&topic], &options));
            note("delete", format!("{deleted:?}"));
        }
        let outsider = clients.consumer(&format!("secret-{suffix}"), &[]);
        outsider.subscribe(&[&format!("groups-{suffix}")]).unwrap();
        let is_of_group = |it: &String| it.contains("Group");
        lines.push(wait_for("the group to be refused", || {
            Some(format!("{:?}", outsider.poll(Duration::from_millis(50))?.map(drop)))
                .filter(is_of_group)
        }));
        for id in ["transactions", "secret"].map(|stem| format!("{stem}-{suffix}")) {
            let writer = clients.writer("unused", &[("transactional.id", &id)]);
            let begun = writer.producer().init_transactions(PATIENCE);
            lines.push(format!(
                "begin {id}: {:?}",
                begun.map_err(|error| error.rdkafka_error_code())
            ));
        }
        lines
    });
    assert_has(
        &outcomes,
        &[
            "send write-X: Ok",
            "read read-X: Ok",
            "TopicAuthorizationFailed",
            "GroupAuthorizationFailed",
        ],
    );
}

/// Clients stop at the first refusal, so they never show these.
#[test]
fn a_topic_asked_for_by_id_is_refused_as_kafka_refuses_it() {
    let (topics, gateway) = (["secret-id", "read-id"].map(Topic::create), Gateway::new(RULES, ""));
    let ids = topics.iter().map(|topic| topic.id).chain([uuid::Uuid::from_u128(9)]);
    let asked = ids.map(|id| MetadataRequestTopic::default().with_name(None).with_topic_id(id));
    let request = MetadataRequest::default().with_topics(Some(asked.collect()));
    let [kafka, weir] = [log_in(guarded_addr()), gateway.client()].map(|mut client| {
        let mut topics = call(&mut client, 12, &request).topics;
        topics.sort_by_key(|topic| topic.error_code);
        topics
    });
    assert_eq!(weir, kafka);
    assert_eq!(Vec::from_iter(weir.iter().map(|topic| topic.error_code)), [0, 29, 100]);
}
