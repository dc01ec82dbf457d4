//! Which brokers exist, where they really are, and where clients are told they are.

mod advertise;
mod broker;
mod catalog;
mod identity;
mod ports;
pub(crate) mod rewrite;
mod settings;
mod topics;

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use dashmap::DashMap;
use slab::Slab;
use tokio::sync::Notify;
use tracing::{info, warn};

pub(crate) use advertise::{Advertise, Entrance, HostPattern};
pub(crate) use broker::Broker;
pub(crate) use catalog::{Catalog, Lookup};
pub(crate) use ports::{PortMap, PortRange};
pub(crate) use settings::ClusterSettings;
pub(crate) use topics::{TopicLabel, TopicNames};

use advertise::NO_PORT;

use crate::address::HostPort;
use crate::flow::{BudgetSize, Load};
use crate::lock::lock;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error(
        "the broker belongs to cluster {found}, not {pinned}: correct --upstream or --cluster-id"
    )]
    WrongCluster { found: Box<str>, pinned: Box<str> },
    #[error(
        "{address} belongs to cluster {found}, but weir serves cluster {served}: \
         give --upstream the brokers of one cluster, and pin it with --cluster-id"
    )]
    OtherCluster { address: HostPort, found: Box<str>, served: Box<str> },
    #[error("no reply has shown the cluster's id yet, so the client must ask for Metadata first")]
    Unconfirmed,
    #[error("no port in {range} is left for broker {node}: widen --broker-ports")]
    OutOfPorts { node: i32, range: PortRange },
}

/// A broker as a reply names it.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub id: i32,
    pub address: HostPort,
    /// `None` if the reply does not say, and empty if the broker has no rack.
    pub rack: Option<Box<str>>,
}

/// Whether a reply names every live broker, so that the others have left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Complete,
    Partial,
}

#[derive(Debug)]
pub(crate) struct Cluster {
    pub topics: TopicNames,
    pub catalog: Catalog,
    seeds: Vec<Arc<Broker>>,
    /// Exactly the brokers that have a port or a name. It changes only while `ports` is locked.
    brokers: DashMap<i32, Arc<Broker>>,
    ports: Mutex<PortMap>,
    advertise: Advertise,
    pinned_id: Option<Box<str>>,
    id: Mutex<Option<Box<str>>>,
    /// The latest id was the pinned one, or Metadata has come without any.
    is_confirmed: AtomicBool,
    /// To be woken when a broker appears, moves or comes back.
    watchers: Mutex<Slab<Waker>>,
    produce_budget: BudgetSize,
    /// Notified when some broker comes under pressure.
    pub pressure: Arc<Notify>,
    /// The brokers want a login that only clients can give, so weir learns from their replies.
    pub needs_client_login: AtomicBool,
    /// A live broker for which no port was left.
    portless: Mutex<Option<i32>>,
    /// Tells discovery of whatever may change the readiness.
    pub news: Notify,
}

impl Cluster {
    pub fn new(
        seeds: Vec<HostPort>,
        ports: PortMap,
        advertise: Advertise,
        pinned_id: Option<&str>,
        produce_budget: BudgetSize,
    ) -> Self {
        let pressure = Arc::new(Notify::new());
        let load = || Load::new(produce_budget, pressure.clone());
        Self {
            topics: TopicNames::default(),
            catalog: Catalog::default(),
            seeds: seeds.into_iter().map(|seed| Broker::new(None, seed, load())).collect(),
            brokers: DashMap::new(),
            ports: Mutex::new(ports),
            advertise,
            pinned_id: pinned_id.map(Into::into),
            id: Mutex::default(),
            is_confirmed: AtomicBool::new(false),
            watchers: Mutex::default(),
            produce_budget,
            pressure,
            needs_client_login: AtomicBool::new(false),
            portless: Mutex::default(),
            news: Notify::new(),
        }
    }

    pub fn port_of(&self, node: i32) -> Option<u16> {
        lock(&self.ports).port_of(node)
    }

