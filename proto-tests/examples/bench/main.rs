//! Measures weir beside HAProxy in TCP mode and a direct connection. Linux only.
//!
//! The proxy has one core; the load and the brokers share another. The load reaches the proxy on
//! loopback, and the proxy reaches the brokers across a veth pair. Every round runs each peer once,
//! in a shuffled order and as a fresh process.

mod broker;
mod counts;
mod exchange;
mod frames;
mod kafka;
mod kernel;
mod load;
mod measure;
mod network;
mod peer;
mod report;
mod rig;
mod rules;
mod workload;

use std::env::{split_paths, var_os};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValue;
use clap::{Parser, value_parser};
use proto_tests::kafka::Release;
use proto_tests::pki::{Authority, Folder};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::exchange::Catalogue;
use crate::measure::Figures;
use crate::network::BrokerHost;
use crate::peer::{Peer, Placement, WeirOptions};
use crate::report::Results;
use crate::rig::Rig;
use crate::workload::{RULES, THREADS, TLS, WORKLOADS, Workload};

/// Measures weir beside HAProxy and a direct connection, and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo compare")]
struct Options {
    /// Workloads, or groups of them
    #[arg(default_value = "core", value_parser = selectors())]
    workloads: Vec<String>,

    /// Only these peers, separated by commas
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Peer>,

    /// How often each peer runs each workload
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// The length of one measurement
    #[arg(long, default_value = "0.6", value_parser = seconds)]
    seconds: Duration,

    #[command(flatten)]
    weir: WeirOptions,

    /// Leave out the pass that checks every byte through weir
    #[arg(long)]
    no_check: bool,
}

