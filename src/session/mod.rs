//! One connection's state. It does no I/O: it takes bytes and the time, and returns decisions.
//!
//! This file has its life from wake-up to wake-up, and `requests` and `replies` have its frames.

mod chain;
mod close;
mod closing;
mod edits;
pub(crate) mod filter;
mod hold;
mod in_flight;
mod local;
mod pass;
mod replies;
mod requests;
mod sasl;
mod screening;
mod shared;
mod side;
mod stand_in;
mod tally;
#[cfg(test)]
pub(crate) mod tests;
mod walk;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use tracing::trace;

pub(crate) use chain::Chain;
pub(crate) use close::Close;
pub(crate) use closing::Event;
pub(crate) use edits::Edits;
pub(crate) use pass::{Pass, Stop};
pub(crate) use shared::{Rules, Shared};
pub(crate) use side::Side;

use crate::cluster::{Broker, Entrance};
use crate::flow::{Gate, Leases, Pause, Priority};
use crate::metrics::{CloseReason, Traffic};
use crate::registry::Registration;
use chain::{Attachments, Places};
use closing::{Closing, Owed};
use filter::Attached;
use in_flight::InFlight;
use replies::Replies;
use requests::Requests;
use sasl::SaslPhase;
use stand_in::StandIn;

/// The time at which a session is driven, and how to have it driven again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment<'a> {
    pub now: Instant,
    pub waker: &'a Waker,
}

#[derive(Debug)]
pub(crate) struct Session {
    shared: Arc<Shared>,
    rules: Arc<Rules>,
    rules_generation: u32,
    broker: Arc<Broker>,
    stand_in: Option<Box<StandIn>>,
    seen: Registration,
    client_traffic: Option<Arc<Traffic>>,
    requests: Requests,
    replies: Replies,
    in_flight: InFlight,
    leases: Leases,
    priority: Priority,
    sasl: SaslPhase,
    filters: Attachments,
    /// By [`Side`].
    gates: [Gate; 2],
    /// The broker will not read this connection before then.
    throttled_until: Option<Instant>,
    closing: Closing,
}

