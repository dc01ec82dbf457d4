//! One way from clients to the cluster, and the load on it.

use std::net::SocketAddr;

use proto_tests::clients::Librdkafka;
use proto_tests::kafka::{Cluster, Listener};
use proto_tests::ports::{Ports, loopback};
use proto_tests::weir::Weir;

use crate::checker::Fate;
use crate::load::{Clients, Kind, Load};
use crate::security;
use crate::tap::{Framing, Tap};

/// A tapped listener advertises this loopback address, where a tap has the same port.
pub const TAP_HOST: &str = "127.0.0.2";

const TINY: &str = "--in-flight-requests-high 2 --in-flight-requests-low 1 \
    --in-flight-bytes-high 16KiB --broker-produce-bytes 4KiB --buffer-memory 192KiB";

#[derive(Clone, Copy)]
pub struct Plan {
    pub name: &'static str,
    /// `None` for no weir.
    flags: Option<&'static str>,
    pub tapped_listener: &'static str,
    /// weir speaks TLS to the brokers, and logs in.
    is_secured: bool,
    clients: Clients,
}

impl Plan {
    const fn plain(
        name: &'static str,
        flags: Option<&'static str>,
        listener: &'static str,
    ) -> Self {
        Self {
            name,
            flags,
            tapped_listener: listener,
            is_secured: false,
            clients: Clients::Librdkafka,
        }
    }

    const fn secured(self, clients: Clients) -> Self {
        Self { is_secured: true, clients, ..self }
    }
}

pub const PLANS: [Plan; 3] = [
    Plan::plain("direct", None, "FIRST"),
    Plan::plain("default", Some(""), "SECOND"),
    Plan::plain("tiny", Some(TINY), "THIRD"),
];

pub const SECURED_PLANS: [Plan; 3] = [
    Plan::plain("java", Some(""), "FOURTH").secured(Clients::JavaOverTls),
    Plan::plain("every-feature", EVERY_FEATURE.flags, "FIFTH").secured(Clients::LibrdkafkaGroup),
    Plan::plain("tiny", Some(TINY), "SIXTH").secured(Clients::LibrdkafkaGroup),
];

/// Sessions and limits keep state for each client. No limit is low enough to bind.
pub const EVERY_FEATURE: Plan = Plan {
    name: "every-feature",
    flags: Some(
        "--fetch-tuning wait,order,sessions --fetch-session-partitions 2 \
        --limit-produce-rate 1GiB --limit-fetch-rate 1GiB --limit-connections 100",
    ),
    ..PLANS[1]
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wiring {
    /// Nothing but weir stands between clients and brokers.
    Bare,
    /// A tap stands before the brokers, and another spreads clients over copies of weir.
    Tapped { copies: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Client,
    Broker,
}

pub struct Route {
    pub plan: Plan,
    /// The idempotent one, and then the transactional one.
    pub loads: [Load; 2],
    pub weirs: Vec<Weir>,
    before_weir: Option<(Tap, Ports)>,
    before_brokers: Option<Tap>,
}

impl Route {
    pub fn start(plan: Plan, wiring: Wiring, kafka: &Cluster, run: &str, seed: u64) -> Self {
        let direct = kafka.bootstrap(Listener::DIRECT);
        let (mut bootstrap, mut weirs) = (direct.clone(), Vec::new());
        let (mut before_weir, mut before_brokers) = (None, None);
        let framing = |has_tls| if has_tls { Framing::TlsRecords } else { Framing::Kafka };
        let clients_have_tls = plan.clients == Clients::JavaOverTls;
        if wiring != Wiring::Bare {
            let bound = kafka.nodes().iter().map(|node| node.addr(plan.tapped_listener));
            let tapped = |addr: SocketAddr| SocketAddr::new(TAP_HOST.parse().unwrap(), addr.port());
            let ways = bound.clone().map(|addr| (tapped(addr), vec![addr]));
            before_brokers = Some(Tap::open(framing(plan.is_secured), ways));
            bootstrap = Vec::from_iter(bound.map(|addr| tapped(addr).to_string())).join(",");
        }
        if let Some(flags) = plan.flags {
            let launch = || {
                let weir = Weir::upstream(&bootstrap).flags(flags);
                let weir = if plan.is_secured { security::towards_brokers(weir) } else { weir };
                if clients_have_tls { security::towards_clients(weir) } else { weir }
            };
            bootstrap = if let Wiring::Tapped { copies } = wiring {
                let ports = Ports::claim();
                let advertise = format!("--advertise {}", ports.addr(0));
                weirs.extend((0..copies).map(|_| launch().flags(&advertise).start()));
                let tap = balance(framing(clients_have_tls), &ports, &weirs);
                before_weir.insert((tap, ports)).1.addr(0).to_string()
            } else {
                weirs.push(launch().start());
                weirs[0].addr().to_string()
            };
        }
        let admin = Librdkafka::new(direct).admin();
        let loads = [Kind::Idempotent, Kind::Transactional].map(|kind| {
            let topic = format!("{run}-{}-{kind:?}", plan.name);
            admin.create_topic(&topic);
            Load::of(plan.clients, &bootstrap, topic, kind, seed)
        });
        Self { plan, loads, weirs, before_weir, before_brokers }
    }

    /// Without weir, the two sides are one link.
    pub fn tap(&self, side: Side) -> &Tap {
        match (side, &self.before_weir) {
            (Side::Client, Some((tap, _))) => tap,
            _ => self.before_brokers.as_ref().expect("the route is tapped"),
        }
    }

    /// Checks every record, as read on the way and as stored, and that weir holds nothing more.
    pub fn finish(&mut self, direct: &str) {
        for load in &mut self.loads {
            assert_eq!(load.finish(direct), Ok(()), "{} as it was read", load.topic());
            assert_eq!(load.audit(direct), Ok(()), "{} as it is stored", load.topic());
            assert_eq!(load.count(Fate::Unanswered), 0, "records that {} gave up", load.topic());
        }
        assert!(self.loads[1].count(Fate::Aborted) > 0, "no transaction was aborted");
        for weir in &self.weirs {
            for gauge in [
                "weir_connections_open",
                "weir_paused_connections",
                "weir_produce_budget_used_bytes",
                "weir_buffer_memory_used_bytes",
            ] {
                weir.wait_for_metric(gauge, &[], 0.0);
            }
        }
    }
}

/// Leads each of `ports` to the same place in every copy's run of ports.
fn balance(framing: Framing, ports: &Ports, weirs: &[Weir]) -> Tap {
    let targets = |index| weirs.iter().map(|weir| loopback(weir.addr().port() + index)).collect();
    let last = weirs[0].broker_ports().len() as u16;
    Tap::open(framing, (0..=last).map(|index| (ports.addr(index), targets(index))))
}
