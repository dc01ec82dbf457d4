//! What happened between one status and the next.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::errors;
use super::tracked::Tracked;
use crate::admin::status::{Broker, Connection, ErrorCount, HeldBack, Status};
use crate::admin::usage::{Client, Group, Topic};
use crate::flow::Pause;

/// Periods that a sparkline remembers.
const HISTORY: usize = 24;

pub(super) type History = VecDeque<f64>;

/// Rates are by the second.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// Its connections, brokers, clients, topics and groups have moved to the fields below.
    pub status: Status,
    pub connections: Vec<ConnectionActivity>,
    pub brokers: Vec<BrokerActivity>,
    pub clients: Vec<Tracked<Client>>,
    pub topics: Vec<Tracked<Topic>>,
    pub groups: Vec<Tracked<Group>>,
    /// New in this period, each with its client.
    pub errors: Vec<(String, ErrorCount)>,
    pub to_brokers: History,
    pub to_clients: History,
    /// As a part of what weir's threads could use.
    pub cpu: Option<f64>,
}

#[derive(Debug, Default)]
pub(super) struct ConnectionActivity {
    pub now: Connection,
    pub requests: f64,
    pub to_broker: f64,
    pub to_client: f64,
    /// The part of the period that it spent paused.
    pub paused: f64,
    /// The broker held it to a quota at some time in the period.
    pub was_throttled: bool,
    pub history: History,
}

#[derive(Debug, Default)]
pub(super) struct BrokerActivity {
    pub now: Broker,
    /// The mean over the period's prompt replies.
    pub reply_seconds: Option<f64>,
    pub throttled_seconds: f64,
    /// New in this period.
    pub held_back: Vec<HeldBack>,
    /// New in this period.
    pub errors: BTreeMap<String, u64>,
}

impl Activity {
    pub fn new(mut status: Status) -> Self {
        let connections = status.connections.drain(..);
        let connections = connections.map(|now| ConnectionActivity { now, ..Default::default() });
        let brokers = status.brokers.drain(..);
        let brokers = brokers.map(|now| BrokerActivity { now, ..Default::default() }).collect();
        Self {
            connections: connections.collect(),
            brokers,
            clients: status.clients.drain(..).map(Tracked::first).collect(),
            topics: status.topics.drain(..).map(Tracked::first).collect(),
            groups: status.groups.drain(..).map(Tracked::first).collect(),
            status,
            ..Self::default()
        }
    }

    /// Whether a whole period has passed, so that there are rates.
    pub fn is_measured(&self) -> bool {
        !self.to_brokers.is_empty()
    }

    pub fn advance(&mut self, mut status: Status) {
        let seconds = status.uptime_seconds - self.status.uptime_seconds;
        // weir was restarted, and its totals with it.
        if seconds <= 0.0 {
            *self = Self::new(status);
            return;
        }
        let (before, earlier_errors) = (&self.status, errors::totals(self));
        let (produced, fetched) = (status.bytes_to_brokers, status.bytes_to_clients);
        remember(&mut self.to_brokers, rate(produced, before.bytes_to_brokers, seconds));
        remember(&mut self.to_clients, rate(fetched, before.bytes_to_clients, seconds));
        let cpu_seconds = status.cpu_seconds.zip(before.cpu_seconds).map(|(now, then)| now - then);
        self.cpu = cpu_seconds.map(|used| used / seconds / status.threads.max(1) as f64);

        let mut earlier: HashMap<_, _> =
            self.connections.drain(..).map(|c| (c.now.id, c)).collect();
        for now in status.connections.drain(..) {
            let before = earlier.remove(&now.id).unwrap_or_default();
            self.connections.push(before.followed_by(now, seconds));
        }
        let key = |broker: &Broker| (broker.id, broker.address.clone());
        let mut earlier: HashMap<_, _> = self.brokers.drain(..).map(|b| (key(&b.now), b)).collect();
        for now in status.brokers.drain(..) {
            self.brokers.push(earlier.remove(&key(&now)).unwrap_or_default().followed_by(now));
        }
        Tracked::advance(&mut self.clients, status.clients.drain(..), seconds);
        Tracked::advance(&mut self.topics, status.topics.drain(..), seconds);
        Tracked::advance(&mut self.groups, status.groups.drain(..), seconds);
        self.status = status;
        self.errors = errors::new_since(&earlier_errors, errors::totals(self));
    }

