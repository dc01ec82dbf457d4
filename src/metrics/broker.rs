//! What weir has seen of one broker.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use super::{Figure, Histogram, errors};
use crate::lock::lock;

#[derive(Debug, Default)]
pub(crate) struct Latency {
    /// How long the client's gate had been closed when a request got through it.
    pub paused: Histogram,
    /// From a request's first byte going out to its reply's first byte coming back.
    pub at_broker: Histogram,
}

#[derive(Debug)]
pub(crate) struct BrokerMetrics {
    latency: Box<[OnceLock<Box<Latency>>]>,
    /// By API slot and error code.
    errors: Mutex<BTreeMap<(usize, i16), u64>>,
    pub throttled_replies: Figure,
    pub throttled_millis: Figure,
}

impl BrokerMetrics {
    pub fn new(api_slots: usize) -> Self {
        Self {
            latency: (0..api_slots).map(|_| OnceLock::new()).collect(),
            errors: Mutex::default(),
            throttled_replies: Figure::default(),
            throttled_millis: Figure::default(),
        }
    }

    pub fn latency(&self, api_slot: usize) -> &Latency {
        self.latency[api_slot].get_or_init(Box::default)
    }

    /// The APIs that were used, by slot.
    pub fn latencies(&self) -> impl Iterator<Item = (usize, &Latency)> {
        self.latency.iter().enumerate().filter_map(|(slot, cell)| Some((slot, &**cell.get()?)))
    }

    pub fn count_error(&self, api_slot: usize, code: i16) {
        *lock(&self.errors).entry((api_slot, errors::bounded(code))).or_default() += 1;
    }

    pub fn errors(&self) -> BTreeMap<(usize, i16), u64> {
        lock(&self.errors).clone()
    }
}