impl Session {
    pub fn new(
        shared: Arc<Shared>,
        broker: Arc<Broker>,
        seen: Registration,
        stands_in_for: Option<Entrance>,
    ) -> Self {
        if let Some(id) = broker.id {
            seen.broker.get_or_init(|| id);
        } else {
            seen.seed.get_or_init(|| broker.address().to_string().into());
        }
        let (rules_generation, rules) = shared.rules();
        Self {
            requests: Requests::default(),
            replies: Replies::default(),
            in_flight: InFlight::default(),
            leases: Leases::new(broker.load.clone()),
            priority: Priority::Normal,
            sasl: SaslPhase::default(),
            filters: Attachments::default(),
            gates: Default::default(),
            throttled_until: None,
            closing: Closing::default(),
            client_traffic: None,
            stand_in: stands_in_for.map(|entrance| StandIn::new(entrance, &shared, &seen.waker)),
            shared,
            rules,
            rules_generation,
            broker,
            seen,
        }
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub fn seen(&self) -> &Registration {
        &self.seen
    }

    pub fn gate(&self, from: Side) -> &Gate {
        &self.gates[from as usize]
    }

    /// Takes up what has changed while the connection slept.
    pub fn wake(&mut self, now: Instant) {
        if self.rules_generation != self.shared.generation() {
            self.follow_rules(now);
        }
        self.leave_if_rerouted(now);
        // A client that has left can send nothing again, so what it sent is still forwarded.
        if self.rules.shutting_down && !self.closing.has_client_left() {
            self.closing.ask_for(Close::new(CloseReason::Shutdown, "weir is shutting down"));
            self.update_client_gate(now);
        }
    }

    /// Decides what becomes of bytes read from one side. All earlier output for the other side
    /// must have been written, unless `pass` says that it has not.
    pub fn pass(&mut self, from: Side, pass: &mut Pass<'_>, moment: Moment<'_>) -> Stop {
        let stop = match from {
            Side::Client => self.pass_requests(pass, moment),
            Side::Broker => self.pass_replies(pass, moment),
        };
        stop.unwrap_or_else(|close| {
            self.report(from, Event::Refused(close), moment.now);
            Stop::Again
        })
    }

    /// How many of the coming bytes need not be seen, and may go round [`Session::pass`].
    pub fn opaque(&self, from: Side) -> usize {
        let (opaque, followers) = match from {
            Side::Client => (self.requests.opaque(), self.requests.followers),
            Side::Broker => (self.replies.opaque(), self.replies.followers),
        };
        self.filters.among(followers).map(|filter| filter.opaque(from)).fold(opaque, usize::min)
    }

    /// How much of the frame that has begun has not been passed yet.
    pub fn rest_of_frame(&self, from: Side) -> usize {
        match from {
            Side::Client => self.requests.left,
            Side::Broker => self.replies.left,
        }
    }

    /// Whether bytes that were only peeked at may be spliced. A client on the same machine can send
    /// pages that it still owns, and rewrite them after weir has looked. A guard needs its own copy.
    pub fn trusts_peeks(&self, from: Side) -> bool {
        from == Side::Broker || !self.rules.filters.has_guard
    }

    /// Notes that `length` opaque bytes were passed on unseen.
    pub fn bypass(&mut self, from: Side, length: usize, now: Instant) {
        match from {
            Side::Client => self.bypass_request(length, now),
            Side::Broker => self.bypass_reply(length),
        }
    }

    /// Adds to the metrics the bytes that are about to go on from one side.
    pub fn count(&self, from: Side, bytes: usize) {
        if bytes > 0 {
            let counted = [&self.shared.metrics.traffic, &self.seen.traffic];
            for traffic in counted.into_iter().chain(self.client_traffic.as_deref()) {
                match from {
                    Side::Client => traffic.to_broker.add(bytes as u64),
                    Side::Broker => traffic.to_client.add(bytes as u64),
                }
            }
        }
    }

    /// Memory already charged for the bytes that a pass left unconsumed.
    pub fn held(&self, from: Side) -> usize {
        match from {
            Side::Client => self.requests.hold.bytes(),
            Side::Broker => self.replies.hold.bytes(),
        }
    }

    /// Notes whether output made from one side's bytes is waiting for the other side to read.
    pub fn set_output_waiting(&mut self, from: Side, waiting: bool, now: Instant) {
        let reason = match from {
            Side::Client => Pause::BrokerNotReading,
            Side::Broker => Pause::ClientNotReading,
        };
        self.set_pause(from, reason, waiting, now);
        if from == Side::Client && !waiting {
            self.return_written_leases(now);
        }
    }

    pub fn report(&mut self, from: Side, event: Event, now: Instant) {
        self.closing.note(from, event, self.owed(), &self.broker, now);
        if self.closing.has_ended(Side::Client) {
            self.end_requests(now);
        }
        if self.closing.has_client_left() {
            self.filters.tell(Places::ALL, |filter| filter.client_left());
        }
    }

    /// Whether nothing more is to be read from a side.
    pub fn has_ended(&self, from: Side) -> bool {
        self.closing.has_ended(from)
    }

    /// Ends a wake-up. Returns why the connection is over, or else when it must next be woken
    /// even if no byte moves.
    pub fn rest(&mut self, has_moved: bool, now: Instant) -> Result<Option<Instant>, Close> {
        let owed = self.owed();
        let has_farewell = || self.filters.among(Places::ALL).any(Attached::has_farewell);
        let ending = self.closing.check(owed, has_moved, has_farewell, now);
        let [client, broker] = &self.gates;
        self.seen.in_flight_requests.set(self.in_flight.requests.level() as u64);
        self.seen.in_flight_bytes.set(self.in_flight.bytes.level() as u64);
        self.seen.set_pauses(client.bits() | broker.bits());
        self.seen.set_oldest(self.in_flight.front().map(|next| (next.api.slot(), next.sent)));
        self.seen.set_stake(self.closing.stake(owed));

        let deadlines = [
            ending?,
            self.watch_client(now)?,
            self.watch_broker(now)?,
            self.leases.watch(self.are_leases_held_up(now), now),
        ];
        Ok(deadlines.into_iter().flatten().min())
    }

    /// What weir itself has left to tell the broker.
    pub fn farewell(&mut self, close: &Close) -> Vec<u8> {
        let mut requests = Vec::new();
        if self.closing.may_say_farewell(close, self.owed()) {
            self.filters.tell(Places::ALL, |it| requests.extend(it.farewell().unwrap_or_default()));
        }
        requests
    }

    /// Whether the client has left with every request answered, so that no close can lose a byte.
    pub fn is_settled(&self) -> bool {
        self.is_idle() && self.closing.is_settled(self.owed())
    }

    /// Notes that weir has just logged this connection in, for `lifetime` if that is limited.
    pub fn logged_in(&mut self, lifetime: Option<Duration>, since: Instant) {
        self.sasl = SaslPhase::by_weir(lifetime, since);
        // The broker has answered, so it is reading again.
        self.throttled_until = None;
    }

    /// Whether a request waits for weir to log in again, and the broker's socket is free for it.
    pub fn wants_login(&self) -> bool {
        self.sasl.is_renewal_due()
            && self.is_idle()
            && !self.gate(Side::Client).has(Pause::BrokerNotReading)
            && !self.gate(Side::Broker).has(Pause::ClientNotReading)
    }

    /// Whether no frame has begun and none is expected.
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && !self.requests.has_begun() && !self.replies.has_begun()
    }

