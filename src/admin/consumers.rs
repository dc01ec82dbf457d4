//! Metrics of consumers: their lag, and what fetch tuning did for them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::Admin;
use super::exposition::Page;
use crate::metrics::{FetchMetrics, Metrics, OTHER_CLIENTS, lock};

pub(super) fn tuning(page: &mut Page, fetch: &FetchMetrics) {
    for (name, help, figure) in [
        ("weir_fetch_unfollowed_total", "Fetches that weir could not follow.", &fetch.unfollowed),
        ("weir_fetch_shortened_total", "Fetches sent with a shorter wait.", &fetch.waits_shortened),
        ("weir_fetch_reordered_total", "Fetches sent in order of lag.", &fetch.reordered),
        ("weir_fetch_incremental_total", "Full fetches sent as their changes.", &fetch.incremental),
        ("weir_fetch_filled_total", "Incremental replies made full.", &fetch.replies_filled),
    ] {
        page.counter(name, help);
        page.sample(&[], figure.get());
    }
    page.counter("weir_fetch_sessions_total", "What became of weir's own fetch sessions.");
    for (event, figure) in [
        ("opened", &fetch.sessions_opened),
        ("refused", &fetch.sessions_refused),
        ("lost", &fetch.sessions_lost),
        ("closed", &fetch.sessions_closed),
    ] {
        page.sample(&[("event", event)], figure.get());
    }
}

pub(super) fn lag_by_topic(page: &mut Page, metrics: &Metrics) {
    page.gauge("weir_consumer_lag_records", "Records beyond the offsets that a client fetches.");
    for ((client, topic), partitions) in lags(metrics) {
        let lag = partitions.values().fold(0, |sum: u64, view| sum.saturating_add(view.records));
        page.sample(&[("client_id", &client), ("topic", &topic)], lag);
    }
}

impl Admin {
    pub(super) fn lag_by_partition(&self) -> String {
        let mut page = Page::default();
        page.gauge(
            "weir_consumer_partition_lag_records",
            "Records beyond a partition's fetch offset.",
        );
        for ((client, topic), partitions) in lags(&self.shared.metrics) {
            for (index, view) in partitions {
                let index = index.to_string();
                let labels = [("client_id", &*client), ("topic", &topic), ("partition", &index)];
                page.sample(&labels, view.records);
            }
        }
        page.text
    }
}

/// What one connection knows of a partition. Of several under one client id, the greatest counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct View {
    is_fetched: bool,
    records: u64,
}

/// By client id and topic, and then by partition.
fn lags(metrics: &Metrics) -> BTreeMap<(String, String), BTreeMap<i32, View>> {
    let connections: Vec<_> = metrics.connections.iter().map(|entry| entry.clone()).collect();
    let mut lags = BTreeMap::<_, BTreeMap<_, View>>::new();
    for connection in connections {
        let mut partitions: Vec<_> =
            lock(&connection.partitions).iter().map(|(_, lag)| lag.clone()).collect();
        partitions.retain(|lag| lag.is_known.load(Relaxed));
        let client = connection.client_id.get().filter(|id| metrics.clients.contains_key(&***id));
        let client = client.map_or(OTHER_CLIENTS, |id| id);
        for run in partitions.chunk_by(|a, b| std::ptr::eq(&*a.topic, &*b.topic)) {
            let topic = lags.entry((client.to_owned(), run[0].topic.text())).or_default();
            for lag in run {
                let is_fetched = !lag.is_left_out.load(Relaxed);
                let view = topic.entry(lag.index).or_default();
                *view = View { is_fetched, records: lag.records.get() }.max(*view);
            }
        }
    }
    lags
}
