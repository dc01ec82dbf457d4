//! Runs the real `weir` binary on ports of its own.
//!
//! ```text
//! let weir = Weir::upstream("127.0.0.1:9092").flags("--in-flight-requests-high 2").start();
//! let client = TcpStream::connect(weir.addr());
//! weir.wait_for_metric("weir_connections_open", &[], 1.0);
//! ```

mod admin;
mod binary;
mod log;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

pub use self::admin::{Metrics, get};
pub use self::binary::{binary, use_lean_binary};
pub use self::log::Log;
use crate::ports::{Ports, loopback};
use crate::process::Process;
use crate::wait::{wait_for, wait_until};

/// How to start weir. It is given `--listen` and `--broker-ports` unless the caller names them.
pub struct Launch {
    ports: Ports,
    broker_ports: u16,
    args: Vec<String>,
    env: Vec<(OsString, OsString)>,
    wrapper: Vec<String>,
    binary: Option<PathBuf>,
    omitted: Vec<&'static str>,
}

impl Default for Launch {
    fn default() -> Self {
        Self::on(Ports::claim())
    }
}

impl Launch {
    pub fn on(ports: Ports) -> Self {
        Self {
            ports,
            broker_ports: 10,
            args: vec![],
            env: vec![],
            wrapper: vec![],
            binary: None,
            omitted: vec![],
        }
    }

    /// Adds flags, split at white space.
    pub fn flags(self, flags: impl AsRef<str>) -> Self {
        self.args(flags.as_ref().split_whitespace())
    }

    pub fn args(mut self, args: impl IntoIterator<Item: ToString>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Starts weir through a program that executes its arguments, such as `taskset -c 1`.
    pub fn through(mut self, wrapper: impl IntoIterator<Item: ToString>) -> Self {
        self.wrapper.extend(wrapper.into_iter().map(|arg| arg.to_string()));
        self
    }

    /// Runs this executable in place of [`binary()`].
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Leaves `--listen` or `--broker-ports` to weir.
    pub fn without(mut self, flag: &'static str) -> Self {
        self.omitted.push(flag);
        self
    }

    /// Sets the size of the broker port range: 10 unless told, and at most 18.
    pub fn broker_port_count(mut self, count: u16) -> Self {
        self.broker_ports = count;
        self
    }

    pub fn admin_addr(&self) -> SocketAddr {
        self.ports.addr(0)
    }

    pub fn addr(&self) -> SocketAddr {
        self.ports.addr(1)
    }

    pub fn broker_ports(&self) -> RangeInclusive<u16> {
        self.ports.port(2)..=self.ports.port(1 + self.broker_ports)
    }

    /// Starts weir and waits until it has reached a broker.
    #[track_caller]
    pub fn start(self) -> Weir {
        let mut weir = self.spawn();
        weir.wait_until_serving("/readyz");
        weir
    }

    /// Starts weir and waits until it listens, whatever the state of the brokers.
    #[track_caller]
    pub fn start_unready(self) -> Weir {
        let mut weir = self.spawn();
        weir.wait_until_serving("/livez");
        weir
    }

    /// Starts weir and waits for nothing.
    pub fn spawn(self) -> Weir {
        let (process, log) = self.execute();
        Weir { process, log, launch: self }
    }

    fn execute(&self) -> (Process, Log) {
        let binary = self.binary.as_deref().unwrap_or_else(|| binary());
        let mut words = self.wrapper.iter().map(OsString::from).chain([binary.into()]);
        let mut command = Command::new(words.next().expect("the binary is among the words"));
        command.args(words).arg("run").args(&self.args);

        let (from, to) = self.broker_ports().into_inner();
        let own_ports =
            [("--listen", self.addr().to_string()), ("--broker-ports", format!("{from}-{to}"))];
        for (flag, value) in own_ports {
            let is_named = self.args.iter().any(|arg| arg.split('=').next() == Some(flag));
            if !is_named && !self.omitted.contains(&flag) {
                command.args([flag, &value]);
            }
        }
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WEIR_")) {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned()).stdin(Stdio::null()).stderr(Stdio::piped());

        let mut process = Process::spawn(&mut command).expect("start weir");
        let log = Log::follow(process.take_stderr().expect("stderr is piped"));
        (process, log)
    }
}

/// A running weir. Dropping it kills it, and shows its log if the test is failing.
pub struct Weir {
    process: Process,
    log: Log,
    launch: Launch,
}

impl Weir {
    pub fn upstream(seeds: impl ToString) -> Launch {
        Launch::default().args(["--upstream".to_owned(), seeds.to_string()])
    }

