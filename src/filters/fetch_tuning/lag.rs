//! How far behind each consumer is, by what its fetches and their replies say.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use slab::Slab;

use crate::admin::Page;
use crate::admin::status::Status;
use crate::cluster::TopicLabel;
use crate::lock::lock;
use crate::metrics::{Figure, Metrics, OTHER_CLIENTS};
use crate::registry::ConnectionMetrics;

/// What a scrape may see of a connection that fetches, or that is a group's member.
#[derive(Debug)]
pub(super) struct Consumer {
    pub connection: Arc<ConnectionMetrics>,
    /// Locked only when a partition comes or goes, and by a scrape.
    pub partitions: Mutex<Slab<Arc<PartitionLag>>>,
    /// The max wait that the client gave its last followed fetch.
    fetch_wait_millis: Figure,
    last_fetch: Figure,
    /// When it last asked for, or was given, its share of a group's partitions.
    last_rebalance: Figure,
}

#[derive(Debug)]
pub(super) struct PartitionLag {
    pub topic: Arc<TopicLabel>,
    pub index: i32,
    pub records: Figure,
    /// The broker has told where the partition ends.
    pub is_known: AtomicBool,
    /// The client has stopped asking for it, so another connection may know better.
    pub is_left_out: AtomicBool,
}

impl Consumer {
    pub fn new(connection: Arc<ConnectionMetrics>) -> Self {
        let [fetch_wait_millis, last_fetch, last_rebalance] = Default::default();
        Self {
            connection,
            partitions: Mutex::default(),
            fetch_wait_millis,
            last_fetch,
            last_rebalance,
        }
    }

    pub fn note_fetch(&self, max_wait_millis: i32, now: Instant) {
        self.fetch_wait_millis.set(max_wait_millis.max(0) as u64);
        self.last_fetch.set(self.connection.stamp(now));
    }

    pub fn note_rebalance(&self, now: Instant) {
        self.last_rebalance.set(self.connection.stamp(now));
    }

    fn last_fetch(&self) -> Option<Instant> {
        self.connection.time_of(&self.last_fetch)
    }
}

pub(super) fn by_topic(page: &mut Page, consumers: &[Arc<Consumer>], metrics: &Metrics) {
    page.gauge("weir_consumer_lag_records", "Records beyond the offsets that a client fetches.");
    for ((client, topic), partitions) in lags(consumers, metrics) {
        let lag = partitions.values().fold(0, |sum: u64, view| sum.saturating_add(view.records));
        page.sample(&[("client_id", &client), ("topic", &topic)], lag);
    }
}

pub(super) fn by_partition(page: &mut Page, consumers: &[Arc<Consumer>], metrics: &Metrics) {
    page.gauge("weir_consumer_partition_lag_records", "Records beyond a partition's fetch offset.");
    for ((client, topic), partitions) in lags(consumers, metrics) {
        for (index, view) in partitions {
            let index = index.to_string();
            let labels = [("client_id", &*client), ("topic", &topic), ("partition", &index)];
            page.sample(&labels, view.records);
        }
    }
}

pub(super) fn by_connection(status: &mut Status, consumers: &[Arc<Consumer>]) {
    let known: HashMap<_, _> = known(consumers).map(|it| (it.0.connection.id, it)).collect();
    for connection in &mut status.connections {
        if let Some((consumer, partitions)) = known.get(&connection.id) {
            let records = partitions.iter().map(|lag| lag.records.get());
            connection.lag = Some(records.fold(0, u64::saturating_add));
            connection.fetch_wait_seconds = consumer.fetch_wait_millis.get() as f64 / 1000.0;
        }
    }
}

type Known<'a> = (&'a Consumer, Vec<Arc<PartitionLag>>);

/// Each connection that has fetched, with the partitions whose lag it still knows.
///
/// A client does not tell a broker that it has stopped reading there, so the last lag would stand
/// for as long as the connection does. What the client does on its other connections shows it.
fn known(consumers: &[Arc<Consumer>]) -> impl Iterator<Item = Known<'_>> {
    let mut clients = HashMap::<_, Vec<_>>::new();
    for consumer in consumers {
        let key = (consumer.connection.peer.ip(), consumer.connection.client_id.get());
        clients.entry(key).or_default().push(&**consumer);
    }
    clients.into_values().flat_map(of_client)
}

fn of_client(mut consumers: Vec<&Consumer>) -> Vec<Known<'_>> {
    let rebalanced =
        consumers.iter().filter_map(|it| it.connection.time_of(&it.last_rebalance)).max();
    consumers.sort_by_cached_key(|consumer| Reverse(consumer.last_fetch()));
    // The broker from which each partition was last fetched.
    let (mut sources, mut found) = (HashMap::new(), Vec::new());
    for consumer in consumers {
        let mut partitions: Vec<_> =
            lock(&consumer.partitions).iter().map(|(_, lag)| lag.clone()).collect();
        if partitions.is_empty() {
            continue;
        }
        let connection = &consumer.connection;
        let (broker, is_idle) = (connection.broker.get(), connection.in_flight_requests.get() == 0);
        let may_be_revoked = is_idle && consumer.last_fetch() < rebalanced;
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
        found.push((consumer, partitions));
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
fn lags(
    consumers: &[Arc<Consumer>],
    metrics: &Metrics,
) -> BTreeMap<(String, String), BTreeMap<i32, View>> {
    let mut lags = BTreeMap::<_, BTreeMap<_, View>>::new();
    for (Consumer { connection, .. }, partitions) in known(consumers) {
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
