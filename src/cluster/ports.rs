//! Gives each node id a port that depends, as far as possible, on that id alone.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;

use tracing::warn;

use crate::address::parse_port;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PortRange {
    pub from: u16,
    pub to: u16,
}

impl PortRange {
    /// Every port, starting with the node's own and wrapping round.
    fn starting_at_home(self, node: i32) -> impl Iterator<Item = u16> {
        let home = self.home(node);
        (home..=self.to).chain(self.from..home)
    }

    fn home(self, node: i32) -> u16 {
        self.from + node.rem_euclid(i32::from(self.to - self.from) + 1) as u16
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.from, self.to)
    }
}

impl FromStr for PortRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) = text.split_once('-').ok_or("write FROM-TO, such as 19093-19192")?;
        let (from, to) = (parse_port(from)?, parse_port(to)?);
        if from > to {
            return Err(format!("the range runs backwards: write {to}-{from}"));
        }
        Ok(Self { from, to })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PortMap {
    range: PortRange,
    ports: HashMap<i32, u16>,
    nodes: HashMap<u16, i32>,
    overridden: BTreeSet<u16>,
    /// Ports of the range that another program has. `None` if the user chose the range, and so
    /// wants all of it.
    given_up: Option<BTreeSet<u16>>,
    /// Unless it is empty, only these ports of the range are weir's, and no node has a home.
    only: Vec<u16>,
}

impl PortMap {
    pub fn new(range: PortRange, overrides: &[(i32, u16)]) -> Self {
        Self {
            range,
            ports: overrides.iter().copied().collect(),
            nodes: overrides.iter().map(|&(node, port)| (port, node)).collect(),
            overridden: overrides.iter().map(|&(_, port)| port).collect(),
            given_up: None,
            only: Vec::new(),
        }
    }

    pub fn with_only(self, ports: &[u16]) -> Self {
        Self { only: ports.to_vec(), ..self }
    }

    /// Allows [`Self::do_without`].
    pub fn with_optional_range(self) -> Self {
        Self { given_up: Some(BTreeSet::new()), ..self }
    }

    /// Gives `port` to no broker. Returns false if the user has asked for it.
    pub fn do_without(&mut self, port: u16) -> bool {
        !self.overridden.contains(&port)
            && self.given_up.as_mut().is_some_and(|given_up| given_up.insert(port))
    }

    /// For brokers that go by name. Nothing may be assigned from it.
    pub fn empty() -> Self {
        Self::new(PortRange { from: 1, to: 0 }, &[])
    }

    pub fn range(&self) -> PortRange {
        self.range
    }

    /// Every port that a broker may be given.
    pub fn all_ports(&self) -> BTreeSet<u16> {
        let ports = match self.only.is_empty() {
            true => (self.range.from..=self.range.to).collect(),
            false => self.only.clone(),
        };
        ports.into_iter().chain(self.overridden.iter().copied()).collect()
    }

    pub fn port_of(&self, node: i32) -> Option<u16> {
        self.ports.get(&node).copied()
    }

    pub fn node_at(&self, port: u16) -> Option<i32> {
        self.nodes.get(&port).copied()
    }

    /// Finds ports for the nodes that have none, until they run out. A node keeps its port
    /// unless another needs it and `evict` agrees.
    pub fn assign(&mut self, nodes: impl Iterator<Item = i32>, mut evict: impl FnMut(i32) -> bool) {
        let mut homeless: BTreeSet<i32> = nodes.filter(|n| !self.ports.contains_key(n)).collect();
        if !self.only.is_empty() {
            let only = self.only.clone();
            return homeless.retain(|&node| {
                !only.iter().any(|&port| self.claim(node, port, |_| false))
                    && !only.iter().any(|&port| self.claim(node, port, &mut evict))
            });
        }
        // Homes first, so that a collision never pushes a third node off its own port.
        homeless.retain(|&node| !self.claim(node, self.range.home(node), &mut evict));
        for node in homeless {
            let range = self.range;
            let free = range.starting_at_home(node).find(|&port| self.claim(node, port, |_| false));
            let Some(port) = free.or_else(|| {
                range.starting_at_home(node).find(|&port| self.claim(node, port, &mut evict))
            }) else {
                return;
            };
            warn!(
                "broker {node} finds its port {} taken, and gets {port}: \
                 add --broker-port {node}={port} so that restarts and other copies agree",
                range.home(node)
            );
        }
    }

    fn claim(&mut self, node: i32, port: u16, mut evict: impl FnMut(i32) -> bool) -> bool {
        if self.given_up.as_ref().is_some_and(|given_up| given_up.contains(&port)) {
            return false;
        }
        if let Some(holder) = self.node_at(port) {
            if self.overridden.contains(&port) || !evict(holder) {
                return false;
            }
            self.ports.remove(&holder);
        }
        self.nodes.insert(port, node);
        self.ports.insert(node, port);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(nodes: &[i32], overrides: &[(i32, u16)]) -> Vec<Option<u16>> {
        let mut map = PortMap::new(PortRange { from: 100, to: 103 }, overrides);
        map.assign(nodes.iter().copied(), |_| false);
        nodes.iter().map(|&node| map.port_of(node)).collect()
    }

    #[test]
    fn a_port_follows_from_the_id() {
        assert_eq!(ports(&[0, 1001, i32::MAX, -2], &[]), [100, 101, 103, 102].map(Some));
    }

    #[test]
    fn colliding_ids_take_the_next_free_ports_in_id_order() {
        assert_eq!(ports(&[10, 6, 3, 2], &[]), [101, 100, 103, 102].map(Some));
    }

    #[test]
    fn an_override_is_kept_for_its_broker() {
        assert_eq!(ports(&[1, 2], &[(9, 101), (2, 7)]), [102, 7].map(Some));
    }

    #[test]
    fn a_fifth_broker_gets_none_of_four_ports() {
        assert_eq!(ports(&[0, 1, 2, 3, 4], &[])[4], None);
    }
}
