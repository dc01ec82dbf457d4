//! The list of workloads and their targets.

use anyhow::Result;
use proto_tests::wire::samples::{KIB, MIB};

use crate::exchange::Shape;
use crate::measure::{self, Figures};
use crate::peer::Peer::{self, *};
use crate::rig::{Rig, Traffic};

pub struct Workload {
    pub name: &'static str,
    pub group: &'static str,
    pub title: &'static str,
    /// The most that weir's first figure may be, as a multiple of the best HAProxy's.
    pub target: Option<f64>,
    pub peers: &'static [Peer],
    pub measure: fn(&Rig) -> Result<Figures>,
}

const EVERYONE: &[Peer] = &[Direct, Weir, Control, Haproxy, HaproxyBuffers, HaproxySplice];
const PROXIES: &[Peer] = &[Weir, Control, Haproxy, HaproxyBuffers, HaproxySplice];

/// TLS cannot be spliced.
const ENCRYPTING: &[Peer] = &[Weir, Control, Haproxy, HaproxyBuffers];

/// The group in which the proxy speaks TLS 1.3 to the brokers. Both proxies choose AES-256-GCM.
pub const TLS: &str = "tls";

/// The group in which weir has access rules.
pub const RULES: &str = "rules";

/// The group in which weir has two threads, and may use the load's core too.
pub const THREADS: &str = "threads";

const fn ruled(
    name: &'static str,
    title: &'static str,
    measure: fn(&Rig) -> Result<Figures>,
) -> Workload {
    Workload { name, group: RULES, title, target: None, peers: &[Weir, Control], measure }
}

const fn threaded(
    name: &'static str,
    title: &'static str,
    measure: fn(&Rig) -> Result<Figures>,
) -> Workload {
    Workload { group: THREADS, ..ruled(name, title, measure) }
}

const fn produce(bytes: usize, connections: usize) -> Traffic {
    Traffic { shape: Shape::Produce { bytes }, connections, depth: 5 }
}

