//! How a connection winds down: what is owed to each side is delivered, within a deadline.

use std::time::{Duration, Instant};

use super::{Close, Side};
use crate::cluster::Broker;
use crate::metrics::CloseReason;
use crate::registry::Stake;

/// How long the good frames before a bad one have to get out.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Something that ends the bytes from one side.
#[derive(Debug)]
pub(crate) enum Event {
    /// All that it sent has been read.
    Ended { is_reset: bool },
    /// It has closed its end while weir was not reading, so bytes may be left to read.
    HungUp { is_reset: bool },
    /// TLS found fault with what arrived, as this sentence about that side says.
    BrokeOffTls(String),
    /// What it sent cannot go on.
    Refused(Close),
    /// The other side can no longer be written to.
    SinkFailed,
}

/// What is still under way on a connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct Owed {
    /// Some of a request has arrived, and not all.
    pub is_request_unfinished: bool,
    /// Some of that request has been forwarded.
    pub is_inside_request: bool,
    pub is_inside_reply: bool,
    pub awaits_replies: bool,
    pub has_unwritten_requests: bool,
    pub has_unwritten_replies: bool,
    /// How long an orderly close waits while nothing moves.
    pub patience: Duration,
}

/// All that is known about a connection's end.
#[derive(Debug, Default)]
pub(super) struct Closing {
    client: Presence,
    /// By [`Side`]: nothing more is read from it.
    has_ended: [bool; 2],
    /// The client has sent an acks=0 Produce, forwarded or not.
    has_unacknowledged: bool,
    /// The broker has been sent part of a request that will never be finished.
    is_request_cut: bool,
    /// weir takes no request after the one that has begun.
    asked_for: Option<Box<Close>>,
    ending: Option<Box<Ending>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Presence {
    #[default]
    Here,
    /// It has closed its end, and may still read.
    Left,
    /// Replies can no longer reach it.
    Gone,
}

#[derive(Debug)]
struct Ending {
    close: Close,
    is_fault: bool,
    /// How long nothing may move.
    patience: Duration,
    last_moved: Instant,
}

impl Closing {
    pub fn has_ended(&self, from: Side) -> bool {
        self.has_ended[from as usize]
    }

    pub fn has_client_left(&self) -> bool {
        self.client != Presence::Here
    }

    pub fn note_unacknowledged(&mut self) {
        self.has_unacknowledged = true;
    }

    /// Has the connection closed once the requests so far are answered.
    pub fn ask_for(&mut self, close: Close) {
        self.asked_for.get_or_insert_with(|| Box::new(close));
    }

    pub fn asked_for(&self) -> Option<&Close> {
        self.asked_for.as_deref()
    }

    #[cfg(any(test, fuzzing))]
    pub fn fault(&self) -> Option<&Close> {
        self.ending.as_ref().filter(|ending| ending.is_fault).map(|ending| &ending.close)
    }

    pub fn note(&mut self, from: Side, event: Event, owed: Owed, broker: &Broker, now: Instant) {
        if !matches!(event, Event::SinkFailed | Event::HungUp { .. }) {
            self.has_ended[from as usize] = true;
        }
        let fault = match (from, event) {
            (Side::Client, Event::Ended { is_reset }) if owed.is_request_unfinished => {
                self.note_client_left(is_reset, owed, now);
                let cause = "the client closed the connection inside a request";
                Close::new(CloseReason::BadRequest, cause)
            }
            (Side::Client, Event::Ended { is_reset } | Event::HungUp { is_reset }) => {
                return self.note_client_left(is_reset, owed, now);
            }
            (Side::Broker, Event::SinkFailed) => return self.note_client_left(true, owed, now),
            (Side::Broker, Event::Ended { .. }) if owed.is_inside_reply => {
                Close::bad_reply(broker, "closed the connection inside a reply")
            }
            (Side::Broker, Event::Ended { .. } | Event::HungUp { .. })
            | (Side::Client, Event::SinkFailed) => {
                self.stop_requests(owed);
                let cause = format!("broker {} closed the connection", broker.address());
                // What the broker sent is all here, so the client may take its time over it.
                self.begin(Close::new(CloseReason::BrokerClosed, cause), Duration::MAX, now);
                return;
            }
            (Side::Client, Event::BrokeOffTls(how)) => {
                Close::new(CloseReason::BadRequest, format!("the client {how}"))
            }
            (Side::Broker, Event::BrokeOffTls(how)) => Close::bad_reply(broker, how),
            (_, Event::Refused(close)) => close,
        };
        self.stop_requests(owed);
        // The first fault takes the place of an orderly close.
        let ending = self.begin(fault.clone(), LAST_WORDS, now);
        if !ending.is_fault {
            (ending.close, ending.is_fault, ending.last_moved) = (fault, true, now);
        }
    }

