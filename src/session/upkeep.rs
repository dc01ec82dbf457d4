//! What a session does at the start and end of each turn: new rules, deadlines and gauges.

use std::time::Instant;

use super::{Close, Session};
use crate::metrics::{CloseReason, Pause, Side};

impl Session {
    pub fn begin_turn(&mut self, now: Instant) {
        if self.rules_generation != self.shared.generation() {
            (self.rules_generation, self.rules) = self.shared.rules();
            self.in_flight.apply(&self.rules);
            self.follow_limits(now);
            self.follow_priority();
            self.update_client_gate(now);
        }
        self.leave_if_rerouted(now);
        // A client that has left can send nothing again, so what it sent is still forwarded.
        if self.rules.shutting_down && self.closing.is_none() && !self.requests.client_has_left {
            self.close_between_requests(Close::new(CloseReason::Shutdown, "weir is shutting down"));
            self.update_client_gate(now);
        }
    }

    /// Returns when the session next needs a turn, even if no byte moves.
    pub fn end_turn(&mut self, now: Instant) -> Result<Option<Instant>, Close> {
        self.free_place_if_left();
        let (client, broker) = (self.gate(Side::Client), self.gate(Side::Broker));
        self.seen.in_flight_requests.set(self.in_flight.requests.level() as u64);
        self.seen.in_flight_bytes.set(self.in_flight.bytes.level() as u64);
        self.seen.set_pauses(client.bits() | broker.bits());
        self.seen.set_oldest(self.in_flight.front().map(|next| (next.api.slot(), next.sent)));

        // weir's own pause is not the peer's idleness.
        let awaits_client = self.requests.is_unfinished() && client.is_open();
        let awaits_broker = self.replies.has_begun() && broker.is_open();
        // Only a slow broker may keep its budget waiting. With acks=0 a throttle is never
        // announced, and looks just like a broker that is not reading.
        let leases_are_held_up = awaits_client
            || self.requests.client_has_left
            || broker.has(Pause::ClientNotReading)
            || self.in_flight.has_parked()
            || self.throttled_until.is_some_and(|until| now < until)
            || (self.requests.is_unacknowledged() && client.has(Pause::BrokerNotReading));
        if !client.is_open() {
            self.requests.paused_since.get_or_insert(now);
        } else if !self.requests.is_unfinished() {
            self.requests.paused_since = None;
        }

        let limit = self.rules.request_deadline;
        self.requests.waited.run_if(awaits_client, now);
        self.replies.waited.run_if(awaits_broker, now);
        if self.requests.waited.elapsed(now) >= limit {
            let cause = format!(
                "the client left a request unfinished for {limit:?}: \
                 raise --request-deadline if its link is that slow"
            );
            return Err(Close::new(CloseReason::RequestDeadline, cause));
        }
        if self.replies.waited.elapsed(now) >= limit {
            return Err(self.bad_reply(format_args!("left a reply unfinished for {limit:?}")));
        }
        let deadlines = [
            self.leases.watch(leases_are_held_up, now),
            self.limit_deadline(now),
            self.requests.waited.reaches(limit),
            self.replies.waited.reaches(limit),
        ];
        Ok(deadlines.into_iter().flatten().min())
    }

    /// A client closes when it gives up on a silent link. The replies that it left will never
    /// come, and its next connection needs the budget that they hold.
    pub fn note_client_left(&mut self) {
        self.requests.client_has_left = true;
    }

    /// Takes no further request, from the end of the one that has begun.
    pub(super) fn close_between_requests(&mut self, close: Close) {
        self.closing.get_or_insert_with(|| Box::new(close));
    }

    /// Why no further request will be taken, once that is so.
    pub fn closing(&self) -> Option<&Close> {
        self.closing.as_deref().filter(|_| self.gate(Side::Client).has(Pause::Closing))
    }

    /// Whether the client may count on requests that it will never hear of again.
    pub fn has_sent_unacknowledged(&self) -> bool {
        self.requests.has_seen_unacknowledged
    }
}
