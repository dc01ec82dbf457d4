//! The JSON of `/status`, which `weir top` reads back. Its field names are a promise.
//!
//! Every figure is a level or a running total, so that a reader can take rates over any period.
//! A field that is absent reads as its default, so that `top` can watch another release.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::usage::{Client, Finding, Group, Topic};
use crate::registry::ANONYMOUS;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Status {
    pub version: String,
    pub uptime_seconds: f64,
    /// `ready`, `not_ready` or `draining`.
    pub state: String,
    pub not_ready_reason: Option<String>,
    pub cluster_id: Option<String>,
    pub read_only: bool,
    pub threads: usize,
    pub cpu_seconds: Option<f64>,
    pub resident_bytes: Option<u64>,
    pub buffer_memory: Share,
    pub watermarks: Watermarks,
    pub bytes_to_brokers: u64,
    pub bytes_to_clients: u64,
    pub brokers: Vec<Broker>,
    pub connections: Vec<Connection>,
    pub faults: Vec<Fault>,
    /// The latest connections that were sent errors and have closed.
    pub closed_connections: Vec<ClosedConnection>,
    pub findings: Vec<Finding>,
    pub clients: Vec<Client>,
    pub topics: Vec<Topic>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Share {
    pub used_bytes: u64,
    pub limit_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Watermarks {
    pub requests_high: u64,
    pub requests_low: u64,
    pub bytes_high: u64,
    pub bytes_low: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Broker {
    /// `None` for a seed that is not known as a broker.
    pub id: Option<i32>,
    pub address: String,
    /// The port of weir's that stands for it.
    pub port: Option<u16>,
    /// `up`, `unreachable` or `left`.
    pub health: String,
    pub failure: Option<String>,
    /// Its limit is the ceiling.
    pub produce_budget: Share,
    /// The size that the budget has given itself.
    pub produce_budget_size_bytes: Option<u64>,
    /// The wait in the broker's own queue. It is measured only under pressure.
    pub queue_delay_seconds: Option<f64>,
    pub held_back: Vec<HeldBack>,
    /// Replies that a healthy broker gives at once, which leaves out long polls and rebalances.
    pub prompt_replies: u64,
    pub prompt_reply_seconds: f64,
    pub throttled_seconds: f64,
    /// By the error's name.
    pub errors: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Connection {
    pub id: u64,
    pub peer: String,
    pub port: u16,
    pub broker: Option<i32>,
    /// The address that it goes to, if that is a seed which is not known as a broker.
    pub seed: Option<String>,
    /// Who it has proved to be, or `anonymous`.
    pub principal: String,
    pub client_id: Option<String>,
    pub software: Option<String>,
    /// `high`, `normal` or `background`.
    pub priority: Option<String>,
    pub age_seconds: f64,
    pub requests: u64,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
    pub in_flight_requests: u64,
    pub in_flight_bytes: u64,
    pub oldest_request: Option<Awaited>,
    pub paused_by: Vec<String>,
    pub last_paused_by: Vec<String>,
    /// How long its requests have waited in weir.
    pub paused_seconds: f64,
    pub lag: Option<u64>,
    /// Whether a partition that it fetches has records beyond the last reply.
    pub catching_up: bool,
    /// How long the broker has told it to hold back, for exceeding a quota.
    pub throttled_seconds: f64,
    /// Whether the broker is holding it back now.
    pub throttled: bool,
    /// The max wait of its latest fetch.
    pub fetch_wait_seconds: f64,
    pub errors: Vec<ErrorCount>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct ClosedConnection {
    pub id: u64,
    pub client_id: Option<String>,
    pub errors: Vec<ErrorCount>,
}

/// How often a connection has been answered with one error.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct ErrorCount {
    pub api: String,
    pub error: String,
    /// `None` for an error on a whole reply, and once the connection has many different counts.
    pub topic: Option<String>,
    pub count: u64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Awaited {
    pub api: String,
    pub seconds: f64,
    /// Whether a healthy broker may hold it, as it does a long poll.
    pub may_park: bool,
}

/// How often one client's Produce had waited longest, and another's went first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct HeldBack {
    pub client_id: String,
    pub for_client_id: String,
    pub times: u64,
}

/// A fault that weir was told to inject.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Fault {
    pub id: u64,
    /// As `--fault` takes it.
    pub fault: String,
    /// The requests that it could have struck, and those that it did.
    pub selected: u64,
    pub hits: u64,
    /// Whether it can still touch traffic.
    pub live: bool,
}

impl Fault {
    /// Of the finding that reminds of a live fault.
    pub const RULE: &str = "fault-injected";
}

/// A principal, unless it is anonymous or comes from a release that had none.
pub(crate) fn proved(principal: &str) -> Option<&str> {
    Some(principal).filter(|name| !name.is_empty() && *name != ANONYMOUS)
}
