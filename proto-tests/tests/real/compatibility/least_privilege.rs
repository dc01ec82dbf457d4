//! Each client runs while weir learns, and then again under the rules that the doctor wrote.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use proto_tests::clients::{Driver, Java, Librdkafka, Run, Step};
use proto_tests::kafka::{Listener, Release};
use proto_tests::pki::Folder;
use proto_tests::wait::wait_until;
use proto_tests::weir::{self, Weir};
use rdkafka::consumer::Consumer;

use super::route::Route;
use super::{scenario, tools};
use crate::stage::{KAFKA, PLAIN};

/// The second run needs new topics and groups, so its rules are the first's with their names.
fn learn_and_enforce(name: &str, test: impl Fn(Route), outside: impl Fn(&str, &str)) {
    let run = |flags: &str, name: &str| {
        let mut weir = Weir::upstream(KAFKA.bootstrap(PLAIN)).flags(flags).start();
        test(Route::through(&mut weir, &KAFKA, name));
        weir
    };
    let [first, second, foreign] = ["learnt", "ruled", "foreign"].map(|it| format!("{it}-{name}"));
    let learner = run("--access-mode report", &first);
    let mut doctor = Command::new(weir::binary());
    let rules =
        Run::spawn(doctor.args(["doctor", "--rules"]).arg(learner.admin_addr().to_string()), "");
    let rules = rules.finish().join("\n").replace(&first, &second);
    assert!(!rules.contains("\"*\"") && rules.contains(&second), "{rules}");

    let files = Folder::default();
    let guard = run(&format!("--access-rules {}", files.write("rules", &rules)), &second);
    let refusals = || guard.metric("weir_access_refusals_total", &[]);
    assert_eq!(refusals(), 0.0, "{rules}");

    let direct = Librdkafka::new(KAFKA.bootstrap(Listener::DIRECT));
    direct.admin().create_topic(&foreign);
    outside(&guard.addr().to_string(), &foreign);
    // kafka-go lists all topics and gives up on one that is hidden, so it never asks for it.
    assert_eq!(refusals() > 0.0, name != "kafka-go");
    let reader = direct.reader(&foreign);
    let stored = |at| reader.fetch_watermarks(&foreign, at, proto_tests::wait::PATIENCE).unwrap().1;
    assert_eq!((0..6).map(stored).sum::<i64>(), 0);
}

fn client(name: &str, driver: Driver) {
    let outside = |bootstrap: &str, topic: &str| {
        // Some clients fail at once, and others retry until they are stopped.
        let mut run = driver.spawn(Step::Produce, bootstrap, topic, "key value\n");
        let began = std::time::Instant::now();
        wait_until("the producer to give up", || {
            catch_unwind(AssertUnwindSafe(|| run.new_lines())).is_err()
                || began.elapsed().as_secs() >= 10
        });
    };
    learn_and_enforce(name, |route| scenario::run(driver, &route), outside);
}

fn java(scenario: &str) {
    let run = |bootstrap: &str, name: &str| Java::new(bootstrap).run(scenario, name);
    let outside = |bootstrap: &str, name: &str| {
        assert!(catch_unwind(|| run(bootstrap, name)).is_err());
    };
    learn_and_enforce(scenario, |route| run(&route.bootstrap, &route.name), outside);
}

fn tool(name: &str, test: impl Fn(&Route)) {
    let outside = |bootstrap: &str, name: &str| {
        let route =
            Route { bootstrap: bootstrap.into(), brokers: vec![], name: name.into(), weir: None };
        assert!(catch_unwind(AssertUnwindSafe(|| test(&route))).is_err());
    };
    learn_and_enforce(name, |route| test(&route), outside);
}

macro_rules! each {
    ($($name:ident: $test:expr,)*) => {$(
        #[test]
        #[ignore = "takes minutes in all, and needs Go, Python, Node.js and kcat"]
        fn $name() {
            $test(&stringify!($name).replace('_', "-"));
        }
    )*};
}

each! {
    java_4_4: |name| client(name, Driver::Java(Release::LATEST)),
    java_3_9: |name| client(name, Driver::Java(Release::PREVIOUS)),
    kcat: |name| client(name, Driver::Kcat),
    confluent_kafka: |name| client(name, Driver::Python("confluent-kafka")),
    franz_go: |name| client(name, Driver::Go("franz-go")),
    sarama: |name| client(name, Driver::Go("sarama")),
    kafka_go: |name| client(name, Driver::Go("kafka-go")),
    kafkajs: |name| client(name, Driver::KafkaJs),
    kafka_python: |name| client(name, Driver::Python("kafka-python")),
    aiokafka: |name| client(name, Driver::Python("aiokafka")),
    classic_streams: java,
    streams_group: java,
    share_group: java,
    consumer_group: java,
    topic_tools: |name| tool(name, tools::work_with_a_topic),
    cluster_tools: |name| tool(name, |route| tools::inspect_the_cluster(&KAFKA, route)),
}
