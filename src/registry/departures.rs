//! The errors of connections that have closed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use super::ConnectionMetrics;
use crate::lock::lock;
use crate::metrics::ErrorKey;

const MOST_DEPARTED: usize = 64;

/// What is kept of a connection that was sent errors and has closed, as one does whose login fails.
#[derive(Clone, Debug)]
pub(crate) struct Departed {
    pub id: u64,
    pub client_id: Option<Box<str>>,
    pub errors: BTreeMap<ErrorKey, u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Departures(Mutex<VecDeque<Departed>>);

impl Departures {
    pub fn note(&self, connection: &ConnectionMetrics) {
        let errors = connection.errors.get();
        if errors.is_empty() {
            return;
        }
        let mut latest = lock(&self.0);
        if latest.len() == MOST_DEPARTED {
            latest.pop_front();
        }
        let client_id = connection.client_id.get().cloned();
        latest.push_back(Departed { id: connection.id, client_id, errors });
    }

    pub fn get(&self) -> VecDeque<Departed> {
        lock(&self.0).clone()
    }
}
