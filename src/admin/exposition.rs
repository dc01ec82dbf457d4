//! The metrics in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::time::Instant;

use crate::cluster::Broker;
use crate::metrics::{CloseReason, ConnectionMetrics, Histogram, Latency, Pause};
use crate::session::Shared;
use crate::wire::Api;

pub(super) fn render(shared: &Shared) -> String {
    let mut page = Page::default();
    connections(&mut page, shared);
    flow(&mut page, shared);
    brokers(&mut page, shared);
    page.text
}

fn connections(page: &mut Page, Shared { metrics, .. }: &Shared) {
    page.gauge("weir_connections_open", "Client connections that are open.");
    page.sample(&[], metrics.connections.len());
    page.counter("weir_connections_accepted_total", "Client connections accepted.");
    page.sample(&[], metrics.accepted.get());
    page.counter("weir_connections_closed_total", "Client connections closed.");
    for reason in CloseReason::ALL {
        page.sample(&[("reason", reason.label())], metrics.closed(reason).get());
    }
    page.counter("weir_requests_total", "Requests taken from clients.");
    for (slot, count) in metrics.requests.iter().enumerate().filter(|(_, count)| count.get() > 0) {
        page.sample(&[("api", Api::slot_name(slot))], count.get());
    }
    page.counter("weir_bytes_total", "Bytes relayed.");
    page.sample(&[("direction", "to_broker")], metrics.traffic.to_broker.get());
    page.sample(&[("direction", "to_client")], metrics.traffic.to_client.get());
}

fn flow(page: &mut Page, Shared { metrics, memory, .. }: &Shared) {
    let sum = |figure: fn(&ConnectionMetrics) -> u64| {
        metrics.connections.iter().map(|connection| figure(&connection)).sum::<u64>()
    };
    page.gauge("weir_in_flight_requests", "Requests that await their replies.");
    page.sample(&[], sum(|connection| connection.in_flight_requests.get()));
    page.gauge("weir_in_flight_bytes", "Bytes of the requests that await their replies.");
    page.sample(&[], sum(|connection| connection.in_flight_bytes.get()));

    let now = Instant::now();
    let pauses = Pause::ALL.map(|why| ([("reason", why.label())], metrics.pauses(why).totals(now)));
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

fn brokers(page: &mut Page, Shared { cluster, .. }: &Shared) {
    // A seed that is not known as a broker goes by its address.
    let label =
        |broker: &Broker| broker.id.map_or(broker.address().to_string(), |id| id.to_string());
    let brokers = cluster.brokers().into_iter().chain(cluster.seeds().iter().cloned());
    let brokers: BTreeMap<_, _> = brokers.map(|broker| (label(&broker), broker)).collect();

    page.gauge("weir_produce_budget_used_bytes", "Produce budget that is leased.");
    for (name, broker) in &brokers {
        page.sample(&[("broker", name)], broker.produce_budget.used());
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

/// Samples belong to the family that was begun last. Writing to a `String` cannot fail.
#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn counter(&mut self, name: &'static str, help: &str) {
        self.begin(name, "counter", help);
    }

    fn gauge(&mut self, name: &'static str, help: &str) {
        self.begin(name, "gauge", help);
    }

    fn begin(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.line("", labels, value);
    }

    fn buckets(&mut self, labels: &[(&str, &str)], histogram: &Histogram) {
        let mut total = 0;
        for (bound, count) in histogram.cumulative() {
            let bound = bound.map_or("+Inf".to_owned(), |bound| bound.as_secs_f64().to_string());
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), count);
            total = count;
        }
        self.line("_sum", labels, histogram.sum().as_secs_f64());
        self.line("_count", labels, total);
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        self.text.extend([self.family, suffix]);
        for (index, (name, value)) in labels.iter().enumerate() {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let _ = write!(self.text, "{}{name}=\"{value}\"", if index == 0 { '{' } else { ',' });
        }
        let _ = writeln!(self.text, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}
