//! One Kafka process, and the faults that a test can give it.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::doorman::Doorman;
use super::workspace::{Workspace, recreate};
use super::{Cluster, Jvm, Listener, Release, Spec, Visits};
use crate::ports::Ports;
use crate::process::Signal;

pub struct Node {
    id: i32,
    release: Release,
    jvm_flags: Vec<String>,
    home: PathBuf,
    jvm: Option<Jvm>,
    starts: u32,
    endpoints: Vec<Endpoint>,
    ports: Ports,
}

/// A listener on one node.
struct Endpoint {
    listener: Listener,
    bound: SocketAddr,
    doorman: Option<Doorman>,
}

impl Endpoint {
    fn advertised(&self) -> SocketAddr {
        self.doorman.as_ref().map_or(self.bound, Doorman::addr)
    }
}

impl Node {
    pub(super) fn new(id: i32, spec: &Spec, release: &Release, workspace: &Workspace) -> Self {
        // The controller has the first port, and each listener two of the rest.
        let ports = Ports::claim();
        let listeners = [&[Listener::new(Listener::DIRECT, "PLAINTEXT")], &spec.listeners[..]];
        let endpoints = listeners.concat().into_iter().zip((1..).step_by(2));
        let endpoints = endpoints.map(|(listener, index)| {
            let bound = (listener.ip, ports.port(index)).into();
            let doorman = listener.is_watched.then(|| Doorman::open(ports.addr(index + 1), bound));
            Endpoint { listener, bound, doorman }
        });
        Self {
            id,
            release: release.clone(),
            jvm_flags: spec.jvm_flags.clone(),
            home: workspace.path().join(format!("node-{id}")),
            jvm: None,
            starts: 0,
            endpoints: endpoints.collect(),
            ports,
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    /// The address that this node advertises for a listener.
    pub fn addr(&self, listener: &str) -> SocketAddr {
        self.endpoint(listener).advertised()
    }

    /// Starts a node that is down, on its old ports and data, and waits until it serves.
    pub fn start(&mut self) {
        assert!(self.jvm.is_none(), "node {} is already running", self.id);
        self.starts += 1;
        let args = [&self.jvm_flags[..], &["kafka.Kafka".to_owned(), self.config_path()]].concat();
        let log = self.home.join(format!("kafka-{}.log", self.starts));
        self.jvm
            .insert(Jvm::spawn(&self.release, &args, &log))
            .wait_for_line("Kafka Server started");
    }

    /// A controlled shutdown, which hands over the node's partitions first.
    pub fn stop(&mut self) {
        self.jvm().process().signal(Signal::TERM);
        self.jvm.take().expect("it was running").wait_for_exit();
    }

    /// A crash.
    pub fn kill(&mut self) {
        self.jvm = None;
    }

    /// The node's sockets stay open, but it reads and answers nothing.
    pub fn freeze(&self) {
        self.jvm().process().signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.jvm().process().signal(Signal::CONT);
    }

    pub fn jvm(&self) -> &Jvm {
        self.jvm.as_ref().unwrap_or_else(|| panic!("node {} is down", self.id))
    }

    pub(super) fn visits(&self, listener: &str) -> Visits {
        self.endpoint(listener).doorman.as_ref().expect("the listener is watched").visits()
    }

    /// This node's entry in `controller.quorum.voters`.
    pub(super) fn voter(&self) -> String {
        format!("{}@{}", self.id, self.ports.addr(0))
    }

    /// Writes the node's configuration and prepares its empty log directory.
    pub(super) fn format(&self, spec: &Spec, voters: &str) {
        recreate(&self.home);
        let config = self.config_path();
        fs::write(&config, self.properties(spec, voters)).expect("write server.properties");
        let args = ["kafka.tools.StorageTool", "format", "-t", Cluster::ID, "-c", &config];
        let args = [&args.map(String::from)[..], &spec.format_args].concat();
        Jvm::spawn(&self.release, &args, &self.home.join("format.log")).wait_for_success();
    }

    fn properties(&self, spec: &Spec, voters: &str) -> String {
        let each = |entry: fn(&Endpoint) -> String| {
            let entries =
                self.endpoints.iter().map(|e| format!("{}:{}", e.listener.name, entry(e)));
            entries.collect::<Vec<_>>().join(",")
        };
        let bound = each(|e| format!("//{}", e.bound));
        let advertised = each(|e| match e.listener.host {
            Some(host) => format!("//{host}:{}", e.advertised().port()),
            None => format!("//{}", e.advertised()),
        });
        let protocols = each(|e| e.listener.protocol.to_owned());
        let replicas = spec.node_ids.len().min(3);
        let (roles, bound) = if spec.node_ids.contains(&self.id) {
            ("broker,controller", format!("{bound},CONTROLLER://{}", self.ports.addr(0)))
        } else {
            ("broker", bound)
        };
        let own = [
            include_str!("server.properties").to_owned(),
            format!("node.id={}", self.id),
            format!("log.dirs={}", self.home.join("data").display()),
            format!("controller.quorum.voters={voters}"),
            format!("process.roles={roles}"),
            format!("listeners={bound}"),
            format!("advertised.listeners={advertised}"),
            format!("listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT"),
            format!("offsets.topic.replication.factor={replicas}"),
            format!("transaction.state.log.replication.factor={replicas}"),
            format!("transaction.state.log.min.isr={}", replicas.min(2)),
            format!("share.coordinator.state.topic.replication.factor={replicas}"),
            format!("share.coordinator.state.topic.min.isr={}", replicas.min(2)),
        ];
        [&own[..], &spec.properties].concat().join("\n").replace("{id}", &self.id.to_string())
    }

    fn config_path(&self) -> String {
        self.home.join("server.properties").display().to_string()
    }

    fn endpoint(&self, listener: &str) -> &Endpoint {
        let found = self.endpoints.iter().find(|endpoint| endpoint.listener.name == listener);
        found.unwrap_or_else(|| panic!("the cluster has no listener called {listener}"))
    }
}
