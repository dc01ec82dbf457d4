//! The metrics in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use super::process::{self, Usage};
use super::{Admin, Page, snapshot};
use crate::cluster::Broker;
use crate::flow::Pause;
use crate::metrics::{CloseReason, Histogram, Latency};
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::wire::Api;

type Connections = [Arc<ConnectionMetrics>];

impl Admin {
    pub(super) fn metrics(&self) -> String {
        let (mut page, shared, open) = (Page::default(), &*self.shared, self.connections());
        state(&mut page, self);
        connections(&mut page, shared);
        flow(&mut page, shared, &open);
        clients(&mut page, shared, &open);
        brokers(&mut page, shared, &open);
        certificates(&mut page, shared);
        self.reports.iter().for_each(|report| report.write_metrics(&mut page, &shared.metrics));
        process(&mut page, self.started_at);
        page.text
    }

    pub(super) fn partition_metrics(&self) -> String {
        let (mut page, metrics) = (Page::default(), &self.shared.metrics);
        self.reports.iter().for_each(|report| report.write_partition_metrics(&mut page, metrics));
        page.text
    }
}

fn state(page: &mut Page, admin: &Admin) {
    let reloads = &admin.shared.metrics.reloads;
    page.gauge("weir_build_info", "Always 1, with the release as a label.");
    page.sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    page.gauge("weir_ready", "1 if /readyz says ready.");
    page.sample(&[], u8::from(admin.readiness.get().is_ok()));
    page.gauge("weir_threads", "Threads that relay, and so the cores that weir can use.");
    page.sample(&[], admin.threads);
    page.gauge("weir_connections_limit", "Client connections that may be open.");
    page.sample(&[], admin.max_connections);
    page.counter("weir_config_reloads_total", "Tries to reload the settings.");
    page.sample(&[("outcome", "applied")], reloads.succeeded.get());
    page.sample(&[("outcome", "rejected")], reloads.failed.get());
    page.gauge("weir_config_last_reload_successful", "0 while the config file is rejected.");
    page.sample(&[], 1 - reloads.last_failed.get());
    page.gauge(
        "weir_files_rejected",
        "Changed files of rules, users, certificates or secrets that weir could not take up.",
    );
    page.sample(
        &[],
        reloads
            .rejected_files
            .get()
            .map_or(0, |count| count.load(std::sync::atomic::Ordering::Relaxed)),
    );
}

fn connections(page: &mut Page, Shared { metrics, registry, .. }: &Shared) {
    page.gauge("weir_connections_open", "Client connections that are open.");
    page.sample(&[], registry.connections.len());
    page.counter("weir_connections_accepted_total", "Client connections accepted.");
    page.sample(&[], metrics.accepted.get());
    page.counter("weir_connections_closed_total", "Client connections closed.");
    for reason in CloseReason::ALL {
        page.sample(&[("reason", reason.label())], metrics.closed(reason).get());
    }
    page.counter("weir_requests_total", "Requests taken from clients.");
    page.by_api(&metrics.requests);
    page.counter("weir_bytes_total", "Bytes relayed.");
    page.sample(&[("direction", "to_broker")], metrics.traffic.to_broker.get());
    page.sample(&[("direction", "to_client")], metrics.traffic.to_client.get());
}

