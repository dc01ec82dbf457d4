//! One application in six clients. It reads four partitions, of which only the first has records,
//! and sleeps after each poll.

use std::io::Read;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use proto_tests::kafka::Release;
use proto_tests::process::Process;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub const PARTITIONS: i32 = 4;
const HOME: &str = env!("CARGO_MANIFEST_DIR");

pub struct Reader {
    pub name: &'static str,
    words: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub bootstrap: SocketAddr,
    pub client_id: &'a str,
    pub topic: &'a str,
    pub records: usize,
    pub work_millis: u64,
    /// Pauses the partition after its first records.
    pub pauses: bool,
    pub records_a_poll: usize,
    pub partition_bytes: usize,
    pub max_wait_millis: u64,
}

impl Reader {
    pub fn all() -> Result<Vec<Self>> {
        let java = |name, version| {
            let classpath = Release::get(version).classpath();
            // Run from source, since the other scenarios do not compile against every release.
            let source = format!("{HOME}/java/src/weir/Reader.java");
            let quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error";
            Self::new(name, &["java", "-XX:TieredStopAtLevel=1", quiet, "-cp", &classpath, &source])
        };
        Ok(vec![
            Self::python("kafka-python")?,
            java("Java 3.9", Release::PREVIOUS),
            Self::python("aiokafka")?,
            Self::sarama()?,
            Self::new("librdkafka", &[&env::current_exe()?.to_string_lossy(), "--read"]),
            java("Java 4.4", Release::LATEST),
        ])
    }

    pub fn sarama() -> Result<Self> {
        let program = format!("{HOME}/.cache/sarama-reader");
        run(Command::new("go").args(["build", "-C", &format!("{HOME}/go"), "-o", &program]))?;
        Ok(Self::new("sarama", &[&program]))
    }

    pub fn python(library: &'static str) -> Result<Self> {
        Self::python_with("requirements-crc32c", library)
    }

    /// It then checks each batch in Python, which takes far longer than the application's work.
    pub fn kafka_python_without_crc32c() -> Result<Self> {
        let reader = Self::python_with("requirements", "kafka-python")?;
        Ok(Self { name: "kafka-python without crc32c", ..reader })
    }

    fn python_with(requirements: &str, library: &'static str) -> Result<Self> {
        let home = format!("{HOME}/.cache/python-{requirements}");
        let python = format!("{home}/bin/python");
        let pins = format!("{HOME}/python/{requirements}.txt");
        if !std::fs::exists(&python)? {
            run(Command::new("python3").args(["-m", "venv", &home]))?;
        }
        let install = ["-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", &pins];
        run(Command::new(&python).args(install))?;
        Ok(Self::new(library, &[&python, &format!("{HOME}/python/reader.py"), library]))
    }

    fn new(name: &'static str, words: &[&str]) -> Self {
        Self { name, words: words.iter().map(ToString::to_string).collect() }
    }

    pub fn spawn(&self, job: &Job<'_>) -> Result<Process> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args([&job.bootstrap.to_string(), job.client_id, job.topic]);
        command.args([
            job.records.to_string(),
            job.work_millis.to_string(),
            job.pauses.to_string(),
            job.records_a_poll.to_string(),
            job.partition_bytes.to_string(),
            job.max_wait_millis.to_string(),
        ]);
        Ok(Process::spawn(command.stdout(Stdio::piped()))?)
    }

    /// From its first record to its last.
    pub fn seconds(&self, job: &Job<'_>) -> Result<f64> {
        let (mut process, mut output) = (self.spawn(job)?, String::new());
        process.take_stdout().context("its output is piped")?.read_to_string(&mut output)?;
        let seconds = output.trim().strip_prefix("seconds ");
        Ok(seconds.with_context(|| format!("{} did not finish", self.name))?.parse()?)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Reads `partitions` of `topic` from their start, outside any group.
pub fn librdkafka(config: &mut ClientConfig, topic: &str, partitions: i32) -> Result<BaseConsumer> {
    config.set("group.id", "unused").set("enable.auto.commit", "false");
    let (consumer, mut list) = (config.create::<BaseConsumer>()?, TopicPartitionList::new());
    list.add_partition_range(topic, 0, partitions - 1);
    list.set_all_offsets(Offset::Offset(0))?;
    consumer.assign(&list)?;
    Ok(consumer)
}

/// Takes the words that [`Reader::spawn`] gives.
pub fn read_with_librdkafka(words: &[String]) -> Result<()> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &words[0]).set("client.id", &words[1]);
    config.set("max.partition.fetch.bytes", &words[7]).set("fetch.wait.max.ms", &words[8]);
    let records_a_poll: i64 = words[6].parse()?;
    let consumer = librdkafka(&mut config, &words[2], PARTITIONS)?;
    let (work, mut started) = (Duration::from_millis(words[4].parse()?), Instant::now());
    for (read, record) in (0..words[3].parse()?).zip(consumer.iter()) {
        ensure!(record?.offset() == read, "the records after offset {read} are out of order");
        if read == 0 {
            started = Instant::now();
            if words[5].parse()? {
                let mut busy = TopicPartitionList::new();
                busy.add_partition(&words[2], 0);
                consumer.pause(&busy)?;
            }
        }
        if (read + 1) % records_a_poll == 0 {
            thread::sleep(work);
        }
    }
    println!("seconds {}", started.elapsed().as_secs_f64());
    std::process::exit(0)
}
