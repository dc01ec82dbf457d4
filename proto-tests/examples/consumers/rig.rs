//! One Kafka node, with a plain listener and a tapped one.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{CreateTopicsRequest, FetchRequest, FetchResponse};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::report::{self, Series};
use proto_tests::scripted::Client;
use proto_tests::wait::PATIENCE;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::MIB;
use proto_tests::wire::text;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::tap::Tap;

pub const NODE: i32 = 1;
/// The last that names topics.
pub const FETCH_VERSION: i16 = 12;

const TAPPED: &str = "TAPPED";
/// The tap listens here, on the port that the broker has on 127.0.0.1.
const TAP_HOST: &str = "127.0.0.2";
/// Kafka creates at most 10,000 records of metadata at once.
const MOST_PARTITIONS_A_TOPIC: i32 = 5000;
const LONGEST_CREATION: Duration = Duration::from_secs(600);

pub struct Rig {
    pub tap: Tap,
    kafka: Cluster,
    producer: BaseProducer,
    rounds: u32,
}

impl Rig {
    pub fn start(rounds: u32) -> Result<Self> {
        let kafka = Cluster::start(Spec {
            node_ids: vec![NODE],
            listeners: vec![Listener::new(TAPPED, "PLAINTEXT").advertised_as(TAP_HOST)],
            properties: vec!["log.index.size.max.bytes=16384".to_owned()],
            jvm_flags: vec!["-Xmx2g".to_owned(), "-XX:TieredStopAtLevel=4".to_owned()],
            ..Spec::default()
        });
        let broker = kafka.nodes()[0].addr(TAPPED);
        let tap = Tap::open(SocketAddr::new(TAP_HOST.parse()?, broker.port()), broker)?;
        let producer = ClientConfig::new()
            .set("bootstrap.servers", kafka.bootstrap(Listener::DIRECT))
            .set("batch.size", "16384")
            .set("linger.ms", "1")
            .set("enable.idempotence", "true")
            .create()?;
        Ok(Self { tap, kafka, producer, rounds })
    }

    pub fn addr(&self) -> SocketAddr {
        self.kafka.nodes()[0].addr(Listener::DIRECT)
    }

    pub fn broker_cpu(&self) -> Duration {
        self.kafka.nodes()[0].jvm().process().cpu_time()
    }

    /// Returns once the broker serves every partition.
    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<()> {
        ensure!(partitions <= MOST_PARTITIONS_A_TOPIC);
        let mut client = Client::connect(self.addr());
        let topic = CreatableTopic::default()
            .with_name(text(name).into())
            .with_num_partitions(partitions)
            .with_replication_factor(1);
        client.send(7, &CreateTopicsRequest::default().with_topics(vec![topic]));
        client.read_frame();

        let (started, all) = (Instant::now(), fetch([(name, 0..partitions)], 0));
        loop {
            let request = client.send(FETCH_VERSION, &all);
            let reply: FetchResponse = client.receive(&request);
            if reply.responses[0].partitions.iter().all(|data| data.error_code == 0) {
                return Ok(());
            }
            ensure!(started.elapsed() < LONGEST_CREATION, "Kafka did not create {name}");
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    /// Writes a record of `bytes` to each of `partitions`, and waits for the broker.
    pub fn write(
        &self,
        topic: &str,
        partitions: impl IntoIterator<Item = i32>,
        bytes: usize,
    ) -> Result<()> {
        let value = vec![7; bytes];
        for partition in partitions {
            let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&value[..]);
            self.producer.send(record).map_err(|(error, _)| error)?;
        }
        let started = Instant::now();
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(1));
            ensure!(started.elapsed() < PATIENCE, "Kafka did not take the records");
        }
        Ok(())
    }

    /// Runs each case once a round, in a shuffled order. Returns each case's figures.
    pub fn rounds<T, const N: usize>(
        &self,
        cases: &[T],
        run: impl FnMut(&T) -> Result<[f64; N]>,
    ) -> Result<Vec<[Series; N]>> {
        let results = report::rounds(self.rounds, cases, run)?;
        let by_figure = |rounds: &Vec<[f64; N]>| {
            std::array::from_fn(|figure| Series(rounds.iter().map(|round| round[figure]).collect()))
        };
        Ok(results.iter().map(by_figure).collect())
    }
}

pub fn weir(upstream: SocketAddr, flags: &str) -> Weir {
    Weir::upstream(upstream).flags(flags).start()
}

/// A sessionless fetch that does not wait.
pub fn fetch<'a>(
    topics: impl IntoIterator<Item = (&'a str, std::ops::Range<i32>)>,
    offset: i64,
) -> FetchRequest {
    let partition = |index| {
        let partition = FetchPartition::default().with_partition(index).with_fetch_offset(offset);
        partition.with_partition_max_bytes(MIB as i32)
    };
    let topics = topics.into_iter().map(|(name, indexes)| {
        let partitions = indexes.map(partition).collect();
        FetchTopic::default().with_topic(text(name).into()).with_partitions(partitions)
    });
    FetchRequest::default().with_topics(topics.collect())
}
