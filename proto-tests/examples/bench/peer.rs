//! What stands between the load and the broker.

use std::fmt::{self, Write as _};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;
use proto_tests::pki::Authority;
use proto_tests::ports::Ports;
use proto_tests::process::Process;
use proto_tests::scripted::Topology;
use proto_tests::wait::wait_until;
use proto_tests::weir::{Launch, Weir};
use tempfile::NamedTempFile;

use crate::network::BrokerHost;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Peer {
    /// No proxy
    Direct,
    Weir,
    /// weir again: how far two runs of the same thing differ
    Control,
    /// weir with its low mark one below its high mark
    WeirNarrow,
    /// HAProxy's defaults
    Haproxy,
    /// HAProxy with tune.bufsize 262144
    HaproxyBuffers,
    /// HAProxy splicing, with tune.pipesize 1048576
    HaproxySplice,
}

impl Peer {
    pub fn is_weir(self) -> bool {
        matches!(self, Self::Weir | Self::Control | Self::WeirNarrow)
    }

    pub fn is_haproxy(self) -> bool {
        matches!(self, Self::Haproxy | Self::HaproxyBuffers | Self::HaproxySplice)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no peer is hidden").get_name())
    }
}

#[derive(Clone, clap::Args)]
pub struct WeirOptions {
    /// The weir executable [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    pub weir: Option<PathBuf>,

    /// Another executable for the control, to compare two builds
    #[arg(long, value_name = "PATH")]
    pub control: Option<PathBuf>,

    /// More flags for `weir run`, as one argument
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    weir_flags: Option<String>,
}

impl WeirOptions {
    pub fn launch(&self, peer: Peer, seeds: impl ToString) -> Launch {
        let launch = Weir::upstream(seeds).flags(self.weir_flags.as_deref().unwrap_or_default());
        let control = self.control.as_ref().filter(|_| peer == Peer::Control);
        match control.or(self.weir.as_ref()) {
            Some(path) => launch.binary(path),
            None => launch,
        }
    }
}

/// How proxies are started.
#[derive(Clone)]
pub struct Placement {
    pub brokers: Arc<BrokerHost>,
    /// As `taskset` takes them.
    pub cores: String,
    /// A program that runs the proxy and watches it, with its arguments.
    pub wrapper: Vec<String>,
    pub weir: WeirOptions,
    /// Flags for weir and for the control, where a workload sets one against the other.
    pub contrast: [String; 2],
}

impl Placement {
    /// The words that come before a proxy's own command.
    fn prefix(&self) -> Vec<String> {
        let pinning = ["taskset", "--cpu-list", &self.cores].map(String::from);
        [&pinning, &self.wrapper[..]].concat()
    }
}

pub enum Proxy {
    None(Topology),
    Weir(Box<Weir>),
    Haproxy { process: Process, ports: Ports, _config: NamedTempFile },
}

impl Proxy {
    pub fn start(
        peer: Peer,
        topology: &Topology,
        placement: &Placement,
        ca: Option<&Authority>,
    ) -> Result<Self> {
        let weir = |flags: &str| {
            let seed = topology.brokers.values().next().expect("there is a broker");
            let launch = placement.weir.launch(peer, seed).through(placement.prefix());
            let tls = ca.into_iter().flat_map(|ca| ["--upstream-tls", "--upstream-ca", &ca.file]);
            Ok(Self::Weir(launch.args(tls).flags(flags).start().into()))
        };
        let tls = ca.map(|ca| format!("default-server ssl verify required ca-file {}", ca.file));
        let haproxy = |global, defaults| {
            let defaults = format!("{defaults}\n{}", tls.as_deref().unwrap_or_default());
            Self::haproxy(global, &defaults, topology, placement)
        };
        match peer {
            Peer::Direct => Ok(Self::None(topology.clone())),
            Peer::Weir => weir(&placement.contrast[0]),
            Peer::Control => weir(&placement.contrast[1]),
            Peer::WeirNarrow => weir("--in-flight-requests-high 64 --in-flight-requests-low 63"),
            Peer::Haproxy => haproxy("", ""),
            Peer::HaproxyBuffers => haproxy("tune.bufsize 262144", ""),
            Peer::HaproxySplice => {
                haproxy("tune.pipesize 1048576", "option splice-request\noption splice-response")
            }
        }
    }

    fn haproxy(
        global: &str,
        defaults: &str,
        topology: &Topology,
        placement: &Placement,
    ) -> Result<Self> {
        let ports = Ports::claim();
        let mut text = format!(
            "global\nnbthread 1\nmaxconn 4500\n{global}\n\
             defaults\nmode tcp\ntimeout connect 10s\ntimeout client 10m\ntimeout server 10m\n\
             {defaults}\n"
        );
        for (&id, broker) in &topology.brokers {
            let addr = ports.addr(id as u16);
            writeln!(text, "listen node-{id}\nbind {addr}\nserver broker {broker}")?;
        }
        let config = NamedTempFile::new()?;
        std::fs::write(&config, text)?;

        let prefix = placement.prefix();
        let mut command = Command::new(&prefix[0]);
        command.args(&prefix[1..]).args(["haproxy", "-db", "-f"]).arg(config.path());
        let mut process = Process::spawn(command.stdin(Stdio::null())).context("run taskset")?;
        for &id in topology.brokers.keys() {
            wait_until("HAProxy to listen", || {
                assert!(process.exit_status().is_none(), "HAProxy stopped: is it on the PATH?");
                TcpStream::connect(ports.addr(id as u16)).is_ok()
            });
        }
        Ok(Self::Haproxy { process, ports, _config: config })
    }

    /// Where a client of broker `node_id` connects.
    pub fn addr(&self, node_id: i32) -> SocketAddr {
        match self {
            Self::None(topology) => topology.brokers[&node_id],
            Self::Weir(weir) => weir.broker_addr(node_id),
            Self::Haproxy { ports, .. } => ports.addr(node_id as u16),
        }
    }

    pub fn process(&self) -> Option<&Process> {
        match self {
            Self::None(_) => None,
            Self::Weir(weir) => Some(weir.process()),
            Self::Haproxy { process, .. } => Some(process),
        }
    }
}