fn selectors() -> Vec<PossibleValue> {
    let groups = [
        PossibleValue::new("all"),
        PossibleValue::new("core").help("The workloads from produce-1k to stalled"),
        PossibleValue::new("neighbours").help("Idle and greedy neighbours, and pauses"),
        PossibleValue::new("growth").help("Ten times the connections or the frame size"),
        PossibleValue::new(TLS).help("Plaintext from the clients, and TLS to the brokers"),
        PossibleValue::new(RULES).help("weir with 100 access rules, and the control with none"),
        PossibleValue::new(THREADS).help("weir with two threads, and the control with one"),
        PossibleValue::new(counts::NAME).help(counts::TITLE),
        PossibleValue::new(kafka::NAME).help(kafka::TITLE),
    ];
    let each =
        WORKLOADS.iter().map(|workload| PossibleValue::new(workload.name).help(workload.title));
    groups.into_iter().chain(each).collect()
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    fn includes(&self, group: &str, name: &str) -> bool {
        self.workloads.iter().any(|word| ["all", group, name].contains(&word.as_str()))
    }

    fn wants(&self, peer: Peer) -> bool {
        self.peers.is_empty() || self.peers.contains(&peer)
    }

    fn chosen(&self, peers: &[Peer]) -> Vec<Peer> {
        peers.iter().copied().filter(|&peer| self.wants(peer)).collect()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if !network::is_isolated() {
        return Err(network::become_isolated(prepare(&options)?));
    }
    let brokers = Arc::new(BrokerHost::connect()?);
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    let Options { rounds, seconds, .. } = options;
    println!("{}. Median (least–most) of {rounds} rounds of {seconds:?}.", machine()?);

    let all_cores = sched_getaffinity(None)?;
    let [load_core, proxy_core] = divide_cores(&all_cores)?;
    let placement = Placement {
        brokers,
        cores: proxy_core.to_string(),
        wrapper: Vec::new(),
        weir: options.weir.clone(),
        contrast: Default::default(),
    };
    let mut summary = Vec::new();
    for workload in WORKLOADS {
        let peers = options.chosen(workload.peers);
        if options.includes(workload.group, workload.name) && !peers.is_empty() {
            let mut placement = placement.clone();
            if workload.group == THREADS {
                placement.cores = format!("{load_core},{proxy_core}");
                placement.contrast = ["--threads 2".into(), "--threads 1".into()];
            }
            let results = compare(workload, peers, &options, placement)?;
            summary
                .extend(workload.target.and_then(|target| results.summary(workload.title, target)));
        }
    }
    report::print_summary(summary);

    if options.includes(counts::NAME, counts::NAME) {
        count(&options, &placement)?;
    }
    let peers = options.chosen(kafka::PEERS);
    if options.includes(kafka::NAME, kafka::NAME) && !peers.is_empty() {
        sched_setaffinity(None, &all_cores)?;
        kafka::compare(peers, rounds, &options.weir, &placement.brokers)?;
    }
    Ok(())
}

/// Builds and downloads while the machine's network is at hand. Returns the command that measures.
fn prepare(options: &Options) -> Result<Command> {
    let mut command = network::isolated_self()?;
    let weir = options.weir.weir.clone().unwrap_or_else(|| proto_tests::weir::binary().into());
    command.env("PROTO_TESTS_WEIR", &weir);
    let haproxy = split_paths(&var_os("PATH").unwrap_or_default())
        .map(|it| it.join("haproxy"))
        .find(|it| it.is_file());
    for program in [Some(weir), options.weir.control.clone(), haproxy].into_iter().flatten() {
        kernel::drop_from_cache(&program)?;
    }
    if options.includes(kafka::NAME, kafka::NAME) {
        Release::get(Release::LATEST);
    }
    Ok(command)
}

fn count(options: &Options, placement: &Placement) -> Result<()> {
    let catalogue = Catalogue::new(false);
    for &(title, shape) in counts::SHAPES {
        let peers = options.chosen(&[Peer::Weir, Peer::Haproxy, Peer::HaproxySplice]);
        let results = Results::collect(peers, 1, |peer| {
            counts::measure(shape, |wrapper| {
                let placement = Placement { wrapper, ..placement.clone() };
                Rig::start(peer, &placement, &catalogue, options.seconds, None)
            })
        })?;
        results.print(title, counts::NAME, 0);
    }
    Ok(())
}

fn compare(
    workload: &Workload,
    peers: Vec<Peer>,
    options: &Options,
    mut placement: Placement,
) -> Result<Results> {
    let ca = (workload.group == TLS).then(|| Authority::new("Brokers' CA"));
    let folder = Folder::default();
    if workload.group == RULES {
        placement.contrast[0] = format!("--access-rules {}", rules::write_hundred(&folder));
    }
    let run = |peer, catalogue: &Arc<Catalogue>| -> Result<Figures> {
        let rig = Rig::start(peer, &placement, catalogue, options.seconds, ca.as_ref())?;
        (workload.measure)(&rig).with_context(|| format!("{} through {peer}", workload.name))
    };

    let catalogue = Catalogue::new(false);
    let results = Results::collect(peers, options.rounds, |peer| run(peer, &catalogue))?;
    results.print(workload.title, workload.name, 1);

    if !options.no_check && options.wants(Peer::Weir) {
        run(Peer::Weir, &Catalogue::new(true)).context("the checking pass failed")?;
        println!("\nIn a separate pass, every byte through weir arrived intact.");
    }
    Ok(results)
}

/// Pins this process to one of the `allowed` cores, and returns it with another for the proxy.
fn divide_cores(allowed: &CpuSet) -> Result<[usize; 2]> {
    let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let [load, .., proxy] = cores[..] else { bail!("the benchmark needs two cores") };
    let mut own = CpuSet::new();
    own.set(load);
    sched_setaffinity(None, &own)?;
    Ok([load, proxy])
}

fn machine() -> Result<String> {
    let cpus = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!(
        "{}, Linux {}",
        model.map_or(std::env::consts::ARCH, |(_, name)| name),
        kernel.trim()
    ))
}
