//! What is measured, and the result that each case should reach.

use clap::ValueEnum;
use proto_tests::wire::samples::{KIB, MIB};

use crate::figures::Figure::{self, FirstFlood, Floods, PoliteP50, PoliteP99, Slowest, Unevenness};
use crate::load::{Flood, Load};
use crate::run::Route;

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// A polite producer beside a flood of 32 connections, each five 512 KiB requests deep
    Flood,
    /// The same under one client id
    OneId,
    /// The polite producer sends once in two seconds
    Rare,
    /// The flood is 200 connections of 16 KiB requests
    Many,
    /// The flood and the polite producer are librdkafka
    Real,
    /// The same on three nodes with default settings
    RealReplicated,
    /// The polite producer goes direct, and the flood through weir as background
    Background,
    /// The same with a consumer that catches up
    CatchUp,
    /// The same with two floods behind two weirs
    TwoWeirs,
    /// Two floods, of 32 and of 4 connections
    Equal,
    /// A lone producer with one connection, beside a fixed budget
    Lone,
    /// A lone producer with eight connections
    LoneWide,
    /// The same over a round trip of 50 ms
    LoneFar,
    /// The same with acks=all on three nodes
    LoneReplicated,
    /// The same with acks=0
    LoneUnacknowledged,
    /// The same under a broker's quota
    LoneThrottled,
    /// A flood through weir beside an equal one that goes direct
    Outsider,
    /// The same as background, for longer than a client's request timeout
    Yielding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Brokers {
    /// One I/O thread that flushes every request, so that the request queue is the bottleneck.
    OneSlow,
    ThreeDefault,
}

pub struct Case {
    pub name: String,
    pub brokers: Brokers,
    pub clients: Vec<Client>,
    pub weir_flags: &'static str,
    /// What weir is compared with.
    pub baseline: Route,
    /// Whether the broker is behind the long link.
    pub is_far: bool,
    /// The broker's quota for each client, in bytes a second.
    pub quota: Option<usize>,
    /// Multiplies the measured time, where events are too rare for the usual one.
    pub stretch: u32,
    pub rounds: u32,
    pub targets: Vec<(Figure, Target)>,
}

pub struct Client {
    pub id: &'static str,
    pub load: Load,
    /// Which weir it goes through, if any.
    pub weir: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Target {
    RatioAtMost(f64),
    RatioAtLeast(f64),
    AtMost(f64),
}

pub const FLOOD: Flood = Flood { connections: 32, request_bytes: 512 * KIB, acks: 1 };
/// Java's default `request.timeout.ms`.
const REQUEST_TIMEOUT_MS: f64 = 30_000.0;
const LONE: Flood = Flood { connections: 8, ..FLOOD };
const POLITE: Load = Load::Polite { pause_ms: 5 };

impl Name {
    pub fn case(self) -> Case {
        use Target::{AtMost, RatioAtLeast, RatioAtMost};
        let through = |id, load| Client { id, load, weir: Some(0) };
        let direct = |id, load| Client { id, load, weir: None };
        let plain = |clients, targets: &[_]| Case {
            name: self.to_possible_value().expect("no case is hidden").get_name().to_owned(),
            brokers: Brokers::OneSlow,
            clients,
            weir_flags: "",
            baseline: Route::Direct,
            is_far: false,
            quota: None,
            stretch: 1,
            rounds: 3,
            targets: targets.to_vec(),
        };
        let shared = |flood, polite_id, polite| {
            let targets = [
                (PoliteP50, RatioAtMost(0.15)),
                (PoliteP99, RatioAtMost(0.25)),
                (Floods, RatioAtLeast(0.9)),
            ];
            let clients = vec![through("flood", Load::Flood(flood)), through(polite_id, polite)];
            Case { rounds: 5, ..plain(clients, &targets) }
        };
        let real = |p99| {
            let clients =
                vec![through("flood", Load::RealFlood), through("polite", Load::RealPolite)];
            Case { rounds: 5, ..plain(clients, &[(PoliteP99, RatioAtMost(p99))]) }
        };
        let background = |mut clients: Vec<_>, targets| {
            clients.push(direct("polite", POLITE));
            Case { weir_flags: "--priority flood*=background", ..plain(clients, targets) }
        };
        let lone = |flood| Case {
            baseline: Route::FixedBudget,
            rounds: 5,
            ..plain(vec![through("flood", Load::Flood(flood))], &[(Floods, RatioAtLeast(0.95))])
        };
        let flood = || through("flood", Load::Flood(FLOOD));

        match self {
            Self::Flood => shared(FLOOD, "polite", POLITE),
            Self::OneId => shared(FLOOD, "flood", POLITE),
            Self::Rare => {
                Case { stretch: 2, ..shared(FLOOD, "polite", Load::Polite { pause_ms: 2000 }) }
            }
            Self::Many => {
                let many = Flood { connections: 200, request_bytes: 16 * KIB, ..FLOOD };
                shared(many, "polite", POLITE)
            }
            Self::Real => real(0.5),
            Self::RealReplicated => Case { brokers: Brokers::ThreeDefault, ..real(1.0) },
            Self::Background => background(
                vec![flood()],
                &[(PoliteP99, RatioAtMost(0.25)), (Floods, RatioAtLeast(0.8))],
            ),
            Self::CatchUp => background(vec![through("flood", Load::CatchUp)], &[]),
            Self::TwoWeirs => {
                background(vec![flood(), Client { id: "flood-2", weir: Some(1), ..flood() }], &[])
            }
            Self::Equal => {
                let narrow = through("flood-2", Load::Flood(Flood { connections: 4, ..FLOOD }));
                plain(vec![flood(), narrow], &[(Unevenness, AtMost(1.25))])
            }
            Self::Lone => lone(Flood { connections: 1, ..LONE }),
            Self::LoneWide => lone(LONE),
            Self::LoneFar => Case { is_far: true, ..lone(LONE) },
            Self::LoneReplicated => {
                Case { brokers: Brokers::ThreeDefault, ..lone(Flood { acks: -1, ..LONE }) }
            }
            Self::LoneUnacknowledged => lone(Flood { acks: 0, ..LONE }),
            Self::LoneThrottled => Case { quota: Some(20 * MIB), rounds: 2, ..lone(LONE) },
            Self::Outsider => {
                let clients = vec![flood(), direct("flood-2", Load::Flood(FLOOD))];
                // Long enough to take in weir's tries at a smaller budget.
                Case { stretch: 2, ..plain(clients, &[(FirstFlood, RatioAtLeast(0.8))]) }
            }
            Self::Yielding => Case {
                weir_flags: "--priority flood*=background",
                stretch: 8,
                rounds: 1,
                targets: vec![(Slowest, AtMost(REQUEST_TIMEOUT_MS))],
                ..plain(Self::Outsider.case().clients, &[])
            },
        }
    }
}
