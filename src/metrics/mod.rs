//! Counter handles. The data path only adds to atomics; sums and text are made at scrape time.

mod broker;
mod certificates;
mod connection;
mod errors;
mod histogram;
mod labels;
mod pauses;
mod reloads;
mod topics;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dashmap::DashMap;

pub(crate) use broker::{BrokerMetrics, Latency};
pub(crate) use certificates::Certificates;
pub(crate) use connection::{ConnectionMetrics, Registration, Stake};
pub(crate) use errors::ErrorKey;
use errors::{Departures, ErrorCounts};
pub(crate) use histogram::Histogram;
pub(crate) use labels::{CloseReason, Pause, Side, printable};
pub(crate) use pauses::PauseMetrics;
use reloads::Reloads;
pub(crate) use topics::{TopicLabel, TopicNames};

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
        self.0[api.slot()].add(1);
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

    pub fn add(&self, from: Side, bytes: usize) {
        match from {
            Side::Client => self.to_broker.add(bytes as u64),
            Side::Broker => self.to_client.add(bytes as u64),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Metrics {
    pub accepted: Figure,
    closed: [Figure; CloseReason::ALL.len()],
    pub requests: ByApi,
    pub reloads: Reloads,
    pub traffic: Traffic,
    pub topics: TopicNames,
    pauses: [PauseMetrics; Pause::ALL.len()],
    pub clients: DashMap<Box<str>, Arc<Traffic>>,
    pub connections: DashMap<u64, Arc<ConnectionMetrics>>,
    pub departures: Departures,
    pub certificates: Certificates,
    next_connection: AtomicU64,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            accepted: Figure::default(),
            closed: Default::default(),
            requests: ByApi::default(),
            reloads: Reloads::default(),
            traffic: Traffic::default(),
            topics: TopicNames::default(),
            pauses: Default::default(),
            clients: DashMap::new(),
            connections: DashMap::new(),
            departures: Departures::default(),
            certificates: Certificates::default(),
            next_connection: AtomicU64::new(1),
        }
    }

    pub fn closed(&self, reason: CloseReason) -> &Figure {
        &self.closed[reason as usize]
    }

    pub fn pauses(&self, reason: Pause) -> &PauseMetrics {
        &self.pauses[reason as usize]
    }

    /// The label that a connection's client id is counted under.
    pub fn client_label<'a>(&self, id: &'a str) -> &'a str {
        if self.clients.contains_key(id) { id } else { OTHER_CLIENTS }
    }

    /// The byte counters of a client id that [`printable`] has cleaned.
    pub fn client(&self, id: &str) -> Arc<Traffic> {
        let has_room = self.clients.len() < MOST_CLIENT_IDS || self.clients.contains_key(id);
        let label = if has_room { id } else { OTHER_CLIENTS };
        self.clients.entry(label.into()).or_default().clone()
    }
}

/// Locks a mutex whose data is valid between any two statements, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn client_ids_are_capped_in_number() {
        let metrics = Metrics::new();
        for id in 0..1000 {
            metrics.client(&id.to_string()).add(Side::Client, 1);
        }
        metrics.client("0").add(Side::Client, 1);
        assert_eq!(metrics.clients.len(), MOST_CLIENT_IDS + 1);
        assert_eq!(metrics.client("0").to_broker.get(), 2);
        assert_eq!(metrics.client(OTHER_CLIENTS).to_broker.get(), 1000 - 256);
    }
}
