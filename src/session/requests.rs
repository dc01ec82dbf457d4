//! From client to broker: each request is admitted at its head, and then streams.

use std::time::{Duration, Instant};

use super::hold::Hold;
use super::in_flight::{Answer, Expected};
use super::login::Login;
use super::policy::Ruling;
use super::screening::bad_request;
use super::{Close, Pass, Session, Step, Stop, Turn};
use crate::flow::{Lease, Memory, Stopwatch};
use crate::metrics::{Pause, Side, printable};
use crate::wire::{Api, ReadError, RequestHead};

/// Reasons that belong to the next request, and lift when it is tried again.
const TRIED_AGAIN: [Pause; 6] = [
    Pause::Background,
    Pause::Memory,
    Pause::Login,
    Pause::RateLimit,
    Pause::ConnectionLimit,
    Pause::ProduceBudget,
];

#[derive(Debug)]
pub(super) struct Requests {
    /// Of the request that has been admitted.
    left: usize,
    fate: Fate,
    /// Some of the next head has arrived.
    has_partial_head: bool,
    /// A request that had been admitted will never be finished.
    was_cut: bool,
    pub client_has_left: bool,
    /// Even if it still waits at the gate.
    pub has_seen_unacknowledged: bool,
    pub hold: Hold,
    /// For requests with acks=0, which have no reply to return it on.
    until_written: Lease,
    /// How long weir has waited for the client to finish this request.
    pub waited: Stopwatch,
    pub paused_since: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    InFlight,
    Unacknowledged,
    /// weir answers it, so the broker never sees it.
    Dropped,
}

impl Requests {
    pub fn new(memory: &Memory) -> Self {
        Self {
            left: 0,
            fate: Fate::InFlight,
            has_partial_head: false,
            was_cut: false,
            client_has_left: false,
            has_seen_unacknowledged: false,
            hold: Hold::new(&memory.held_requests, None),
            until_written: Lease::default(),
            waited: Stopwatch::default(),
            paused_since: None,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.left > 0
    }

    pub fn is_unfinished(&self) -> bool {
        self.has_begun() || self.has_partial_head
    }

    pub fn is_unacknowledged(&self) -> bool {
        self.fate == Fate::Unacknowledged
    }

    pub fn opaque(&self) -> usize {
        if self.fate == Fate::Dropped { 0 } else { self.left }
    }
}

impl Session {
    /// Whether the broker has been sent only part of a request.
    pub fn is_inside_request(&self) -> bool {
        self.requests.has_begun() || self.requests.was_cut
    }