    /// The bootstrap address.
    pub fn addr(&self) -> SocketAddr {
        self.launch.addr()
    }

    pub fn admin_addr(&self) -> SocketAddr {
        self.launch.admin_addr()
    }

    pub fn broker_ports(&self) -> RangeInclusive<u16> {
        self.launch.broker_ports()
    }

    /// Where the documented rule puts a broker that collides with no other.
    pub fn broker_addr(&self, node_id: i32) -> SocketAddr {
        let offset = node_id.rem_euclid(self.launch.broker_ports.into()) as u16;
        loopback(self.broker_ports().start() + offset)
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The status code and body of a GET on the admin port.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        admin::get(self.admin_addr(), path).expect("the admin port answers")
    }

    #[track_caller]
    pub fn is_ready(&self) -> bool {
        self.get("/readyz").0 == 200
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics(self.get("/metrics").1)
    }

    #[track_caller]
    pub fn status(&self) -> serde_json::Value {
        serde_json::from_str(&self.get("/status").1).expect("the status is JSON")
    }

    /// The doctor's findings, those that have ended included.
    #[track_caller]
    pub fn findings(&self) -> Vec<serde_json::Value> {
        self.status()["findings"].as_array().expect("a list of findings").clone()
    }

    /// Checks which rules the doctor has ever found broken.
    #[track_caller]
    pub fn expect_findings(&self, rules: &[&str]) {
        let findings = self.findings();
        let mut found: Vec<_> = findings.iter().map(|finding| &finding["rule"]).collect();
        found.dedup();
        assert!(found.into_iter().eq(rules), "{rules:?} were expected, not {findings:#?}");
    }

    /// See [`Metrics::sum`].
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.metrics().sum(name, labels)
    }

    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        wait_until(&format!("{name}{labels:?} to be {value}"), || {
            self.metric(name, labels) == value
        });
    }

    /// Waits for weir to exit and for the last of its log.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let status = wait_for("weir to exit", || self.process.exit_status());
        wait_until("the end of weir's log", || self.log.has_ended());
        status
    }

    /// Kills weir, starts it on the same ports with a fresh log, and waits until it listens.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        (self.process, self.log) = self.launch.execute();
        self.wait_until_serving("/livez");
    }

    #[track_caller]
    fn wait_until_serving(&mut self, path: &str) {
        wait_until(&format!("weir's {path}"), || {
            if self.process.exit_status().is_some() {
                panic!("weir stopped: {}", self.wait_for_exit());
            }
            matches!(admin::get(self.admin_addr(), path), Ok((200, _)))
        });
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- weir's log ---\n{}", self.log.text());
            if let Ok((_, metrics)) = admin::get(self.admin_addr(), "/metrics") {
                let moved = metrics.lines().filter(|line| {
                    let is_zero = line.ends_with(" 0") || line.ends_with(" 0.0");
                    !line.starts_with('#') && !line.contains("_bucket{") && !is_zero
                });
                eprintln!("--- weir's metrics ---\n{}", moved.collect::<Vec<_>>().join("\n"));
            }
        } else {
            let panics = self.log.lines_with(&["panicked at"]);
            assert!(panics.is_empty(), "weir panicked:\n{}", self.log.text());
        }
    }
}
