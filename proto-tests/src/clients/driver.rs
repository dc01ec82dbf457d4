//! Clients in other languages, each wrapped in a program that does one [`Step`] and exits.
//!
//! The programs check nothing, so that one scenario, written once, judges them all.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::kafka::{Jvm, Release};
use crate::process::Process;

const HOME: &str = env!("CARGO_MANIFEST_DIR");
/// Generous, because a step may start a JVM on a busy machine.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Creates the topic, with six partitions of three replicas.
    Create,
    /// Prints each broker's `HOST:PORT`.
    Brokers,
    /// Sends each input line, `KEY VALUE`, to the key's partition, and waits for the results.
    Produce,
    /// The same in a transaction, which it commits.
    Commit,
    /// The same in a transaction, which it aborts.
    Abort,
    /// Joins the group named as the topic. Prints `PARTITION KEY VALUE` for each committed record
    /// and commits its offset, until killed.
    Consume,
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    /// A library that `go/driver` names.
    Go(&'static str),
    /// A library that `python/driver.py` names.
    Python(&'static str),
    KafkaJs,
    Kcat,
    /// Apache Kafka's own client, of this release.
    Java(&'static str),
}

impl Driver {
    pub fn can(self, step: Step) -> bool {
        !matches!(
            (self, step),
            (Self::Go("kafka-go"), Step::Commit | Step::Abort)
                | (Self::Kcat, Step::Create | Step::Brokers | Step::Abort | Step::Delete)
        )
    }

    /// Installs or builds the program if this process has yet to.
    pub fn spawn(self, step: Step, bootstrap: &str, topic: &str, input: &str) -> Run {
        let job = [&format!("{step:?}").to_lowercase(), bootstrap, topic];
        let mut command = match self {
            Self::Go(library) => command(&GO, &[library]),
            Self::Python(library) => {
                command(&PYTHON, &[&format!("{HOME}/python/driver.py"), library])
            }
            Self::KafkaJs => command("node", &[&KAFKAJS]),
            Self::Kcat => return Run::spawn(&mut kcat(step, bootstrap, topic), input),
            Self::Java(version) => {
                // Compiled against the latest release, which the other Java programs need.
                let classes = Release::get(Release::LATEST).with_scenarios().classes();
                let libs = Release::get(version).libs();
                Jvm::command(&format!("{classes}:{libs}"), "weir.Driver")
            }
        };
        Run::spawn(command.args(job), input)
    }
}

static GO: LazyLock<String> = LazyLock::new(|| {
    let program = format!("{HOME}/.cache/go-driver");
    install("go", &["build", "-C", &format!("{HOME}/go"), "-o", &program, "./driver"]);
    program
});

static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let home = format!("{HOME}/.cache/python-requirements-driver");
    let python = format!("{home}/bin/python");
    if !PathBuf::from(&python).exists() {
        install("python3", &["-m", "venv", &home]);
    }
    let pins = format!("{HOME}/python/requirements-driver.txt");
    install(&python, &["-m", "pip", "install", "--disable-pip-version-check", "-r", &pins]);
    python
});

static KAFKAJS: LazyLock<String> = LazyLock::new(|| {
    install("npm", &["ci", "--omit=dev", "--no-audit", "--prefix", &format!("{HOME}/node")]);
    format!("{HOME}/node/driver.js")
});

fn kcat(step: Step, bootstrap: &str, topic: &str) -> Command {
    let mut kcat = command("kcat", &["-b", bootstrap]);
    if step == Step::Consume {
        let settings = ["auto.offset.reset=earliest", "heartbeat.interval.ms=200"];
        kcat.args(settings.map(|setting| format!("-X{setting}")));
        kcat.args(["-u", "-f", "%p %k %s\n", "-G", topic, topic]);
    } else {
        kcat.args(["-P", "-t", topic, "-K", " ", "-Xenable.idempotence=true"]);
        kcat.args((step == Step::Commit).then(|| format!("-Xtransactional.id={topic}")));
    }
    kcat
}

fn command(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args);
    command
}

fn install(program: &str, args: &[&str]) {
    let output = command(program, args).output();
    let output = output.unwrap_or_else(|why| panic!("cannot run {program}: {why}"));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program} {args:?} failed:\n{complaints}");
}

/// A running program. If the test fails, the end of its standard error is printed.
pub struct Run {
    process: Process,
    description: String,
    output: BufReader<File>,
    unfinished_line: String,
    errors: NamedTempFile,
}

impl Run {
    pub fn spawn(command: &mut Command, input: &str) -> Self {
        let [mut stdin, stdout, errors] = [(); 3].map(|()| NamedTempFile::new().unwrap());
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("write the input");
        let output = BufReader::new(stdout.reopen().unwrap());
        command.stdin(stdin.into_file()).stdout(stdout.into_file());
        let description = format!("{command:?}");
        let process = Process::spawn(command.stderr(errors.reopen().unwrap()))
            .unwrap_or_else(|why| panic!("cannot run {description}: {why}"));
        Self { process, description, output, unfinished_line: String::new(), errors }
    }

    /// The whole lines printed since the last call. Panics if the program has failed.
    #[track_caller]
    pub fn new_lines(&mut self) -> Vec<String> {
        let status = self.process.exit_status();
        assert!(status.is_none_or(|it| it.success()), "{} failed", self.description);
        let mut lines = vec![];
        while self.output.read_line(&mut self.unfinished_line).expect("read the output") > 0 {
            if let Some(line) = self.unfinished_line.strip_suffix('\n') {
                lines.push(line.to_owned());
                self.unfinished_line.clear();
            }
        }
        lines
    }

    /// Waits for the program to succeed, and returns its remaining lines.
    #[track_caller]
    pub fn finish(mut self) -> Vec<String> {
        let deadline = Instant::now() + PATIENCE;
        while self.process.exit_status().is_none() {
            assert!(Instant::now() < deadline, "{} took over {PATIENCE:?}", self.description);
            thread::sleep(Duration::from_millis(20));
        }
        self.new_lines()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            let errors = fs::read(self.errors.path()).unwrap_or_default();
            let end = String::from_utf8_lossy(&errors[errors.len().saturating_sub(4000)..]);
            eprintln!("--- {} ---\n{end}", self.description);
        }
    }
}
