//! One broker, or one seed, and all that its connections share.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tracing::info;

use crate::address::HostPort;
use crate::flow::{Budget, Load, Memory};
use crate::lock::lock;
use crate::metrics::{BrokerMetrics, Figure};
use crate::wire::{Api, ApiVersions};

/// Longer than clients back off between two tries.
const JUST_NOW: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) struct Broker {
    /// `None` for a seed.
    pub id: Option<i32>,
    pub load: Arc<Load>,
    pub metrics: BrokerMetrics,
    reply_quota: OnceLock<Arc<Budget>>,
    known_since: Instant,
    /// Tenths of a second from then to its latest reply to a client, plus one.
    last_reply: Figure,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    address: HostPort,
    listed: bool,
    rack: Box<str>,
    /// The cluster id in its latest reply that had one.
    cluster_id: Option<Box<str>>,
    /// When and why the last try to reach it failed, if it did.
    failure: Option<(Instant, String)>,
    /// Some try to reach it at this address has succeeded.
    was_reached: bool,
    /// Each API with its first and last version, as weir itself was last told.
    versions: Option<Vec<(Api, i16, i16)>>,
}

impl State {
    fn at(address: HostPort) -> Self {
        Self {
            address,
            listed: true,
            rack: Box::default(),
            cluster_id: None,
            failure: None,
            was_reached: false,
            versions: None,
        }
    }
}

impl Broker {
    pub fn new(id: Option<i32>, address: HostPort, load: Arc<Load>) -> Arc<Self> {
        Arc::new(Self {
            id,
            load,
            metrics: BrokerMetrics::new(Api::SLOTS),
            reply_quota: OnceLock::new(),
            known_since: Instant::now(),
            last_reply: Figure::default(),
            state: Mutex::new(State::at(address)),
        })
    }

    /// Half the memory for held replies, so that a broker which freezes inside them leaves some.
    pub fn reply_quota(&self, memory: &Memory) -> Arc<Budget> {
        self.reply_quota.get_or_init(|| Budget::new(memory.held_replies.capacity() / 2)).clone()
    }

    pub fn note_reply(&self, now: Instant) {
        // Threads share this, so it is written only when it has changed.
        if self.last_reply.get() < self.stamp(now) {
            self.last_reply.set(self.stamp(now));
        }
    }

    pub fn has_replied_since(&self, then: Instant) -> bool {
        self.last_reply.get() >= self.stamp(then)
    }

    fn stamp(&self, time: Instant) -> u64 {
        time.saturating_duration_since(self.known_since).as_millis() as u64 / 100 + 1
    }

    pub fn address(&self) -> HostPort {
        lock(&self.state).address.clone()
    }

    /// Empty if it has none.
    pub fn rack(&self) -> Box<str> {
        lock(&self.state).rack.clone()
    }

    pub(super) fn note_rack(&self, rack: &str) {
        lock(&self.state).rack = rack.into();
    }

    /// Whether the cluster still names it as a live broker.
    pub fn is_listed(&self) -> bool {
        lock(&self.state).listed
    }

    /// Returns whether that is news.
    pub(super) fn mark_listed_at(&self, address: &HostPort) -> bool {
        let mut state = lock(&self.state);
        if state.address != *address {
            info!(broker = self.id, from = %state.address, to = %address, "a broker has moved");
            *state = State::at(address.clone());
        } else if !std::mem::replace(&mut state.listed, true) {
            info!(broker = self.id, "a broker is back");
        } else {
            return false;
        }
        true
    }

    pub(super) fn mark_unlisted(&self) {
        if std::mem::take(&mut lock(&self.state).listed) {
            info!(broker = self.id, "a broker has left");
        }
    }

    pub(super) fn cluster_id(&self) -> Option<Box<str>> {
        lock(&self.state).cluster_id.clone()
    }

    /// Returns the id that it showed before.
    pub(super) fn show_cluster_id(&self, id: Option<Box<str>>) -> Option<Box<str>> {
        std::mem::replace(&mut lock(&self.state).cluster_id, id)
    }

    pub fn versions(&self) -> Option<Vec<(Api, i16, i16)>> {
        lock(&self.state).versions.clone()
    }

    pub fn note_versions(&self, versions: &ApiVersions<'_>) {
        let known = versions.ranges().filter(|range| range.api.is_known()).take(Api::SLOTS);
        lock(&self.state).versions = Some(known.map(|it| (it.api, it.min, it.max)).collect());
    }

    pub fn failure(&self) -> Option<String> {
        lock(&self.state).failure.as_ref().map(|(_, why)| why.clone())
    }

    pub(super) fn failed_just_now(&self) -> bool {
        lock(&self.state).failure.as_ref().is_some_and(|(when, _)| when.elapsed() < JUST_NOW)
    }

    /// Notes how a try to reach it went.
    pub fn record<T>(&self, outcome: &Result<T, impl fmt::Display>) {
        match outcome {
            Ok(_) => self.note_reached(),
            Err(why) => lock(&self.state).failure = Some((Instant::now(), why.to_string())),
        }
    }

    pub fn note_reached(&self) {
        let mut state = lock(&self.state);
        (state.failure, state.was_reached) = (None, true);
    }

    pub fn was_reached(&self) -> bool {
        lock(&self.state).was_reached
    }
}