fn flow(page: &mut Page, Shared { pauses, memory, .. }: &Shared, open: &Connections) {
    let sum = |figure: fn(&ConnectionMetrics) -> u64| {
        open.iter().map(|connection| figure(connection)).sum::<u64>()
    };
    page.gauge("weir_in_flight_requests", "Requests that await their replies.");
    page.sample(&[], sum(|connection| connection.in_flight_requests.get()));
    page.gauge("weir_in_flight_bytes", "Bytes of the requests that await their replies.");
    page.sample(&[], sum(|connection| connection.in_flight_bytes.get()));

    let now = Instant::now();
    let pauses = Pause::ALL.map(|why| ([("reason", why.label())], pauses.of(why).totals(now)));
    page.counter("weir_pauses_total", "Times that weir stopped reading a socket.");
    pauses.iter().for_each(|(labels, totals)| page.sample(labels, totals.pauses));
    page.counter("weir_paused_seconds_total", "Time for which sockets were not read.");
    pauses.iter().for_each(|(labels, totals)| page.sample(labels, totals.time.as_secs_f64()));
    page.gauge("weir_paused_connections", "Sockets that are not being read.");
    pauses.iter().for_each(|(labels, totals)| page.sample(labels, totals.paused_now));

    page.gauge("weir_buffer_memory_used_bytes", "Memory in buffers and pipes.");
    page.sample(&[], memory.used());
    page.gauge("weir_buffer_memory_limit_bytes", "The limit on that memory.");
    page.sample(&[], memory.limit());
}

fn clients(page: &mut Page, Shared { metrics, .. }: &Shared, open: &Connections) {
    let clients = metrics.clients.iter().map(|entry| (entry.key().clone(), entry.value().clone()));
    let clients: BTreeMap<_, _> = clients.collect();
    page.counter("weir_client_bytes_total", "Bytes relayed for a client id.");
    for (id, traffic) in &clients {
        page.sample(&[("client_id", id), ("direction", "to_broker")], traffic.to_broker.get());
        page.sample(&[("client_id", id), ("direction", "to_client")], traffic.to_client.get());
    }
    page.counter("weir_client_paused_seconds_total", "Time that its requests waited in weir.");
    for (id, traffic) in &clients {
        page.sample(&[("client_id", id)], traffic.waited().as_secs_f64());
    }

    let (mut counts, mut paused) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    for connection in open {
        let Some(id) = connection.client_id.get() else { continue };
        let id = metrics.client_label(id);
        *counts.entry(id).or_default() += 1;
        connection.pauses().for_each(|why| *paused.entry((id, why.label())).or_default() += 1);
    }
    page.gauge("weir_client_connections", "Open connections of a client id.");
    counts.iter().for_each(|(id, count)| page.sample(&[("client_id", id)], count));
    page.gauge("weir_client_paused_connections", "Those on which a socket is not being read.");
    for ((id, reason), count) in paused {
        page.sample(&[("client_id", id), ("reason", reason)], count);
    }
}

