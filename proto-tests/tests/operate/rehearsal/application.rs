//! One small application, in Java and on librdkafka, that says what befalls it.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use proto_tests::kafka::{Jvm, Listener, Release};
use proto_tests::wait::{PATIENCE, wait_until};
use proto_tests::weir::{self, Weir};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, Statistics, TopicPartitionList};

use crate::real::KAFKA;
use crate::stage::finish;

pub const RECORDS: usize = 6;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub enum Library {
    Java,
    Librdkafka,
}

/// The application's lines, each a word and what follows it.
#[derive(Debug, Default)]
pub struct Story(Mutex<Vec<String>>);

impl Story {
    pub fn lines(&self, word: &str) -> Vec<String> {
        let lines = self.0.lock().unwrap();
        lines.iter().filter_map(|line| Some(line.strip_prefix(word)?.trim().to_owned())).collect()
    }

    pub fn numbers(&self, word: &str) -> Vec<u64> {
        self.lines(word).iter().map(|number| number.parse().unwrap()).collect()
    }

    fn tell(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }
}

impl Library {
    pub fn produce(self, topic: &str, fault: &str, properties: &[(&str, &str)]) -> Story {
        let flags = ["--fault", fault];
        match self {
            Self::Java => java("rehearse-producer", topic, &flags, properties, ""),
            Self::Librdkafka => {
                let weir = start_weir(&flags);
                let story = produce(&config(&weir, properties), topic);
                assert!(weir.metric("weir_fault_hits_total", &[]) >= 1.0);
                story
            }
        }
    }

    /// Runs the shell command `midway` after the first record.
    pub fn consume(self, topic: &str, midway: &str, properties: &[(&str, &str)]) -> Story {
        let directory = weir::binary().parent().unwrap().display();
        let midway = format!("set -e; PATH={directory}:$PATH\n{midway}");
        match self {
            Self::Java => {
                java("rehearse-consumer", topic, &["--enable-faults"], properties, &midway)
            }
            Self::Librdkafka => {
                let weir = start_weir(&["--enable-faults"]);
                let mut shell = Command::new("sh");
                shell.args(["-c", &midway]).env("WEIR_ADMIN", weir.admin_addr().to_string());
                consume(&config(&weir, properties), topic, shell)
            }
        }
    }
}

pub fn start_weir(flags: &[&str]) -> Weir {
    Weir::upstream(KAFKA.bootstrap(Listener::DIRECT)).args(flags).start()
}

/// Under `weir exec`, which fails unless every fault has fired.
fn java(
    scenario: &str,
    topic: &str,
    flags: &[&str],
    properties: &[(&str, &str)],
    midway: &str,
) -> Story {
    let java =
        Jvm::command(&Release::get(Release::LATEST).with_scenarios().classpath(), "weir.Scenarios");
    let mut exec = Command::new(weir::binary());
    exec.args(["exec", "--upstream", &KAFKA.bootstrap(Listener::DIRECT).to_string()]).args(flags);
    exec.args(["--", "timeout", &(3 * PATIENCE.as_secs()).to_string(), "java"])
        .args(java.get_args());
    exec.args([scenario, topic, "bootstrap.servers={weir}"]).env("MIDWAY", midway);
    exec.args(properties.iter().map(|(key, value)| format!("{key}={value}")));
    let output = finish(&mut exec).expect_success();
    Story(Mutex::new(output.lines().map(str::to_owned).collect()))
}

pub fn config(weir: &Weir, properties: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", weir.addr().to_string()).set("statistics.interval.ms", "100");
    properties.iter().for_each(|&(key, value)| _ = config.set(key, value));
    config
}

#[derive(Default)]
struct Listening {
    story: Story,
    throttled: AtomicI64,
}

impl Listening {
    fn take_story(&self) -> Story {
        Story(Mutex::new(std::mem::take(&mut self.story.0.lock().unwrap())))
    }
}

impl ClientContext for Listening {
    fn stats(&self, statistics: Statistics) {
        for window in statistics.brokers.into_values().filter_map(|broker| broker.throttle) {
            self.throttled.fetch_max(window.max, Relaxed);
        }
    }

    fn error(&self, _: KafkaError, reason: &str) {
        eprintln!("librdkafka: {reason}");
    }
}

impl ProducerContext for Listening {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if let Err((error, _)) = result {
            self.story.tell(format!("failed {number} {error}"));
        }
    }
}

impl ConsumerContext for Listening {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Revoke(partitions) = rebalance
            && consumer.assignment_lost()
        {
            self.story.tell(format!("lost {}", partitions.count()));
        }
    }
}

fn produce(config: &ClientConfig, topic: &str) -> Story {
    let mut last = Instant::now();
    let producer: BaseProducer<_> = config.create_with_context(Listening::default()).unwrap();
    let listening = producer.context();
    for number in 0..RECORDS {
        let value = number.to_string();
        let record =
            BaseRecord::<(), _, _>::with_opaque_to(topic, number).partition(0).payload(&value);
        producer.send(record).map_err(|(error, _)| error).unwrap();
        producer.flush(PATIENCE).unwrap();
        let took = std::mem::replace(&mut last, Instant::now()).elapsed();
        listening.story.tell(format!("took {}", took.as_millis()));
        sleep(PAUSE);
    }
    producer.poll(Duration::from_millis(300));
    listening.story.tell(format!("throttled {}", listening.throttled.load(Relaxed)));
    listening.take_story()
}

/// Commits once it has processed the last record.
fn consume(config: &ClientConfig, topic: &str, midway: Command) -> Story {
    let mut config = config.clone();
    config
        .set("group.id", topic)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false");
    let member: BaseConsumer<_> = config.create_with_context(Listening::default()).unwrap();
    member.subscribe(&[topic]).unwrap();
    let (story, mut midway) = (&member.context().story, Some(midway));
    let mut end = TopicPartitionList::new();
    end.add_partition_offset(topic, 0, Offset::Offset(RECORDS as i64)).unwrap();
    wait_until("a commit of every record", || {
        let Some(Ok(record)) = member.poll(Duration::from_millis(100)) else { return false };
        story.tell(format!("processed {}", record.payload_view::<str>().unwrap().unwrap()));
        if let Some(mut shell) = midway.take() {
            finish(&mut shell).expect_success();
        }
        record.offset() + 1 == RECORDS as i64 && member.commit(&end, CommitMode::Sync).is_ok()
    });
    member.context().take_story()
}