    pub fn connections_to(&self, broker: &Broker) -> impl Iterator<Item = &ConnectionActivity> {
        self.connections.iter().filter(|ConnectionActivity { now, .. }| match broker.id {
            Some(id) => now.broker == Some(id),
            None => now.seed.as_ref() == Some(&broker.address),
        })
    }
}

impl ConnectionActivity {
    fn followed_by(mut self, now: Connection, seconds: f64) -> Self {
        let before = &self.now;
        let to_broker = rate(now.bytes_to_broker, before.bytes_to_broker, seconds);
        let to_client = rate(now.bytes_to_client, before.bytes_to_client, seconds);
        let requests = rate(now.requests, before.requests, seconds);
        // A wait is added to the total only when it ends.
        let is_stuck = !now.paused_by.is_empty() && !before.paused_by.is_empty() && requests == 0.0;
        let waited = (now.paused_seconds - before.paused_seconds) / seconds;
        let paused = if is_stuck { 1.0 } else { waited.clamp(0.0, 1.0) };
        remember(&mut self.history, to_broker + to_client);
        let was_throttled =
            now.throttled || before.throttled || now.throttled_seconds > before.throttled_seconds;
        Self { now, requests, to_broker, to_client, paused, was_throttled, history: self.history }
    }

    pub fn client(&self) -> &str {
        client_name(&self.now.client_id)
    }

    /// Why it is paused, or else why it was during this period.
    pub fn reasons(&self) -> &[String] {
        let has_resumed = self.now.paused_by.is_empty() && self.paused > 0.0;
        if has_resumed { &self.now.last_paused_by } else { &self.now.paused_by }
    }

    pub fn is_paused_by(&self, reasons: &[Pause]) -> bool {
        reasons.iter().any(|reason| self.reasons().iter().any(|label| label == reason.label()))
    }
}

impl BrokerActivity {
    fn followed_by(self, now: Broker) -> Self {
        let before = self.now;
        let replies = now.prompt_replies.saturating_sub(before.prompt_replies);
        let reply_seconds = now.prompt_reply_seconds - before.prompt_reply_seconds;
        let new_errors = now.errors.iter().filter_map(|(name, &count)| {
            let new = count.saturating_sub(before.errors.get(name).copied().unwrap_or(0));
            (new > 0).then(|| (name.clone(), new))
        });
        Self {
            reply_seconds: (replies > 0).then(|| reply_seconds / replies as f64),
            held_back: newly_held_back(&now.held_back, &before.held_back),
            throttled_seconds: now.throttled_seconds - before.throttled_seconds,
            errors: new_errors.collect(),
            now,
        }
    }

    pub fn name(&self) -> String {
        self.now
            .id
            .map_or_else(|| format!("seed {}", self.now.address), |id| format!("broker {id}"))
    }
}

fn newly_held_back(now: &[HeldBack], before: &[HeldBack]) -> Vec<HeldBack> {
    let new = now.iter().map(|pair| {
        let earlier = before.iter().find(|earlier| {
            (&earlier.client_id, &earlier.for_client_id) == (&pair.client_id, &pair.for_client_id)
        });
        let times = pair.times.saturating_sub(earlier.map_or(0, |earlier| earlier.times));
        HeldBack { times, ..pair.clone() }
    });
    new.filter(|pair| pair.times > 0).collect()
}

pub(super) fn client_name(client_id: &Option<String>) -> &str {
    client_id.as_deref().map_or("(connecting)", named)
}

pub(super) fn named(client_id: &str) -> &str {
    if client_id.is_empty() { "(no id)" } else { client_id }
}

pub(super) fn rate(now: u64, before: u64, seconds: f64) -> f64 {
    now.saturating_sub(before) as f64 / seconds
}

pub(super) fn remember(history: &mut History, value: f64) {
    if history.len() == HISTORY {
        history.pop_front();
    }
    history.push_back(value);
}
