//! The part of `/status` that says what applications do, by client id, topic and group, and what
//! is wrong with it. Its field names are a promise.
//!
//! Totals run from when weir first saw the name. A name that has been idle for long is forgotten,
//! so its totals can start again from zero. Names are a peer's text: escape them to show them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::status::ErrorCount;

/// Something that an application does wrong. Those that still last come first in a list.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct Finding {
    /// Such as `producer-churn`.
    pub rule: String,
    pub client_id: Option<String>,
    pub topic: Option<String>,
    pub group: Option<String>,
    /// What was seen, in figures, as a sentence.
    pub evidence: String,
    /// What to change, spelt for the client's library, as one or two sentences.
    pub fix: String,
    /// When it began, in RFC 3339 and UTC.
    pub since: String,
    /// When it ended, or `None` while it lasts.
    pub until: Option<String>,
    /// How long it has lasted, or did.
    pub lasted_seconds: f64,
}

/// All connections with one client id, open or closed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Client {
    pub client_id: String,
    /// The library's name and version, if it sends them.
    pub software: Option<String>,
    /// The user name of its latest login that passed through weir.
    pub user: Option<String>,
    /// The time since its latest request.
    pub idle_seconds: f64,
    pub open_connections: u64,
    pub new_connections: u64,
    pub new_producer_ids: u64,
    pub failed_logins: u64,
    /// By the API's name.
    pub requests: BTreeMap<String, u64>,
    pub errors: Vec<ErrorCount>,
    pub produced: Records,
    pub fetched: Records,
    pub commits: u64,
    pub throttled_seconds: f64,
    /// Some of those that it has used.
    pub topics: Vec<String>,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Topic {
    pub topic: String,
    pub idle_seconds: f64,
    pub produced: Records,
    pub fetched: Records,
    pub errors: Vec<ErrorCount>,
    /// Records that the slowest group has not been sent yet.
    pub fetch_lag: Option<u64>,
    /// Records after the slowest group's committed offsets.
    pub committed_lag: Option<u64>,
    /// Some of the client ids that have used it.
    pub clients: Vec<String>,
}

/// A consumer group, as far as its members go through this weir.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Group {
    pub group: String,
    pub idle_seconds: f64,
    pub joins: u64,
    pub leaves: u64,
    /// How often members gave each reason for a join or a leave.
    pub reasons: BTreeMap<String, u64>,
    pub commits: u64,
    pub errors: Vec<ErrorCount>,
    /// Records that its members have not been sent yet.
    pub fetch_lag: Option<u64>,
    /// Records after its committed offsets, which it would read after a restart.
    pub committed_lag: Option<u64>,
    /// The same two, by topic.
    pub topics: Vec<GroupTopic>,
    /// Some of its members' client ids.
    pub clients: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct GroupTopic {
    pub topic: String,
    pub fetch_lag: Option<u64>,
    pub committed_lag: Option<u64>,
}

/// Records that went one way.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Records {
    /// As they are on the wire, so after compression.
    pub bytes: u64,
    /// From the headers of batches. A header among bytes that were spliced is not counted.
    pub records: u64,
    pub batches: u64,
    /// The bytes of those batches, by codec: `none`, `gzip`, `snappy`, `lz4` or `zstd`.
    pub batch_bytes: BTreeMap<String, u64>,
}