const fn fetch(bytes: usize, partitions: usize) -> Traffic {
    Traffic { shape: Shape::Fetch { bytes, partitions }, connections: 4, depth: 1 }
}

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "produce-1k",
        group: "core",
        title: "Produce 1 KiB, 16 connections, 5 deep",
        target: Some(1.0),
        peers: EVERYONE,
        measure: |rig| measure::cost(rig, produce(KIB, 16)),
    },
    Workload {
        name: "produce-16k",
        group: "core",
        title: "Produce 16 KiB, 16 connections, 5 deep",
        target: Some(1.0),
        peers: EVERYONE,
        measure: |rig| measure::cost(rig, produce(16 * KIB, 16)),
    },
    Workload {
        name: "produce-12p",
        group: "core",
        title: "Produce of 12 partitions, 16 KiB each, 4 connections, 5 deep",
        target: Some(1.0),
        peers: EVERYONE,
        measure: |rig| {
            let shape = Shape::ProduceToPartitions { bytes: 12 * 16 * KIB, partitions: 12 };
            measure::cost(rig, Traffic { shape, ..produce(0, 4) })
        },
    },
    Workload {
        name: "produce-1m",
        group: "core",
        title: "Produce 1 MiB, 4 connections, 5 deep",
        target: Some(0.9),
        peers: EVERYONE,
        measure: |rig| measure::cost(rig, produce(MIB, 4)),
    },
    Workload {
        name: "fetch-1m",
        group: "core",
        title: "Fetch v16 1 MiB, 4 connections",
        target: Some(0.95),
        peers: EVERYONE,
        measure: |rig| measure::cost(rig, fetch(MIB, 1)),
    },
    Workload {
        name: "fetch-48p",
        group: "core",
        title: "Fetch v16 1 MiB over 48 partitions, 4 connections",
        target: Some(1.2),
        peers: EVERYONE,
        measure: |rig| measure::cost(rig, fetch(MIB, 48)),
    },
    Workload {
        name: "latency",
        group: "core",
        title: "One 200-byte request at a time",
        target: Some(1.0),
        peers: EVERYONE,
        measure: measure::latency,
    },
    Workload {
        name: "connect",
        group: "core",
        title: "A new connection: ApiVersions, one Produce, close",
        target: Some(1.0),
        peers: EVERYONE,
        measure: measure::new_connections,
    },
    Workload {
        name: "idle",
        group: "core",
        title: "4,000 idle connections, each used once",
        target: Some(0.91),
        peers: PROXIES,
        measure: |rig| measure::idle_memory(rig, 4000),
    },
    Workload {
        name: "stalled",
        group: "core",
        title: "100 readers stalled in 32 MiB replies",
        target: Some(0.6),
        peers: PROXIES,
        measure: measure::stalled_readers,
    },
    Workload {
        name: "tls-produce-1k",
        group: TLS,
        title: "TLS: Produce 1 KiB, 16 connections, 5 deep",
        target: Some(1.0),
        peers: ENCRYPTING,
        measure: |rig| measure::cost(rig, produce(KIB, 16)),
    },
    Workload {
        name: "tls-produce-16k",
        group: TLS,
        title: "TLS: Produce 16 KiB, 16 connections, 5 deep",
        target: Some(0.7),
        peers: ENCRYPTING,
        measure: |rig| measure::cost(rig, produce(16 * KIB, 16)),
    },
    Workload {
        name: "tls-produce-1m",
        group: TLS,
        title: "TLS: Produce 1 MiB, 4 connections, 5 deep",
        target: Some(0.7),
        peers: ENCRYPTING,
        measure: |rig| measure::cost(rig, produce(MIB, 4)),
    },
    Workload {
        name: "tls-fetch-1m",
        group: TLS,
        title: "TLS: Fetch v16 1 MiB, 4 connections",
        target: Some(0.7),
        peers: ENCRYPTING,
        measure: |rig| measure::cost(rig, fetch(MIB, 1)),
    },
    Workload {
        name: "tls-connect",
        group: TLS,
        title: "TLS: a new connection: ApiVersions, one Produce, close",
        target: Some(1.0),
        peers: ENCRYPTING,
        measure: measure::new_connections,
    },
    threaded("threads-1k", "Threads: Produce 1 KiB", |rig| measure::cost(rig, produce(KIB, 16))),
    threaded("threads-1m", "Threads: Produce 1 MiB", |rig| measure::cost(rig, produce(MIB, 4))),
    threaded("threads-48p", "Threads: Fetch 1 MiB over 48 partitions", |rig| {
        measure::cost(rig, fetch(MIB, 48))
    }),
    ruled("rules-produce-1k", "Rules: Produce 1 KiB", |rig| measure::cost(rig, produce(KIB, 16))),
    ruled("rules-produce-16k", "Rules: Produce 16 KiB", |rig| {
        measure::cost(rig, produce(16 * KIB, 16))
    }),
    ruled("rules-produce-1m", "Rules: Produce 1 MiB", |rig| measure::cost(rig, produce(MIB, 4))),
    ruled("rules-topics", "Rules: Produce 1 MiB to four topics", |rig| {
        measure::cost(
            rig,
            Traffic { shape: Shape::ProduceToTopics { bytes: MIB, topics: 4 }, ..produce(MIB, 4) },
        )
    }),
    ruled("rules-fetch-1m", "Rules: Fetch 1 MiB", |rig| measure::cost(rig, fetch(MIB, 1))),
    ruled("rules-fetch-48p", "Rules: Fetch 1 MiB over 48 partitions", |rig| {
        measure::cost(rig, fetch(MIB, 48))
    }),
    Workload {
        name: "beside-idle",
        group: "neighbours",
        title: "One busy connection beside 4,000 idle ones",
        target: None,
        peers: &[Weir, Control, Haproxy],
        measure: measure::beside_idle,
    },
    Workload {
        name: "beside-polls",
        group: "neighbours",
        title: "One busy connection beside 4,000 long polls",
        target: None,
        peers: &[Weir, Control, Haproxy],
        measure: measure::beside_long_polls,
    },
    Workload {
        name: "beside-bulk",
        group: "neighbours",
        title: "A small client beside four bulk producers",
        target: Some(1.0),
        peers: EVERYONE,
        measure: |rig| measure::beside_bulk(rig, produce(MIB, 4)),
    },
    Workload {
        name: "pauses",
        group: "neighbours",
        title: "Overload: Produce 1 KiB, 16 connections, 256 deep",
        target: None,
        peers: &[Weir, WeirNarrow],
        measure: |rig| measure::pauses(rig, Traffic { depth: 256, ..produce(KIB, 16) }),
    },
    Workload {
        name: "more-small-producers",
        group: "growth",
        title: "Produce 1 KiB, from 16 connections to 160",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::growth(rig, produce(KIB, 16), produce(KIB, 160)),
    },
    Workload {
        name: "more-bulk-producers",
        group: "growth",
        title: "Produce 1 MiB, from 4 connections to 40",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::growth(rig, produce(MIB, 4), produce(MIB, 40)),
    },
    Workload {
        name: "larger-produce",
        group: "growth",
        title: "Produce, from 1 MiB to 10 MiB",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::growth(rig, produce(MIB, 4), produce(10 * MIB, 4)),
    },
    Workload {
        name: "larger-fetch",
        group: "growth",
        title: "Fetch, from 1 MiB to 10 MiB",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::growth(rig, fetch(MIB, 1), fetch(10 * MIB, 1)),
    },
    Workload {
        name: "more-partitions",
        group: "growth",
        title: "Fetch 1 MiB, from 48 partitions to 480",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::growth(rig, fetch(MIB, 48), fetch(MIB, 480)),
    },
    Workload {
        name: "idle-400",
        group: "growth",
        title: "400 idle connections, to set beside 4,000",
        target: None,
        peers: PROXIES,
        measure: |rig| measure::idle_memory(rig, 400),
    },
];
