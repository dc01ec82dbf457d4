//! Gathers the [`Status`] of a running weir.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Admin;
use super::process::Usage;
use super::status::{self, Awaited, ErrorCount, HeldBack, Share, Status, Watermarks};
use crate::cluster::{Broker, Cluster};
use crate::flow::Pause;
use crate::metrics::ErrorKey;
use crate::registry::ANONYMOUS;
use crate::registry::ConnectionMetrics;
use crate::session::Rules;
use crate::wire::{Api, ErrorCode};

impl Admin {
    pub fn status(&self) -> Status {
        let (shared, now) = (&self.shared, Instant::now());
        let ((_, rules), usage) = (shared.rules(), Usage::read());
        let not_ready_reason = self.readiness.get().err();
        let state = match not_ready_reason {
            None => "ready",
            Some(_) if self.readiness.is_draining() => "draining",
            Some(_) => "not_ready",
        };
        let connections = self.connections();
        let closed = shared.registry.departures.get().into_iter().map(|departed| {
            let client_id = departed.client_id.map(Into::into);
            let errors = describe_errors(departed.errors);
            status::ClosedConnection { id: departed.id, client_id, errors }
        });
        let mut status = Status {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime_seconds: (now - self.started).as_secs_f64(),
            state: state.to_owned(),
            not_ready_reason,
            cluster_id: shared.cluster.id().map(Into::into),
            threads: self.threads,
            cpu_seconds: usage.map(|usage| usage.cpu_seconds),
            resident_bytes: usage.map(|usage| usage.resident_bytes),
            buffer_memory: share(shared.memory.used(), shared.memory.limit()),
            watermarks: Watermarks {
                requests_high: rules.request_marks.high as u64,
                requests_low: rules.request_marks.low as u64,
                bytes_high: rules.byte_marks.high as u64,
                bytes_low: rules.byte_marks.low as u64,
            },
            closed_connections: closed.collect(),
            bytes_to_brokers: shared.metrics.traffic.to_broker.get(),
            bytes_to_clients: shared.metrics.traffic.to_client.get(),
            brokers: brokers(&shared.cluster)
                .iter()
                .map(|broker| describe_broker(broker, &shared.cluster))
                .collect(),
            connections: connections.iter().map(|c| describe_connection(c, &rules, now)).collect(),
            ..Status::default()
        };
        self.reports.iter().for_each(|report| report.write_status(&mut status));
        status
    }

    /// A copy of the list, so that no connection waits on a lock while a page is written.
    pub(super) fn connections(&self) -> Vec<Arc<ConnectionMetrics>> {
        let connections = self.shared.registry.connections.iter();
        let mut connections: Vec<_> = connections.map(|connection| connection.clone()).collect();
        connections.sort_by_key(|connection| connection.id);
        connections
    }
}

/// The known brokers, and the seeds that are none of them.
pub(super) fn brokers(cluster: &Cluster) -> Vec<Arc<Broker>> {
    let mut brokers = cluster.brokers();
    for seed in cluster.seeds() {
        if !brokers.iter().any(|broker| broker.address() == seed.address()) {
            brokers.push(seed.clone());
        }
    }
    brokers
}

pub(super) fn error_name(code: i16) -> String {
    ErrorCode(code).to_string()
}

fn describe_broker(broker: &Broker, cluster: &Cluster) -> status::Broker {
    let failure = broker.failure();
    let health = match failure {
        _ if !broker.is_listed() => "left",
        Some(_) => "unreachable",
        None => "up",
    };
    // A broker delays its answer to a wrong password on purpose.
    let is_prompt = |api: Api| !api.may_park() && api != Api::SASL_AUTHENTICATE;
    let prompt = broker.metrics.latencies().filter(|&(slot, _)| is_prompt(Api::in_slot(slot)));
    let prompt: Vec<_> = prompt.map(|(_, latency)| &latency.at_broker).collect();
    let mut errors = BTreeMap::new();
    for ((_api, code), count) in broker.metrics.errors() {
        *errors.entry(error_name(code)).or_default() += count;
    }
    let budget = &broker.load.produce.budget;
    let held_back = |((held, passing), times): ((Arc<str>, Arc<str>), _)| HeldBack {
        client_id: held.to_string(),
        for_client_id: passing.to_string(),
        times,
    };
    status::Broker {
        id: broker.id,
        address: broker.address().to_string(),
        port: broker.id.and_then(|id| cluster.port_of(id)),
        health: health.to_owned(),
        failure,
        produce_budget: share(budget.used(), budget.capacity()),
        produce_budget_size_bytes: Some(budget.window() as u64),
        queue_delay_seconds: broker.load.queue_delay().map(|delay| delay.as_secs_f64()),
        held_back: budget.overtakes().into_iter().map(held_back).collect(),
        prompt_replies: prompt.iter().map(|histogram| histogram.count()).sum(),
        prompt_reply_seconds: prompt.iter().fold(0.0, |sum, one| sum + one.sum().as_secs_f64()),
        throttled_seconds: broker.metrics.throttled_millis.get() as f64 / 1000.0,
        errors,
    }
}

fn describe_connection(
    connection: &ConnectionMetrics,
    rules: &Rules,
    now: Instant,
) -> status::Connection {
    let label = |reason: Pause| reason.label().to_owned();
    let seconds_since = |then| now.saturating_duration_since(then).as_secs_f64();
    status::Connection {
        id: connection.id,
        peer: connection.peer.to_string(),
        port: connection.port,
        broker: connection.broker.get().copied(),
        seed: connection.seed.get().map(ToString::to_string),
        principal: connection.printable_principal().unwrap_or_else(|| ANONYMOUS.into()),
        client_id: connection.client_id.get().map(ToString::to_string),
        software: connection.software.get().map(ToString::to_string),
        priority: connection
            .client_id
            .get()
            .map(|id| rules.priorities.of(id, connection.principal()).label().to_owned()),
        age_seconds: seconds_since(connection.opened),
        requests: connection.requests.get(),
        bytes_to_broker: connection.traffic.to_broker.get(),
        bytes_to_client: connection.traffic.to_client.get(),
        in_flight_requests: connection.in_flight_requests.get(),
        in_flight_bytes: connection.in_flight_bytes.get(),
        oldest_request: connection.oldest().map(|(slot, sent)| Awaited {
            api: Api::slot_name(slot).to_owned(),
            seconds: seconds_since(sent),
            may_park: Api::in_slot(slot).may_park(),
        }),
        paused_by: connection.pauses().map(label).collect(),
        last_paused_by: connection.last_pauses().map(label).collect(),
        paused_seconds: connection.traffic.waited().as_secs_f64(),
        catching_up: connection.is_catching_up.load(Relaxed),
        throttled_seconds: connection.throttled_millis.get() as f64 / 1000.0,
        throttled: connection.is_throttled(now),
        errors: describe_errors(connection.errors.get()),
        ..status::Connection::default()
    }
}

fn describe_errors(errors: BTreeMap<ErrorKey, u64>) -> Vec<ErrorCount> {
    let describe = |((slot, code, topic), count)| ErrorCount {
        api: Api::slot_name(slot).to_owned(),
        error: error_name(code),
        topic,
        count,
    };
    errors.into_iter().map(describe).collect()
}

fn share(used: usize, limit: usize) -> Share {
    Share { used_bytes: used as u64, limit_bytes: limit as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_go_by_kafkas_names() {
        let names = [6, -1, 250].map(error_name);
        assert_eq!(names, ["NOT_LEADER_OR_FOLLOWER", "UNKNOWN_SERVER_ERROR", "ERROR_250"]);
    }
}
