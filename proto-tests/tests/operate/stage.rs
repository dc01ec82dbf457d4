//! A scripted cluster with weir in front, and named clients of it.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol;
use proto_tests::process::Signal;
use proto_tests::scripted::{Broker, Client, api_versions, stage};
use proto_tests::wait::{wait_for, wait_until};
use proto_tests::weir::{self, Weir};
use proto_tests::wire::samples::{self, FETCH_VERSION, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};
use serde_json::Value;
use tempfile::TempDir;

/// The common stage, whose clients here go by their client ids.
pub struct Stage(pub stage::Stage);

impl Deref for Stage {
    type Target = stage::Stage;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Stage {
    /// Brokers 1 and 2.
    #[track_caller]
    pub fn new(flags: &str) -> Self {
        Self(stage::Stage::with_brokers([1, 2], flags))
    }

    #[track_caller]
    pub fn link(&self, client_id: &str) -> Link {
        self.link_to(1, client_id)
    }

    #[track_caller]
    pub fn link_to(&self, node_id: i32, client_id: &str) -> Link {
        let (client, hello) = self.dial(node_id, client_id);
        self.answer_hello(client, &hello)
    }

    /// Connects and sends ApiVersions.
    pub fn dial(&self, node_id: i32, client_id: &str) -> (Client, Request) {
        let client = Client::connect(self.weir.broker_addr(node_id));
        let hello = ApiVersionsRequest::default()
            .with_client_software_name(text("scripted"))
            .with_client_software_version(text("1.0"));
        let hello = Request::new(3, 0, client_id, &hello);
        client.write(&hello.frame);
        (client, hello)
    }

    #[track_caller]
    pub fn answer_hello(&self, client: Client, hello: &Request) -> Link {
        let broker = self.cluster.accept();
        broker.expect(hello);
        broker.answer(hello, &api_versions());
        let offered = client.receive(hello);
        Link { client, broker, offered, client_id: hello.client_id.clone(), last_id: 0 }
    }

    #[track_caller]
    pub fn expect_paused(&self, client_id: &str, reason: &str) {
        let labels = [("client_id", client_id), ("reason", reason)];
        wait_until(&format!("{client_id} to be paused for {reason}"), || {
            self.weir.metric("weir_client_paused_connections", &labels) > 0.0
        });
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        let (code, body) = self.weir.get("/status");
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The plain table of `weir top`.
    #[track_caller]
    pub fn top(&self, flags: &str) -> String {
        let admin = self.weir.admin_addr();
        run(&format!("top {admin} --interval 500ms {flags}"), &[]).expect_success()
    }

    /// The first table that has a line with all of `words`.
    #[track_caller]
    pub fn top_showing(&self, words: &[&str]) -> String {
        wait_for(&format!("weir top to show {words:?}"), || {
            let table = self.top("");
            eprintln!("{table}");
            has_line(&table, words).then_some(table)
        })
    }
}

pub fn has_line(text: &str, words: &[&str]) -> bool {
    text.lines().any(|line| words.iter().all(|word| line.contains(word)))
}

/// Both ends of one client's connection.
pub struct Link {
    pub client: Client,
    pub broker: Broker,
    pub offered: ApiVersionsResponse,
    client_id: String,
    last_id: i32,
}

impl Link {
    pub fn compose(&mut self, version: i16, body: &impl protocol::Request) -> Request {
        self.last_id += 1;
        Request::new(version, self.last_id, &self.client_id, body)
    }

    #[track_caller]
    pub fn send(&mut self, version: i16, body: &impl protocol::Request) -> Request {
        let request = self.compose(version, body);
        self.client.write_in_background(request.frame.clone());
        request
    }

    pub fn produce(&mut self, bytes: usize) -> Request {
        self.send(PRODUCE_VERSION, &samples::produce(bytes))
    }

    /// Sends `count` Produce requests back to back.
    pub fn pipeline(&mut self, count: usize, bytes: usize) -> Vec<Request> {
        let produce = samples::produce(bytes);
        let requests: Vec<_> =
            (0..count).map(|_| self.compose(PRODUCE_VERSION, &produce)).collect();
        let frames: Vec<&[u8]> = requests.iter().map(|request| &request.frame[..]).collect();
        self.client.write_in_background(frames.concat());
        requests
    }

    #[track_caller]
    pub fn acknowledge(&self, produce: &Request) {
        self.broker.acknowledge(produce);
        self.client.expect_acknowledgement(produce);
    }

    #[track_caller]
    pub fn round_trip(&mut self, bytes: usize) {
        let produce = self.produce(bytes);
        self.broker.expect(&produce);
        self.acknowledge(&produce);
    }

    /// Fetches more than the sockets can hold, and leaves it unread.
    pub fn stop_reading(&mut self) {
        let fetch = self.send(FETCH_VERSION, &samples::fetch(1));
        self.broker.receive();
        self.broker.write_in_background(fetch.reply(&samples::fetch_reply(1, 16 * MIB)));
    }
}

/// Does something again and again, until dropped.
pub struct Repeating(Arc<AtomicBool>, Option<JoinHandle<()>>);

impl Repeating {
    pub fn start(mut step: impl FnMut() + Send + 'static) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_over);
        let thread = thread::spawn(move || {
            while !flag.load(Relaxed) {
                step();
            }
        });
        Self(is_over, Some(thread))
    }
}

impl Drop for Repeating {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        let outcome = self.1.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking(), "the background traffic failed");
    }
}

/// A config file laid out as Kubernetes mounts a ConfigMap.
pub struct ConfigMap {
    directory: TempDir,
    versions: usize,
}

impl ConfigMap {
    pub fn new(contents: &str) -> Self {
        let mut map = Self { directory: TempDir::new().unwrap(), versions: 0 };
        map.swap(contents);
        std::os::unix::fs::symlink("..data/weir.toml", map.path()).unwrap();
        map
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("weir.toml")
    }

    pub fn flag(&self) -> String {
        format!("--config {}", self.path().display())
    }

    pub fn swap(&mut self, contents: &str) {
        self.versions += 1;
        let (root, version) = (self.directory.path(), format!("..{}", self.versions));
        std::fs::create_dir(root.join(&version)).unwrap();
        std::fs::write(root.join(&version).join("weir.toml"), contents).unwrap();
        std::os::unix::fs::symlink(version, root.join("..next")).unwrap();
        std::fs::rename(root.join("..next"), root.join("..data")).unwrap();
    }

    /// Swaps the file, sends SIGHUP, and waits until weir has taken it up.
    #[track_caller]
    pub fn apply(&mut self, weir: &Weir, contents: &str) {
        let applied = || weir.metric("weir_config_reloads_total", &[("outcome", "applied")]);
        let before = applied();
        self.swap(contents);
        weir.process().signal(Signal::HUP);
        wait_until("the reload", || applied() > before);
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs a weir command to its end, with only these variables.
pub fn run(words: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = Command::new(weir::binary());
    finish(command.args(words.split_whitespace()).env_clear().envs(variables.iter().copied()))
}

#[track_caller]
pub fn finish(command: &mut Command) -> Outcome {
    let output = command.stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
