//! Metrics of consumers: their lag, and what fetch tuning did for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Admin;
use super::exposition::Page;
use crate::metrics::{ConnectionMetrics, FetchMetrics, Metrics, OTHER_CLIENTS, PartitionLag, lock};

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

/// The partitions whose lag each connection still knows, by the connection's id.
///
/// A client does not tell a broker that it has stopped reading there, so the last lag would stand
/// for as long as the connection does. What the client does on its other connections shows it.
pub(super) struct Lags(HashMap<u64, Vec<Arc<PartitionLag>>>);

impl Lags {
    pub fn of(connections: &[Arc<ConnectionMetrics>]) -> Self {
        let mut clients = HashMap::<_, Vec<_>>::new();
        for connection in connections {
            let key = (connection.peer.ip(), connection.client_id.get());
            clients.entry(key).or_default().push(&**connection);
        }
        Self(clients.into_values().flat_map(of_client).collect())
    }

    /// `None` for a connection that has not fetched.
    pub fn of_connection(&self, connection: &ConnectionMetrics) -> Option<u64> {
        let partitions = self.0.get(&connection.id)?;
        Some(partitions.iter().map(|lag| lag.records.get()).fold(0, u64::saturating_add))
    }
}

fn of_client(mut connections: Vec<&ConnectionMetrics>) -> Vec<(u64, Vec<Arc<PartitionLag>>)> {
    let rebalanced = connections.iter().filter_map(|connection| connection.last_rebalance()).max();
    connections.sort_by_cached_key(|connection| Reverse(connection.last_fetch()));
    // The broker from which each partition was last fetched.
    let (mut sources, mut found) = (HashMap::new(), Vec::new());
    for connection in connections {
        let mut partitions: Vec<_> =
            lock(&connection.partitions).iter().map(|(_, lag)| lag.clone()).collect();
        if partitions.is_empty() {
            continue;
        }
        let (broker, is_idle) = (connection.broker.get(), connection.in_flight_requests.get() == 0);
        let may_be_revoked = is_idle && connection.last_fetch() < rebalanced;
        partitions.retain(|lag| {
            if may_be_revoked || !lag.is_known.load(Relaxed) {
                return false;
            }
            let key = (lag.topic.text(), lag.index);
            let source = if lag.is_left_out.load(Relaxed) {
                sources.get(&key).copied()
            } else {
                Some(*sources.entry(key).or_insert(broker))
            };
            let has_moved = is_idle && source.is_some_and(|source| source != broker);
            !has_moved
        });
        found.push((connection.id, partitions));
    }
    found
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
    let Lags(known) = Lags::of(&connections);
    let mut lags = BTreeMap::<_, BTreeMap<_, View>>::new();
    for connection in connections {
        let Some(partitions) = known.get(&connection.id) else { continue };
        let client =
            connection.client_id.get().map_or(OTHER_CLIENTS, |id| metrics.client_label(id));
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
