//! How a connection winds down: what is owed to each side is delivered, within a deadline.

use std::time::{Duration, Instant};

use super::lane::Event;
use super::{Relay, socket};
use crate::metrics::{CloseReason, Side, Stake};
use crate::net::tls::explain_break;
use crate::session::Close;

/// After bad input, for the good frames before it.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Ending {
    close: Close,
    is_fault: bool,
    /// How long nothing may move.
    patience: Duration,
    last_moved: Instant,
    /// Replies can no longer reach it.
    client_is_gone: bool,
}

impl Relay {
    pub(super) fn handle(&mut self, from: Side, event: Event, now: Instant) {
        match (from, event) {
            (Side::Client, Event::SourceEnded { is_reset }) => {
                let ending = if self.stop_requests(now) {
                    let cause = "the client closed the connection inside a request";
                    self.fail(Close::new(CloseReason::BadRequest, cause), now)
                } else {
                    self.client_has_left(now)
                };
                ending.client_is_gone |= is_reset;
            }
            (Side::Broker, Event::SinkFailed) => self.client_has_left(now).client_is_gone = true,
            (Side::Broker, Event::SourceEnded { .. }) if self.session.is_inside_reply() => {
                let close = self.session.bad_reply("closed the connection inside a reply");
                self.handle(from, Event::Refused(close), now);
            }
            (Side::Broker, Event::SourceEnded { .. }) | (Side::Client, Event::SinkFailed) => {
                self.stop_requests(now);
                let cause =
                    format!("broker {} closed the connection", self.session.broker().address());
                // What the broker sent is all here, so the client may take its time over it.
                self.end(Close::new(CloseReason::BrokerClosed, cause), Duration::MAX, now);
            }
            (_, Event::SourceFailed(error)) => {
                let close = match from {
                    Side::Broker => self.session.bad_reply(explain_break(&error)),
                    Side::Client => Close::new(
                        CloseReason::BadRequest,
                        format!("the client {}", explain_break(&error)),
                    ),
                };
                self.handle(from, Event::Refused(close), now);
            }
            (_, Event::Refused(close)) => {
                self.stop_requests(now);
                self.fail(close, now);
            }
        }
    }

    /// A paused client's last requests are still forwarded, but no longer awaited for ever.
    pub(super) fn notice_hang_up(&mut self, now: Instant) {
        if socket::has_hung_up(&self.client) {
            let is_reset = !matches!(self.client.tcp().take_error(), Ok(None));
            self.client_has_left(now).client_is_gone |= is_reset;
        }
    }

    /// Returns the close if it is time, or else when it will be at the latest.
    pub(super) fn check_ending(
        &mut self,
        has_moved: bool,
        now: Instant,
    ) -> Result<Option<Instant>, Close> {
        let takes_requests = match self.session.closing() {
            Some(close) if self.ending.is_none() => {
                self.end(close.clone(), self.session.rules().request_deadline, now);
                false
            }
            closing => closing.is_none() && !self.requests.has_ended(),
        };
        let broker_has_all = !takes_requests && self.requests.is_flushed();
        self.session.seen().set_stake(self.stake(broker_has_all));
        let Some(ending) = &mut self.ending else { return Ok(None) };
        if has_moved {
            ending.last_moved = now;
        }
        let is_over = if self.replies.has_ended() {
            self.replies.is_flushed()
        } else if ending.client_is_gone && !self.session.holds_fetch_session() {
            broker_has_all || !self.session.has_sent_unacknowledged()
        } else {
            broker_has_all && self.session.is_idle() && self.replies.is_flushed()
        };
        let deadline = ending.last_moved.checked_add(ending.patience);
        if is_over || deadline.is_some_and(|deadline| now >= deadline) {
            return Err(ending.close.clone());
        }
        Ok(deadline)
    }

    /// The server reads this when it needs room for a new connection.
    fn stake(&self, broker_has_all: bool) -> Stake {
        let ending = self.ending.as_ref();
        let has_left = ending.is_some_and(|end| end.close.reason == CloseReason::ClientClosed);
        match (has_left, self.session.has_sent_unacknowledged()) {
            (true, false) if broker_has_all => Stake::Nothing,
            // A reply to a closed socket resets it, and the kernel drops what it has not yet sent.
            (true, true) if broker_has_all && self.session.is_idle() => Stake::Nothing,
            (_, true) => Stake::Records,
            (true, false) => Stake::RequestsGivenUp,
            (false, false) => Stake::Retry,
        }
    }

    /// What weir itself has left to tell the broker, if the connection ended between requests.
    pub fn farewell(&mut self, close: &Close) -> Option<Vec<u8>> {
        let is_orderly =
            !matches!(close.reason, CloseReason::BrokerClosed | CloseReason::LoginFailed)
                && !self.session.is_inside_request()
                && self.requests.is_flushed();
        is_orderly.then(|| self.session.close_fetch_session()).flatten()
    }

    /// Returns whether that cuts a request.
    fn stop_requests(&mut self, now: Instant) -> bool {
        self.requests.end();
        self.session.end_requests(now)
    }

    fn client_has_left(&mut self, now: Instant) -> &mut Ending {
        self.session.note_client_left();
        let close = Close::new(CloseReason::ClientClosed, "the client closed the connection");
        self.end(close, self.session.rules().request_deadline, now)
    }

    /// The first cause stands.
    fn end(&mut self, close: Close, patience: Duration, now: Instant) -> &mut Ending {
        let ending = self.ending.get_or_insert_with(|| {
            let (is_fault, client_is_gone) = (false, false);
            Box::new(Ending { close, is_fault, patience, last_moved: now, client_is_gone })
        });
        ending.patience = ending.patience.min(patience);
        ending
    }

    /// The first fault takes the place of an orderly close.
    fn fail(&mut self, close: Close, now: Instant) -> &mut Ending {
        let ending = self.end(close.clone(), LAST_WORDS, now);
        if !ending.is_fault {
            (ending.close, ending.is_fault, ending.last_moved) = (close, true, now);
        }
        ending
    }
}
