//! The settings of the process itself: its ports, its size and how it stops.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;

use crate::address::{HostMaybePort, parse_port};
use crate::units;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerSettings {
    /// Where clients bootstrap
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:19092", value_parser = socket_address)]
    pub listen: SocketAddr,

    /// Where /livez, /readyz, /metrics and /status are, or `off` [default: 127.0.0.1, one port below --listen]
    #[arg(long, value_name = "ADDR", value_parser = admin_address)]
    admin_listen: Option<AdminListen>,

    /// Answer /status and /tap beyond loopback. They name every client, and have no login
    #[arg(long)]
    pub admin_remote_status: bool,

    /// Take a PROXY protocol header, v1 or v2, from the load balancers at these addresses
    #[arg(long, value_name = "RANGE", value_delimiter = ',', value_parser = address_range)]
    pub listen_proxy_protocol: Vec<IpNet>,

    /// Refuse clients beyond this many [default: 10000, or what the descriptor limit allows]
    #[arg(long, value_name = "N")]
    pub max_connections: Option<NonZeroUsize>,

    /// Cap each kernel buffer, of which a connection has four [default: the kernel's own tuning]
    #[arg(long, value_name = "SIZE", value_parser = socket_buffer)]
    pub socket_buffer: Option<usize>,

    /// Threads that relay [default: the cores that weir may use, by its CPU quota]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Shutdown")]
pub(crate) struct DrainSettings {
    /// After SIGTERM, serve until the last client has left, but no longer than this
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = units::duration)]
    pub shutdown_grace: Duration,

    /// After SIGTERM, serve for at least this long, even with no client
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = units::duration)]
    pub shutdown_delay: Duration,
}

#[derive(Clone, Copy, Debug)]
enum AdminListen {
    Off,
    At(SocketAddr),
}

impl ServerSettings {
    pub fn set_admin_listen(&mut self, address: SocketAddr) {
        self.admin_listen = Some(AdminListen::At(address));
    }

    pub fn admin_listen(&self, broker_ports: &[u16]) -> Result<Option<SocketAddr>> {
        let address = match self.admin_listen {
            Some(AdminListen::Off) => return Ok(None),
            Some(AdminListen::At(address)) => address,
            None => {
                let port = Some(self.listen.port() - 1).filter(|&port| port > 0);
                let port = port.context("no port is below --listen: set --admin-listen")?;
                (Ipv4Addr::LOCALHOST, port).into()
            }
        };
        let (ip, port) = (address.ip(), address.port());
        let shares_ip =
            ip == self.listen.ip() || ip.is_unspecified() || self.listen.ip().is_unspecified();
        ensure!(
            !(shares_ip && (port == self.listen.port() || broker_ports.contains(&port))),
            "the admin port {port} is also in --listen or --broker-ports: set --admin-listen to another"
        );
        Ok(Some(address))
    }
}

/// Loopback sends 64 KiB at a time, and stalls if a buffer cannot hold two of those.
fn socket_buffer(text: &str) -> Result<usize, String> {
    let bytes = Some(units::size(text)?).filter(|bytes| (256 << 10..=1 << 30).contains(bytes));
    bytes.ok_or_else(|| "use a size from 256KiB to 1GiB".to_owned())
}

fn admin_address(text: &str) -> Result<AdminListen, String> {
    if ["off", "false"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)) {
        return Ok(AdminListen::Off);
    }
    socket_address(text).map(AdminListen::At)
}

/// `HOST:PORT`, or a port alone for loopback.
fn socket_address(text: &str) -> Result<SocketAddr, String> {
    if text.trim().bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok((Ipv4Addr::LOCALHOST, parse_port(text)?).into());
    }
    let HostMaybePort { host, port } = text.parse()?;
    let port = port.ok_or("it has no port: write HOST:PORT")?;
    let found = (host.as_str(), port).to_socket_addrs();
    // Every client tries IPv4 for `localhost`, and not all try IPv6.
    let found = found.ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| format!("`{host}` does not resolve: use an IP address of this machine"))
}

/// One address, or a range such as `10.0.0.0/8`.
fn address_range(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let range = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    range.map_err(|_| "give the load balancer's addresses, such as 10.0.0.0/8")
}