    /// Where clients are sent for a broker.
    pub fn advertised(&self, node: i32) -> Option<HostPort> {
        Some(self.advertise.address(node, self.port_of(node))).filter(|at| at.port != NO_PORT)
    }

    /// Gives `port` to no broker. Returns false if the user has asked for it.
    pub fn do_without_port(&self, port: u16) -> bool {
        lock(&self.ports).do_without(port)
    }

    /// Why weir cannot serve the whole cluster, although a broker answers.
    pub fn trouble(&self) -> Option<ClusterError> {
        let portless = *lock(&self.portless);
        self.wrong_id_shown_to_clients().or_else(|| {
            Some(ClusterError::OutOfPorts { node: portless?, range: lock(&self.ports).range() })
        })
    }

    pub fn seeds(&self) -> &[Arc<Broker>] {
        &self.seeds
    }

    /// In id order, with those that have left but keep their ports.
    pub fn brokers(&self) -> Vec<Arc<Broker>> {
        let mut brokers: Vec<_> = self.brokers.iter().map(|broker| broker.clone()).collect();
        brokers.sort_by_key(|broker| broker.id);
        brokers
    }

    /// The brokers that the cluster names as live, in id order.
    pub fn listed_brokers(&self) -> Vec<Arc<Broker>> {
        let mut brokers = self.brokers();
        brokers.retain(|broker| broker.is_listed());
        brokers
    }

    pub fn entrance(&self, port: u16, server_name: Option<&str>) -> Entrance {
        self.advertise.entrance(port, server_name)
    }

    /// The broker that an entrance stands for, or `None` if it acts as bootstrap.
    pub fn broker_at(&self, entrance: Entrance) -> Option<Arc<Broker>> {
        let id = match entrance {
            Entrance::Port(port) => lock(&self.ports).node_at(port)?,
            Entrance::Node(id) => id,
        };
        let broker = self.brokers.get(&id)?.clone();
        // With no discovery, nobody else would notice that a broker which fails has moved.
        let may_have_moved = self.needs_client_login.load(Relaxed) && broker.failed_just_now();
        (broker.is_listed() && !may_have_moved).then_some(broker)
    }

    /// Where to look for a live broker, best first: seeds, then the rest, and failures last.
    pub fn bootstrap_candidates(&self) -> Vec<Arc<Broker>> {
        let mut others = self.listed_brokers();
        let mut candidates = Vec::new();
        for seed in &self.seeds {
            // A seed that is known as a broker must share that broker's budget.
            let known = others.iter().position(|broker| broker.address() == seed.address());
            candidates.push(known.map_or_else(|| seed.clone(), |index| others.remove(index)));
        }
        candidates.append(&mut others);
        self.leave_out_strangers(&mut candidates);
        candidates.sort_by_cached_key(|broker| broker.failure().is_some());
        candidates
    }

    /// Has `waker` woken at any news of a broker, until the result is given to [`Self::unwatch`].
    pub fn watch(&self, waker: Waker) -> usize {
        lock(&self.watchers).insert(waker)
    }

    pub fn unwatch(&self, key: usize) {
        lock(&self.watchers).try_remove(key);
    }

