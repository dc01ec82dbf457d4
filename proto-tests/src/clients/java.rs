//! Runs the scenarios in `java/src` with Apache Kafka's own client.

use std::fmt::Display;

use tempfile::TempDir;

use crate::kafka::{Jvm, Release};

pub struct Java {
    release: Release,
    properties: Vec<String>,
    jvm_flags: Vec<String>,
    logs: TempDir,
}

impl Java {
    pub fn new(bootstrap: impl Display) -> Self {
        Self::of_release(Release::LATEST, bootstrap)
    }

    pub fn of_release(version: &str, bootstrap: impl Display) -> Self {
        let release = Release::get(version).with_scenarios();
        let logs = TempDir::new().expect("create a directory for logs");
        Self { release, properties: vec![], jvm_flags: vec![], logs }
            .set("bootstrap.servers", bootstrap)
    }

    /// Sets a property of every producer, consumer and admin client.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.properties.push(format!("{key}={value}"));
        self
    }

    pub fn jvm_flag(mut self, flag: impl Display) -> Self {
        self.jvm_flags.push(flag.to_string());
        self
    }

    /// Runs a scenario that `Scenarios.java` names. Its topics and groups start with `topic`.
    #[track_caller]
    pub fn run(&self, scenario: &str, topic: &str) {
        self.spawn(scenario, topic).wait_for_success();
    }

    pub fn spawn(&self, scenario: &str, topic: &str) -> Jvm {
        let quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";
        let args = [quiet, "weir.Scenarios", scenario, topic].map(String::from);
        let log = self.logs.path().join(format!("{scenario}-{topic}.log"));
        Jvm::spawn(&self.release, &[&self.jvm_flags, &args[..], &self.properties].concat(), &log)
    }
}
