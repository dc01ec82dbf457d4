//! The requests that await replies, in the order in which the broker will answer them.

use std::collections::VecDeque;
use std::time::Instant;

use super::Rules;
use super::chain::Places;
use super::filter::{LocalReply, Reply, Request};
use crate::flow::{Lease, Watermark};
use crate::wire::Api;

#[derive(Debug)]
pub(super) struct Expected {
    pub correlation_id: i32,
    pub api: Api,
    pub version: i16,
    pub request_size: u32,
    pub sent: Instant,
    pub lease: Lease,
    pub answer: Answer,
    /// The filters that follow its reply.
    pub followers: Places,
}

#[derive(Debug)]
pub(super) enum Answer {
    FromBroker,
    /// A SASL token, which has no header.
    BareToken,
    /// weir's own reply, which still waits for those before it.
    Local(Box<LocalReply>),
}

impl Expected {
    pub fn of(request: &Request<'_>) -> Self {
        let head = &request.head;
        Self {
            correlation_id: head.correlation_id,
            api: head.api,
            version: head.version,
            answer: Answer::FromBroker,
            ..Self::bare_token(request.size, request.now)
        }
    }

    pub fn bare_token(size: usize, now: Instant) -> Self {
        Self {
            correlation_id: 0,
            api: Api::SASL_AUTHENTICATE,
            version: 0,
            request_size: size as u32,
            sent: now,
            lease: Lease::default(),
            answer: Answer::BareToken,
            followers: Places::default(),
        }
    }

    pub fn reply(&self, size: usize, now: Instant) -> Reply {
        Reply { api: self.api, version: self.version, size, sent: self.sent, now }
    }
}

#[derive(Debug, Default)]
pub(super) struct InFlight {
    queue: VecDeque<Expected>,
    pub requests: Watermark,
    pub bytes: Watermark,
    parked: u32,
    unacknowledged: Option<Unacknowledged>,
}

/// The span of ids sent with acks=0. Kafka never answers them, but Event Hubs does.
#[derive(Clone, Copy, Debug)]
struct Unacknowledged {
    first: i32,
    last: i32,
    version: i16,
}

impl InFlight {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether the broker may be sitting on one of them through no fault of its own.
    pub fn has_parked(&self) -> bool {
        self.parked > 0
    }

    pub fn front_mut(&mut self) -> Option<&mut Expected> {
        self.queue.front_mut()
    }

    pub fn front(&self) -> Option<&Expected> {
        self.queue.front()
    }

    pub fn push(&mut self, expected: Expected, rules: &Rules) {
        let bytes = self.bytes.level() + expected.request_size as usize;
        self.parked += u32::from(expected.api.may_park());
        // Most of a gateway's connections never have a second, and a queue starts at four.
        self.queue.reserve_exact(usize::from(self.queue.capacity() == 0));
        self.queue.push_back(expected);
        self.set_levels(bytes, rules);
    }

    pub fn pop_oldest(&mut self, rules: &Rules) -> Option<Expected> {
        self.queue.pop_front().inspect(|expected| self.subtract(expected, rules))
    }

    pub fn pop_newest(&mut self, rules: &Rules) -> Option<Expected> {
        self.queue.pop_back().inspect(|expected| self.subtract(expected, rules))
    }

    /// Measures the same levels against changed marks.
    pub fn apply(&mut self, rules: &Rules) {
        self.set_levels(self.bytes.level(), rules);
    }

    fn subtract(&mut self, expected: &Expected, rules: &Rules) {
        self.parked -= u32::from(expected.api.may_park());
        self.set_levels(self.bytes.level() - expected.request_size as usize, rules);
    }

    fn set_levels(&mut self, bytes: usize, rules: &Rules) {
        self.requests.set(self.queue.len(), rules.request_marks);
        self.bytes.set(bytes, rules.byte_marks);
    }

    pub fn note_unacknowledged(&mut self, id: i32, version: i16) {
        let first = self.unacknowledged.map_or(id, |span| span.first);
        self.unacknowledged = Some(Unacknowledged { first, last: id, version });
    }

    /// The Produce version of `id`, if it may have been sent with acks=0.
    pub fn unacknowledged_version(&self, id: i32) -> Option<i16> {
        let Unacknowledged { first, last, version } = self.unacknowledged?;
        (id.wrapping_sub(first) as u32 <= last.wrapping_sub(first) as u32).then_some(version)
    }
}