    /// Records where `nodes` are, and returns the address to give clients for each.
    pub fn learn(&self, nodes: &[Node], listing: Listing) -> Vec<HostPort> {
        let named: HashSet<i32> = nodes.iter().map(|node| node.id).collect();
        let mut ports = lock(&self.ports);
        if listing == Listing::Complete && !nodes.is_empty() {
            let missing = self.brokers.iter().filter(|broker| !named.contains(broker.key()));
            missing.for_each(|broker| broker.mark_unlisted());
            self.is_confirmed.fetch_or(lock(&self.id).is_none(), Relaxed);
        }
        if self.advertise.is_by_name() {
            // Names never run out, so nothing else would forget the brokers that have left.
            if named.iter().any(|id| !self.brokers.contains_key(id)) {
                self.brokers.retain(|id, broker| named.contains(id) || broker.is_listed());
            }
        } else {
            ports.assign(named.iter().copied(), |id| {
                !named.contains(&id)
                    && self.brokers.remove_if(&id, |_, broker| !broker.is_listed()).is_some()
            });
        }

        let mut advertised = Vec::new();
        let (mut portless, mut has_news) = (None, false);
        for Node { id, address, rack } in nodes {
            let at = self.advertise.address(*id, ports.port_of(*id));
            if at.port == NO_PORT {
                portless = portless.max(Some(*id));
                advertised.push(at);
                continue;
            }
            let broker = self.brokers.entry(*id).or_insert_with(|| {
                info!(broker = id, %address, advertised = %at, "found a broker");
                has_news = true;
                let load = Load::new(self.produce_budget, self.pressure.clone());
                Broker::new(Some(*id), address.clone(), load)
            });
            has_news |= broker.mark_listed_at(address);
            rack.iter().for_each(|rack| broker.note_rack(rack));
            advertised.push(at);
        }
        if has_news {
            lock(&self.watchers).iter().for_each(|(_, waker)| waker.wake_by_ref());
            self.news.notify_one();
        }
        let mut noted = lock(&self.portless);
        // A partial listing can show that some broker has no port, but not that all have one.
        let is_whole = listing == Listing::Complete && !nodes.is_empty();
        if portless != *noted && (is_whole || noted.is_none()) {
            *noted = portless;
            self.news.notify_one();
            if let Some(node) = portless {
                let why = ClusterError::OutOfPorts { node, range: ports.range() };
                warn!("clients cannot reach every broker, as {why}");
            }
        }
        advertised
    }
}

#[cfg(any(test, fuzzing))]
impl Cluster {
    /// Advertises broker `id` as `host` at port 20000 + `id` mod 100.
    pub fn for_tests(host: &str, ceiling: usize) -> Self {
        let produce_budget = BudgetSize { ceiling, is_adaptive: true };
        let ports = PortMap::new(PortRange { from: 20000, to: 20099 }, &[]);
        let advertise = Advertise::new(host.to_owned(), 0);
        Self::new(vec!["seed:1".parse().unwrap()], ports, advertise, None, produce_budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(ids: impl IntoIterator<Item = i32>) -> Vec<Node> {
        let node =
            |id| Node { id, address: format!("kafka-{id}:9092").parse().unwrap(), rack: None };
        ids.into_iter().map(node).collect()
    }

    #[test]
    fn only_a_complete_listing_retires_a_broker() {
        let cluster = Cluster::for_tests("weir", 1);
        cluster.learn(&nodes([1, 2]), Listing::Complete);
        cluster.learn(&nodes([1]), Listing::Partial);
        assert_eq!(cluster.broker_at(Entrance::Port(20002)).unwrap().id, Some(2));

        cluster.learn(&nodes([1]), Listing::Complete);
        assert!(cluster.broker_at(Entrance::Port(20002)).is_none());
    }

    #[test]
    fn brokers_that_come_and_go_never_use_up_the_ports() {
        let cluster = Cluster::for_tests("weir", 1);
        for first in (0..1000).step_by(60) {
            cluster.learn(&nodes(first..first + 60), Listing::Complete);
        }
        assert!(cluster.brokers().len() <= 100);

        assert_eq!(cluster.trouble(), None);
    }

    #[test]
    fn only_the_broker_that_finds_no_port_is_out_of_reach() {
        let cluster = Cluster::for_tests("weir", 1);
        let advertised = cluster.learn(&nodes(0..101), Listing::Complete);
        let ports: Vec<_> = advertised.iter().map(|address| address.port).collect();
        assert_eq!(ports, Vec::from_iter((20000..20100).chain([NO_PORT])));
        assert!(advertised.iter().all(|address| address.host == "weir"));

        cluster.learn(&nodes([1]), Listing::Partial);
        let error = cluster.trouble().unwrap();
        assert!(error.to_string().contains("broker 100: widen --broker-ports"), "{error}");
        cluster.learn(&nodes(1..101), Listing::Complete);
        assert_eq!(cluster.trouble(), None);
    }
}