    pub(super) fn pass_requests(
        &mut self,
        pass: &mut Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Stop, Close> {
        loop {
            if self.requests.has_begun() {
                let length = match self.requests.fate {
                    Fate::Dropped => pass.replace(self.requests.left, &[]),
                    _ => pass.forward(self.requests.left),
                };
                self.advance_request(length, turn.now);
                if self.requests.has_begun() {
                    return Ok(Stop::Hungry);
                }
            }
            if !self.gate(Side::Client).is_open_but_for(&TRIED_AGAIN) {
                self.stop_queueing(turn.now);
                return Ok(Stop::Paused);
            }
            if pass.rest().is_empty() {
                return Ok(Stop::Hungry);
            }
            let step = self.begin_request(pass, turn)?;
            self.requests.has_partial_head = step == Step::Hungry;
            for reason in TRIED_AGAIN {
                self.set_pause(Side::Client, reason, step == Step::Wait(reason), turn.now);
            }
            if !matches!(step, Step::Wait(Pause::ProduceBudget | Pause::Background)) {
                self.leases.stop_waiting();
            }
            match step {
                Step::Done => {}
                Step::Hungry => return Ok(Stop::Hungry),
                Step::Again => return Ok(Stop::Again),
                Step::Wait(_) => return Ok(Stop::Paused),
            }
        }
    }

    pub(super) fn advance_request(&mut self, length: usize, now: Instant) {
        self.requests.left -= length;
        if !self.requests.has_begun() {
            self.requests.waited.reset();
            self.update_client_gate(now);
        }
    }

    /// These reasons apply between frames: a request that has begun is always finished.
    pub(super) fn update_client_gate(&mut self, now: Instant) {
        if !self.requests.has_begun() {
            for (reason, raised) in [
                (Pause::RequestsInFlight, self.in_flight.requests.is_tripped()),
                (Pause::BytesInFlight, self.in_flight.bytes.is_tripped()),
                (Pause::Closing, self.closing.is_some()),
            ] {
                self.set_pause(Side::Client, reason, raised, now);
            }
        }
    }

    pub(super) fn return_written_leases(&mut self, now: Instant) {
        if !(self.requests.has_begun() && self.requests.is_unacknowledged()) {
            self.leases.complete(std::mem::take(&mut self.requests.until_written), now, now);
        }
    }

    /// What is granted to a connection that cannot go on would be lost to the others.
    fn stop_queueing(&mut self, now: Instant) {
        self.leases.stop_waiting();
        self.requests.hold.release();
        // The request may never be tried again, and then nothing else would lift these.
        for reason in TRIED_AGAIN {
            self.set_pause(Side::Client, reason, false, now);
        }
    }

    /// Notes that no more will be taken from the client. Returns whether that cuts a request.
    pub fn end_requests(&mut self, now: Instant) -> bool {
        let is_cut = self.requests.is_unfinished();
        self.requests.was_cut |= self.requests.has_begun();
        if self.requests.has_begun() && self.requests.fate != Fate::Unacknowledged {
            let lease = self.in_flight.pop_newest(&self.rules).map(|unsent| unsent.lease);
            self.leases.give_back(lease.unwrap_or_default());
        }
        (self.requests.left, self.requests.has_partial_head) = (0, false);
        self.stop_queueing(now);
        is_cut
    }

    fn begin_request(&mut self, pass: &mut Pass<'_>, turn: Turn<'_>) -> Result<Step, Close> {
        if let Some(refusal) = self.refusal.take() {
            return self.continue_refusal(refusal, pass, turn);
        }
        let Some(&prefix) = pass.rest().first_chunk() else { return Ok(Step::Hungry) };
        let size = self.request_size(prefix)?;
        if let Some(wait) = self.await_login(turn.now) {
            self.requests.hold.release();
            return Ok(wait);
        }
        if let Login::BareTokens { left } = self.login {
            self.login =
                if left > 1 { Login::BareTokens { left: left - 1 } } else { Login::Framed };
            let token = (Api::SASL_AUTHENTICATE, 0, 0);
            self.admit(token, size, Some(Answer::BareToken), Lease::default(), turn.now);
            return Ok(Step::Done);
        }

        let arrived = pass.rest().get(..RequestHead::LONGEST).unwrap_or(pass.rest());
        let head = match RequestHead::read(arrived, size) {
            Ok(head) => head,
            Err(ReadError::Short) if arrived.len() < RequestHead::LONGEST => {
                let longest = size.min(RequestHead::LONGEST);
                return Ok(self.requests.hold.reserve(longest, pass, turn.waker));
            }
            Err(ReadError::Short) => return Err(bad_request("its header is too long")),
            Err(ReadError::Malformed(why)) => return Err(bad_request(why.0)),
        };
        self.identify(&head);
        self.requests.has_seen_unacknowledged |= !head.expects_reply;
        let (answer, patch) = match self.judge(&head, size, pass, turn)? {
            Ruling::Pass => (self.route(&head)?, None),
            Ruling::Patch(patch) => (self.route(&head)?, Some(patch)),
            Ruling::Answer(answer) => (Some(answer), None),
            Ruling::Stop(step) => return Ok(step),
        };
        self.requests.hold.release();
        if let Some(step) = self.await_whole_fetch(head.api, size, pass) {
            return Ok(step);
        }

        let mut lease = Lease::default();
        if !matches!(answer, Some(Answer::Local(_))) {
            lease = match self.take_lease(head.api, size, pass, turn) {
                Ok(lease) => lease,
                Err(step) => return Ok(step),
            };
        }
        let mut tuned = None;
        if head.api == Api::FETCH && matches!(answer, Some(Answer::FromBroker)) {
            tuned = self.tune_fetch(&head, size, patch.as_ref(), pass, turn.now);
        }
        self.admit((head.api, head.version, head.correlation_id), size, answer, lease, turn.now);
        if let Some(patch) = tuned.or(patch) {
            self.apply(&patch, pass, turn);
        }
        Ok(Step::Done)
    }

    fn identify(&mut self, head: &RequestHead<'_>) {
        if self.client_traffic.is_none() {
            let id = self.seen.client_id.get_or_init(|| printable(head.client_id));
            self.client_traffic = Some(self.shared.metrics.client(id));
            self.follow_priority();
        }
        if head.api == Api::API_VERSIONS && (3..=5).contains(&head.version) {
            let mut body = head.body.clone();
            if let (Ok(name), Ok(version)) = (body.string(), body.string()) {
                self.seen.software.get_or_init(|| printable(&[name, version].join(&b' ')));
            }
        }
    }

    pub(super) fn admit(
        &mut self,
        (api, version, correlation_id): (Api, i16, i32),
        size: usize,
        answer: Option<Answer>,
        lease: Lease,
        now: Instant,
    ) {
        self.shared.metrics.requests[api.slot()].add(1);
        self.seen.requests.add(1);
        if api == Api::SYNC_GROUP {
            self.seen.note_rebalance(now);
        }
        let paused = self.requests.paused_since.take().map_or(Duration::ZERO, |since| now - since);
        self.broker.metrics.latency(api.slot()).paused.observe(paused);
        if !paused.is_zero() {
            self.seen.traffic.add_wait(paused);
            self.client_traffic.iter().for_each(|traffic| traffic.add_wait(paused));
        }
        self.use_turn();

        self.requests.left = size;
        self.requests.fate = match answer {
            None => Fate::Unacknowledged,
            Some(Answer::Local(_)) => Fate::Dropped,
            Some(_) => Fate::InFlight,
        };
        if let Some(answer) = answer {
            let request_size = size as u32;
            let expected =
                Expected { correlation_id, api, version, request_size, sent: now, lease, answer };
            self.in_flight.push(expected, &self.rules);
        } else {
            self.in_flight.note_unacknowledged(correlation_id, version);
            self.leases.merge(&mut self.requests.until_written, lease);
        }
    }
}
