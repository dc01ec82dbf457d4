//! A Java program that runs from Kafka's jars and cannot outlive this process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::Release;
use crate::process::Process;

/// Generous, because several JVMs start at once on a machine that may have two busy cores.
const PATIENCE: Duration = Duration::from_secs(180);

const QUICK_AND_SMALL: [&str; 4] =
    ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

const TIMESTAMPED_LOG: [&str; 2] = [
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
];

pub struct Jvm {
    process: Process,
    log: PathBuf,
}

impl Jvm {
    /// `args` are any JVM flags, then the main class and its arguments. All output goes to `log`.
    pub fn spawn(release: &Release, args: &[String], log: &Path) -> Self {
        let output = File::create(log).expect("create the JVM's log");
        let mut java = Command::new("java");
        java.args(QUICK_AND_SMALL).args(TIMESTAMPED_LOG);
        // Codecs unpack native libraries, which a killed JVM would leave behind.
        java.arg(format!("-Djava.io.tmpdir={}", log.parent().expect("a directory").display()));
        java.args(["-cp", &release.classpath()]).args(args);
        java.stdin(Stdio::null()).stdout(output.try_clone().expect("share the log")).stderr(output);
        let process = Process::spawn(&mut java).expect("start java, version 17 or later");
        Self { process, log: log.to_owned() }
    }

    /// For a short program whose output is read apart from its log.
    pub fn command(classpath: &str, main_class: &str) -> Command {
        let mut java = Command::new("java");
        java.args(QUICK_AND_SMALL).args(TIMESTAMPED_LOG).args(["-cp", classpath, main_class]);
        java
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("read the JVM's log")).into_owned()
    }

    /// Whether the program has finished. Panics if it failed.
    #[track_caller]
    pub fn has_succeeded(&mut self) -> bool {
        match self.process.exit_status() {
            Some(status) if !status.success() => self.fail(&format!("ended with {status}")),
            status => status.is_some(),
        }
    }

    #[track_caller]
    pub fn wait_for_success(&mut self) {
        self.wait("finish", Self::has_succeeded);
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) {
        self.wait("exit", |jvm| jvm.process.exit_status().is_some());
    }

    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) {
        self.wait(&format!("log {text:?}"), |jvm| {
            let has_ended = jvm.has_succeeded();
            jvm.log().contains(text) || has_ended && jvm.fail(&format!("never logged {text:?}"))
        });
    }

    #[track_caller]
    fn wait(&mut self, goal: &str, is_reached: impl Fn(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_reached(self) {
            if Instant::now() > deadline {
                self.fail(&format!("did not {goal} in {PATIENCE:?}"));
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn fail(&self, how: &str) -> ! {
        let log = self.log();
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(60)..].join("\n");
        panic!("the JVM {how}. The end of {}:\n{tail}", self.log.display())
    }
}
