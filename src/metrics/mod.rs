//! Counter handles. The data path only adds to atomics; sums and text are made at scrape time.

mod broker;
mod certificates;
mod errors;
mod histogram;
mod label;
mod reloads;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dashmap::DashMap;

pub(crate) use broker::{BrokerMetrics, Latency};
pub(crate) use certificates::Certificates;
pub(crate) use errors::{ErrorCounts, ErrorKey};
pub(crate) use histogram::Histogram;
pub(crate) use label::{CloseReason, labels};
use reloads::Reloads;

use crate::wire::Api;

/// Client ids beyond this many share the label [`OTHER_CLIENTS`].
const MOST_CLIENT_IDS: usize = 256;
pub(crate) const OTHER_CLIENTS: &str = "(other)";

/// A counter or a gauge.
#[derive(Debug, Default)]
pub(crate) struct Figure(AtomicU64);

impl Figure {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A counter for each API.
#[derive(Debug)]
pub(crate) struct ByApi([Figure; Api::SLOTS]);

impl Default for ByApi {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Figure::default()))
    }
}

impl ByApi {
    pub fn add(&self, api: Api) {
        self.add_many(api, 1);
    }

    pub fn add_many(&self, api: Api, count: u64) {
        self.0[api.slot()].add(count);
    }

    /// The name and count of each API that has been counted.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.0.iter().map(Figure::get).enumerate().filter(|&(_, count)| count > 0);
        counts.map(|(slot, count)| (Api::slot_name(slot), count))
    }
}

/// Bytes relayed in each direction, and how long requests waited in weir.
#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub to_broker: Figure,
    pub to_client: Figure,
    waited_micros: Figure,
}

impl Traffic {
    pub fn add_wait(&self, time: Duration) {
        self.waited_micros.add(time.as_micros() as u64);
    }

    pub fn waited(&self) -> Duration {
        Duration::from_micros(self.waited_micros.get())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub accepted: Figure,
    closed: [Figure; CloseReason::ALL.len()],
    pub requests: ByApi,
    pub reloads: Reloads,
    pub traffic: Traffic,
    pub clients: DashMap<Box<str>, Arc<Traffic>>,
    pub certificates: Certificates,
}

impl Metrics {
    pub fn closed(&self, reason: CloseReason) -> &Figure {
        &self.closed[reason as usize]
    }

    /// The label that a connection's client id is counted under.
    pub fn client_label<'a>(&self, id: &'a str) -> &'a str {
        if self.clients.contains_key(id) { id } else { OTHER_CLIENTS }
    }

    /// The byte counters of a client id that `printable` has cleaned.
    pub fn client(&self, id: &str) -> Arc<Traffic> {
        let has_room = self.clients.len() < MOST_CLIENT_IDS || self.clients.contains_key(id);
        let label = if has_room { id } else { OTHER_CLIENTS };
        self.clients.entry(label.into()).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn client_ids_are_capped_in_number() {
        let metrics = Metrics::default();
        for id in 0..1000 {
            metrics.client(&id.to_string()).to_broker.add(1);
        }
        metrics.client("0").to_broker.add(1);
        assert_eq!(metrics.clients.len(), MOST_CLIENT_IDS + 1);
        assert_eq!(metrics.client("0").to_broker.get(), 2);
        assert_eq!(metrics.client(OTHER_CLIENTS).to_broker.get(), 1000 - 256);
    }
}