    /// Why no further request will be taken.
    #[cfg(any(test, fuzzing))]
    pub fn closing(&self) -> Option<&Close> {
        self.closing.asked_for()
    }

    /// What has gone wrong, though the connection may still be winding down.
    #[cfg(any(test, fuzzing))]
    pub fn fault(&self) -> Option<&Close> {
        self.closing.fault()
    }

    fn follow_rules(&mut self, now: Instant) {
        (self.rules_generation, self.rules) = self.shared.rules();
        self.in_flight.apply(&self.rules);
        self.filters.tell(Places::ALL, |filter| filter.reload(now));
        if let Some(id) = self.seen.client_id.get() {
            self.priority = self.rules.priorities.of(id, self.seen.principal());
            for place in self.rules.filters.wanting_open_connections.iter() {
                self.filter(place, now);
            }
        }
        let dismissal = self.filters.among(Places::ALL).find_map(Attached::dismissal);
        if let Some(close) = dismissal {
            // From the broker's side, so that the replies in flight are not awaited.
            self.report(Side::Broker, Event::Refused(close), now);
        }
        self.update_client_gate(now);
    }

    fn filter(&mut self, place: usize, now: Instant) -> &mut dyn Attached {
        let (shared, seen) = (&self.shared, &self.seen);
        self.filters.get_or_attach(place, &self.rules.filters, |it| it.attach(shared, seen, now))
    }

    fn leave_if_rerouted(&mut self, now: Instant) {
        if let Some(close) = StandIn::check(&mut self.stand_in, &self.broker) {
            self.closing.ask_for(close);
            self.update_client_gate(now);
        }
    }

    fn owed(&self) -> Owed {
        Owed {
            is_request_unfinished: self.requests.is_unfinished(),
            is_inside_request: self.requests.has_begun(),
            is_inside_reply: self.replies.has_begun(),
            awaits_replies: !self.in_flight.is_empty(),
            has_unwritten_requests: self.gate(Side::Client).has(Pause::BrokerNotReading),
            has_unwritten_replies: self.gate(Side::Broker).has(Pause::ClientNotReading),
            patience: self.rules.request_deadline,
        }
    }

    /// Whether the leases are out for any reason but a slow broker, which alone may keep them.
    fn are_leases_held_up(&self, now: Instant) -> bool {
        let [client, broker] = &self.gates;
        (self.requests.is_unfinished() && client.is_open())
            // A client closes when it gives up, and its next connection needs the budget.
            || self.closing.has_client_left()
            || !broker.is_open_but_for(&[Pause::Memory])
            || self.in_flight.has_parked()
            || self.throttled_until.is_some_and(|until| now < until)
            // With acks=0 a throttle is never announced, and looks like a broker that is not reading.
            || (self.requests.is_unacknowledged() && client.has(Pause::BrokerNotReading))
    }

    /// Changes why the next frame from a side waits at the gate.
    fn change_wait(&mut self, from: Side, old: Option<Pause>, new: Option<Pause>, now: Instant) {
        if old != new {
            trace!(reason = new.map(Pause::label), "the wait at a gate has changed");
            old.into_iter().for_each(|reason| self.set_pause(from, reason, false, now));
            new.into_iter().for_each(|reason| self.set_pause(from, reason, true, now));
        }
    }

    #[inline(always)]
    fn set_pause(&mut self, from: Side, reason: Pause, raised: bool, now: Instant) {
        self.gates[from as usize].set(reason, raised, now, &self.shared.pauses);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let now = Instant::now();
        for reason in Pause::ALL {
            self.set_pause(Side::Client, reason, false, now);
            self.set_pause(Side::Broker, reason, false, now);
        }
    }
}
