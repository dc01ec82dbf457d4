//! Follows a consumer's fetches and their replies, measures its lag, and tunes the fetches.
//!
//! No edit changes an offset or raises a limit, so the records and their order are the broker's.

mod batches;
mod counters;
mod fetching;
mod fill;
mod lag;
mod order;
mod reply;
mod roster;
mod settings;
mod table;
mod tuner;
mod upstream;
mod wait;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use dashmap::DashMap;

pub(super) use settings::FetchSettings;

use super::{Feature, FilterSettings};
use crate::admin::status::Status;
use crate::admin::{Page, Report};
use crate::lock::lock;
use crate::metrics::Metrics;
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::session::filter::{Attached, Filter};
use crate::wire::Api;
use counters::Counters;
use fetching::Fetching;
use lag::Consumer;

#[derive(Debug)]
pub(super) struct FetchTuning {
    settings: Mutex<Arc<FetchSettings>>,
    counters: Counters,
    /// By connection id.
    consumers: DashMap<u64, Arc<Consumer>>,
}

impl FetchTuning {
    pub fn new(settings: &FetchSettings) -> Self {
        let settings = Mutex::new(Arc::new(settings.clone()));
        Self { settings, counters: Counters::default(), consumers: DashMap::new() }
    }

    fn settings(&self) -> Arc<FetchSettings> {
        lock(&self.settings).clone()
    }

    /// A copy of the list, so that no connection waits on a lock while a page is written.
    fn consumers(&self) -> Vec<Arc<Consumer>> {
        self.consumers.iter().map(|consumer| consumer.clone()).collect()
    }
}

impl Feature for FetchTuning {
    fn configure(&self, settings: &FilterSettings) {
        *lock(&self.settings) = Arc::new(settings.fetch_tuning.clone());
    }
}

impl Report for FetchTuning {
    fn write_metrics(&self, page: &mut Page, metrics: &Metrics) {
        self.counters.write(page);
        lag::by_topic(page, &self.consumers(), metrics);
    }

    fn write_partition_metrics(&self, page: &mut Page, metrics: &Metrics) {
        lag::by_partition(page, &self.consumers(), metrics);
    }

    fn write_status(&self, status: &mut Status) {
        lag::by_connection(status, &self.consumers());
    }
}

impl Filter for FetchTuning {
    /// The last two show a rebalance, which may take a partition and its lag from the client.
    fn wants(&self, api: Api) -> bool {
        matches!(api, Api::FETCH | Api::SYNC_GROUP | Api::CONSUMER_GROUP_HEARTBEAT)
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        _: Instant,
    ) -> Box<dyn Attached> {
        Box::new(Fetching::new(self, shared.clone(), connection.clone()))
    }
}
