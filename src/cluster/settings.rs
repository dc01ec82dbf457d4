use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, bail, ensure};

use super::{Advertise, HostPattern, PortMap, PortRange};
use crate::address::{HostMaybePort, HostPort, Seeds, parse_port};
use crate::setting::{Reloads, SeedsParser};

const DEFAULT_BROKER_PORTS: u16 = 100;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterSettings {
    /// The brokers to bootstrap from, as in bootstrap.servers
    #[arg(long, value_name = "LIST", value_parser = SeedsParser)]
    pub upstream: Vec<Seeds>,

    /// Refuse any cluster but this one
    #[arg(long, value_name = "ID")]
    pub cluster_id: Option<String>,

    /// Where clients reach weir; another port shifts the broker ports [default: the listen address]
    #[arg(long, value_name = "HOST[:PORT]")]
    advertise: Option<HostMaybePort>,

    /// The ports that stand for brokers [default: the 100 after the listen port]
    #[arg(long, value_name = "FROM-TO")]
    broker_ports: Option<PortRange>,

    /// Ports that the system has chosen, which take the place of the range.
    #[arg(skip)]
    pub free_ports: Vec<u16>,

    /// Give one broker a port of your choice (repeatable)
    #[arg(long, value_name = "ID=PORT", value_delimiter = ',', value_parser = broker_port)]
    broker_port: Vec<(i32, u16)>,

    /// Give brokers host names on the --listen port, such as broker-{id}.example.com, instead of
    /// ports. PORT is where clients reach weir [default: the listen port]
    #[arg(long, value_name = "PATTERN[:PORT]", help_heading = "TLS from the clients")]
    pub listen_sni: Option<HostPattern>,

    /// Let clients see APIs that weir does not know, whose replies might name brokers
    #[arg(long, add = Reloads)]
    pub advertise_unknown_apis: bool,
}

impl ClusterSettings {
    pub fn seeds(&self) -> Result<Vec<HostPort>> {
        let seeds: Vec<_> = self.upstream.iter().flat_map(|seeds| seeds.0.clone()).collect();
        ensure!(!seeds.is_empty(), "no brokers are given: add --upstream HOST:PORT,HOST:PORT");
        Ok(seeds)
    }

    pub fn port_map(&self, listen: SocketAddr) -> Result<PortMap> {
        if self.listen_sni.is_some() {
            return Ok(PortMap::empty());
        }
        let after_listen = || {
            let to = listen.port().checked_add(DEFAULT_BROKER_PORTS)?;
            Some(PortRange { from: listen.port() + 1, to })
        };
        let chosen = self.free_ports.iter().min().zip(self.free_ports.iter().max());
        let chosen = chosen.map(|(&from, &to)| PortRange { from, to });
        let range = chosen.or(self.broker_ports).or_else(after_listen);
        let range = range.context("too few ports follow --listen: set --broker-ports")?;

        let (mut ports, mut nodes) = (HashMap::new(), HashMap::new());
        for &(node, port) in &self.broker_port {
            if let Some(other) = ports.insert(node, port).filter(|&other| other != port) {
                bail!("--broker-port gives broker {node} both {other} and {port}: keep one");
            }
            if let Some(other) = nodes.insert(port, node).filter(|&other| other != node) {
                bail!("--broker-port gives {port} to brokers {other} and {node}: change one");
            }
        }
        let map = PortMap::new(range, &self.broker_port).with_only(&self.free_ports);
        ensure!(
            !map.all_ports().contains(&listen.port()),
            "the --listen port {} is also in --broker-ports or --broker-port: move one of them",
            listen.port()
        );
        Ok(if self.broker_ports.is_some() { map } else { map.with_optional_range() })
    }

    /// What a client's `bootstrap.servers` should be.
    pub fn bootstrap(&self, listen: SocketAddr) -> HostPort {
        let (host, port) = match self.advertise.clone() {
            Some(HostMaybePort { host, port }) => (host, port),
            None => (listen.ip().to_string(), None),
        };
        HostPort { host, port: port.unwrap_or(listen.port()) }
    }

    pub fn advertise(&self, listen: SocketAddr) -> Result<Advertise> {
        if let Some(pattern) = self.listen_sni.clone() {
            ensure!(
                self.advertise.is_none() && self.broker_port.is_empty(),
                "--listen-sni gives every broker's address: remove --advertise and --broker-port"
            );
            return Ok(Advertise::Names { port: pattern.port.unwrap_or(listen.port()), pattern });
        }
        let Some(HostMaybePort { host, port }) = self.advertise.clone() else {
            ensure!(
                !listen.ip().to_canonical().is_unspecified(),
                "--listen {listen} is a wildcard, which clients cannot be sent to: \
                 add --advertise with the host that they reach weir by"
            );
            return Ok(Advertise::new(listen.ip().to_string(), 0));
        };
        ensure!(
            !host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_unspecified()),
            "--advertise {host} is a wildcard: give the host that clients reach weir by"
        );
        let shift = port.map_or(0, |port| i32::from(port) - i32::from(listen.port()));
        for bound in self.port_map(listen)?.all_ports() {
            let shifted = i32::from(bound) + shift;
            ensure!(
                (1..=i32::from(u16::MAX)).contains(&shifted),
                "--advertise shifts broker port {bound} to {shifted}, which is not a port: \
                 change its port or --broker-ports"
            );
        }
        Ok(Advertise::new(host, shift))
    }
}

fn broker_port(text: &str) -> Result<(i32, u16), String> {
    let (node, port) = text.split_once('=').ok_or("write ID=PORT, such as 1001=19200")?;
    let node = node.trim().parse().map_err(|_| format!("`{node}` is not a node id"))?;
    Ok((node, parse_port(port)?))
}