    /// Returns the close if it is time, or else when it will be at the latest.
    pub fn check(
        &mut self,
        owed: Owed,
        has_moved: bool,
        has_farewell: impl FnOnce() -> bool,
        now: Instant,
    ) -> Result<Option<Instant>, Close> {
        if let (Some(close), None, false) = (&self.asked_for, &self.ending, owed.is_inside_request)
        {
            self.begin((**close).clone(), owed.patience, now);
        }
        let (broker_has_all, has_broker_ended) =
            (self.broker_has_all(owed), self.has_ended(Side::Broker));
        let Some(ending) = &mut self.ending else { return Ok(None) };
        if has_moved {
            ending.last_moved = now;
        }
        let is_over = if has_broker_ended {
            !owed.has_unwritten_replies
        } else if self.client == Presence::Gone && !has_farewell() {
            broker_has_all || !self.has_unacknowledged
        } else {
            let client_has_all =
                !(owed.awaits_replies || owed.is_inside_reply || owed.has_unwritten_replies);
            broker_has_all && client_has_all
        };
        let deadline = ending.last_moved.checked_add(ending.patience);
        if is_over || deadline.is_some_and(|deadline| now >= deadline) {
            return Err(ending.close.clone());
        }
        Ok(deadline)
    }

    /// The server reads this when it needs room for a new connection.
    pub fn stake(&self, owed: Owed) -> Stake {
        let ending = self.ending.as_ref();
        let has_left = ending.is_some_and(|end| end.close.reason == CloseReason::ClientClosed);
        match (has_left, self.has_unacknowledged) {
            (true, false) if self.broker_has_all(owed) => Stake::Nothing,
            // A reply to a closed socket resets it, and the kernel drops what it has not yet sent.
            (true, true) if self.broker_has_all(owed) && !owed.awaits_replies => Stake::Nothing,
            (_, true) => Stake::Records,
            (true, false) => Stake::RequestsGivenUp,
            (false, false) => Stake::Retry,
        }
    }

    /// Whether the broker is still there after `close`, and at the start of a request.
    pub fn may_say_farewell(&self, close: &Close, owed: Owed) -> bool {
        let is_gone = matches!(close.reason, CloseReason::BrokerClosed | CloseReason::LoginFailed);
        !(is_gone || self.is_request_cut || owed.is_inside_request || owed.has_unwritten_requests)
    }

    pub fn is_settled(&self, owed: Owed) -> bool {
        let is_orderly = self.ending.as_ref().is_some_and(|ending| !ending.is_fault);
        is_orderly
            && self.has_client_left()
            && self.has_ended == [true, false]
            && !(self.has_unacknowledged || self.is_request_cut || owed.has_unwritten_replies)
    }

    fn broker_has_all(&self, owed: Owed) -> bool {
        let is_stopped = self.asked_for.is_some() && !owed.is_inside_request;
        (is_stopped || self.has_ended(Side::Client)) && !owed.has_unwritten_requests
    }

    fn stop_requests(&mut self, owed: Owed) {
        self.has_ended[Side::Client as usize] = true;
        self.is_request_cut |= owed.is_inside_request;
    }

    /// Its last requests are still forwarded, but no longer awaited for ever.
    fn note_client_left(&mut self, is_gone: bool, owed: Owed, now: Instant) {
        self.client = self.client.max(if is_gone { Presence::Gone } else { Presence::Left });
        let close = Close::new(CloseReason::ClientClosed, "the client closed the connection");
        self.begin(close, owed.patience, now);
    }

    /// The first cause stands.
    fn begin(&mut self, close: Close, patience: Duration, now: Instant) -> &mut Ending {
        let ending = self.ending.get_or_insert_with(|| {
            Box::new(Ending { close, is_fault: false, patience, last_moved: now })
        });
        ending.patience = ending.patience.min(patience);
        ending
    }
}