fn brokers(page: &mut Page, Shared { cluster, .. }: &Shared, open: &Connections) {
    // A seed that is not known as a broker goes by its address.
    let label =
        |broker: &Broker| broker.id.map_or(broker.address().to_string(), |id| id.to_string());
    // One that has since proved to be a broker keeps what it counted before.
    let used = cluster.seeds().iter().filter(|seed| seed.metrics.latencies().next().is_some());
    let brokers = snapshot::brokers(cluster).into_iter().chain(used.cloned());
    let brokers: BTreeMap<_, _> = brokers.map(|broker| (label(&broker), broker)).collect();

    page.gauge("weir_broker_up", "0 if the cluster has dropped it, or weir's last try failed.");
    for broker in snapshot::brokers(cluster) {
        let is_up = broker.is_listed() && broker.failure().is_none();
        page.sample(&[("broker", &label(&broker))], u8::from(is_up));
    }
    page.gauge("weir_broker_oldest_request_seconds", "The longest wait for a reply that is due.");
    let waits = longest_waits(open);
    for (name, broker) in &brokers {
        let Some(id) = broker.id else { continue };
        page.sample(&[("broker", name)], waits.get(&id).copied().unwrap_or_default());
    }
    page.counter("weir_broker_throttled_replies_total", "Replies that announced a throttle.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.metrics.throttled_replies.get());
    }
    page.counter("weir_broker_throttled_seconds_total", "The time that they announced.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.metrics.throttled_millis.get() as f64 / 1000.0);
    }
    page.gauge("weir_produce_budget_limit_bytes", "The ceiling of a broker's produce budget.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.load.produce.budget.capacity());
    }
    page.gauge("weir_produce_budget_used_bytes", "Produce budget that is leased.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.load.produce.budget.used());
    }
    page.gauge("weir_produce_budget_size_bytes", "The size that the budget has given itself.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.load.produce.budget.window());
    }
    page.gauge("weir_broker_queue_delay_seconds", "The wait in a busy broker's own queue.");
    for (name, broker) in &brokers {
        let Some(delay) = broker.load.queue_delay() else { continue };
        page.sample(&[("broker", name)], delay.as_secs_f64());
    }
    page.counter("weir_held_back_total", "Times that one client's Produce waited for another's.");
    for (name, broker) in &brokers {
        for ((held, passing), times) in broker.load.produce.budget.overtakes() {
            let labels = [("broker", &**name), ("client_id", &held), ("for_client_id", &passing)];
            page.sample(&labels, times);
        }
    }
    page.counter("weir_reply_errors_total", "Error codes in Produce, Fetch and share replies.");
    for (name, broker) in &brokers {
        for ((slot, code), count) in broker.metrics.errors() {
            let (api, code) = (Api::slot_name(slot), code.to_string());
            page.sample(&[("broker", name), ("api", api), ("code", &code)], count);
        }
    }
    let latencies = |page: &mut Page, histogram: fn(&Latency) -> &Histogram| {
        for (name, broker) in &brokers {
            for (slot, latency) in broker.metrics.latencies() {
                page.buckets(
                    &[("broker", name), ("api", Api::slot_name(slot))],
                    histogram(latency),
                );
            }
        }
    };
    page.begin("weir_request_paused_seconds", "histogram", "Time that requests waited in weir.");
    latencies(page, |latency| &latency.paused);
    page.begin("weir_request_broker_seconds", "histogram", "Time from a request to its reply.");
    latencies(page, |latency| &latency.at_broker);
}

/// By node id. A broker that has frozen finishes no request, so its histograms show nothing.
fn longest_waits(open: &Connections) -> BTreeMap<i32, f64> {
    let mut waits = BTreeMap::<_, f64>::new();
    for connection in open {
        if let (Some(&id), Some((slot, sent))) = (connection.broker.get(), connection.oldest())
            && !Api::in_slot(slot).may_park()
            && !connection.is_throttled(Instant::now())
            && !connection.pauses().any(|why| why == Pause::ClientNotReading)
        {
            let longest = waits.entry(id).or_default();
            *longest = longest.max(sent.elapsed().as_secs_f64());
        }
    }
    waits
}

/// Under the names that Prometheus's own client libraries use.
fn process(page: &mut Page, started_at: SystemTime) {
    page.gauge("process_start_time_seconds", "When weir started, in Unix time.");
    page.sample(&[], unix_seconds(started_at));
    if let Some(usage) = Usage::read() {
        page.counter("process_cpu_seconds_total", "User and system CPU time.");
        page.sample(&[], usage.cpu_seconds);
        page.gauge("process_resident_memory_bytes", "Resident memory, less sockets and pipes.");
        page.sample(&[], usage.resident_bytes);
        page.gauge("process_virtual_memory_bytes", "Virtual memory.");
        page.sample(&[], usage.virtual_bytes);
        page.gauge("process_threads", "Threads of every kind.");
        page.sample(&[], usage.threads);
    }
    if let Some(open) = process::open_descriptors() {
        page.gauge("process_open_fds", "Open file descriptors.");
        page.sample(&[], open);
    }
    if let Some(most) = process::most_descriptors() {
        page.gauge("process_max_fds", "The limit on them.");
        page.sample(&[], most);
    }
}

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn certificates(page: &mut Page, Shared { metrics, .. }: &Shared) {
    page.gauge("weir_certificate_expiry_timestamp_seconds", "When a certificate in use runs out.");
    for (setting, at) in metrics.certificates.expiries() {
        page.sample(&[("setting", setting)], unix_seconds(at));
    }
}
