//! The network that a sidecar has: its clients on loopback, and the brokers across a veth pair.
//!
//! Both ends are network namespaces of the benchmark's own, which end with it.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use proto_tests::process::Process;
use proto_tests::wait::wait_until;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// From the range that RFC 2544 sets aside for benchmarks.
pub const BROKER_IP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
const SIDECAR_IP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
/// It sets no pacing timers, and every kernel has it.
const CONGESTION_CONTROL: &str = "reno";
const MARK: &str = "BENCH_IS_ISOLATED";

pub fn is_isolated() -> bool {
    env::var_os(MARK).is_some()
}

/// The command that starts this program again in a network namespace of its own.
pub fn isolated_self() -> Result<Command> {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.args(["--user", "--map-root-user"]);
    }
    command.arg("--net").arg(env::current_exe()?).args(env::args_os().skip(1)).env(MARK, "1");
    Ok(command)
}

pub fn become_isolated(mut command: Command) -> anyhow::Error {
    anyhow::Error::new(command.exec()).context("cannot run unshare, from util-linux")
}

/// The namespace at the other end of the veth pair.
pub struct BrokerHost(File);

impl BrokerHost {
    pub fn connect() -> Result<Self> {
        ensure!(is_isolated(), "this would change the machine's own network");
        let first = Process::spawn(Command::new("unshare").args(["--net", "sleep", "60"]))?;
        let path = format!("/proc/{}/ns/net", first.id());
        let own = fs::read_link("/proc/self/ns/net")?;
        wait_until("the brokers' namespace", || fs::read_link(&path).is_ok_and(|it| it != own));
        let host = Self(File::open(path)?);

        ip(&format!("link add name sidecar type veth peer name brokers netns {}", first.id()))?;
        bring_up("sidecar", SIDECAR_IP)?;
        host.run(|| bring_up("brokers", BROKER_IP))?;
        Ok(host)
    }

    /// Sockets and processes that `work` makes stay in the brokers' namespace.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let inside = || {
            move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))?;
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join().expect("the work does not panic"))
    }
}

fn bring_up(device: &str, address: Ipv4Addr) -> Result<()> {
    fs::write("/proc/sys/net/ipv4/tcp_congestion_control", CONGESTION_CONTROL)?;
    ip(&format!("address add {address}/30 dev {device}"))?;
    ip(&format!("link set dev {device} up"))?;
    ip("link set dev lo up")
}

fn ip(arguments: &str) -> Result<()> {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    ensure!(status.context("cannot run ip, from iproute2")?.success(), "ip {arguments} failed");
    Ok(())
}
