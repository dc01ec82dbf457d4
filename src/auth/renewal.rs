//! Ends a session with its token or its user, and lets a client log in again (KIP-368).

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::exchange::{Exchange, Step};
use super::frames::{self, LONGEST_REQUEST};
use super::{Authority, Mechanism, refused};
use crate::flow::Pause;
use crate::registry::{ConnectionMetrics, Proof};
use crate::session::Close;
use crate::session::filter::{Attached, Objection, Request, Verdict};
use crate::wire::Api;

/// The check wakes the connection when it ends, so this is only a backstop.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// As at a broker. Checking a password is work, and a client could ask for it in a loop.
const BETWEEN_LOGINS: Duration = Duration::from_secs(1);

pub(super) struct Renewal {
    authority: Arc<Authority>,
    connection: Arc<ConnectionMetrics>,
    proof: Option<Proof>,
    stage: Stage,
    last_began: Option<Instant>,
}

enum Stage {
    LoggedIn,
    AwaitingMessage(Box<Exchange>),
    Checking(oneshot::Receiver<(Box<Exchange>, Step)>),
    /// The client has been told, and its next request ends the connection.
    Over(Close),
}

impl Renewal {
    pub fn new(authority: Arc<Authority>, connection: Arc<ConnectionMetrics>) -> Self {
        let proof = connection.principal.get().map(|principal| principal.proof);
        let mut renewal =
            Self { authority, connection, proof, stage: Stage::LoggedIn, last_began: None };
        renewal.reload(Instant::now());
        renewal
    }

    fn begin(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        if request.head.version == 0 || !matches!(self.stage, Stage::LoggedIn) {
            return Err(out_of_turn().into());
        }
        let earliest = self.last_began.map(|last| last + BETWEEN_LOGINS);
        if let Some(earliest) = earliest.filter(|&earliest| request.now < earliest) {
            return Ok(Verdict::Wait(Pause::Login, earliest));
        }
        let offered = self.authority.mechanisms(self.authority.is_private(&self.connection));
        let chosen = Mechanism::among(&offered, request.head.mechanism);
        let peer = self.connection.peer.ip();
        self.stage = match chosen {
            Some(it) => {
                Stage::AwaitingMessage(Exchange::new(self.authority.clone(), peer, it).into())
            }
            None => {
                Stage::Over(refused("the client asked for a mechanism that weir does not offer"))
            }
        };
        self.last_began = Some(request.now);
        let reply = frames::handshake(request.head.correlation_id, chosen.is_some(), &offered);
        Ok(Verdict::Answer(reply.into()))
    }

    fn go_on(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        if request.size > LONGEST_REQUEST {
            return Err(out_of_turn().into());
        }
        let message = frames::sasl_message(request.whole()?)?.to_vec();
        let wait = Ok(Verdict::Wait(Pause::Login, request.now + LOOK_AGAIN));
        let (exchange, step) = match std::mem::replace(&mut self.stage, Stage::LoggedIn) {
            Stage::AwaitingMessage(exchange) => {
                self.stage = Stage::Checking(self.check(exchange, message));
                return wait;
            }
            Stage::Checking(mut outcome) => match outcome.try_recv() {
                Ok(checked) => checked,
                Err(oneshot::error::TryRecvError::Empty) => {
                    self.stage = Stage::Checking(outcome);
                    return wait;
                }
                Err(oneshot::error::TryRecvError::Closed) => return Err(out_of_turn().into()),
            },
            Stage::LoggedIn | Stage::Over(_) => return Err(out_of_turn().into()),
        };
        let step = match step {
            Step::Accept(_, new) if Some(&*new.name) != self.connection.principal() => {
                Step::Refuse("a connection cannot change its principal".into())
            }
            step => step,
        };
        let reply = frames::authenticate(&request.head, &step);
        match step {
            Step::Challenge(_) => self.stage = Stage::AwaitingMessage(exchange),
            Step::Accept(_, principal) => self.proof = Some(principal.proof),
            Step::Refuse(refusal) => self.stage = Stage::Over(refusal.into()),
        }
        Ok(Verdict::Answer(reply.into()))
    }

    /// A check may stretch a password or fetch keys, so it has a task of its own.
    fn check(
        &self,
        mut exchange: Box<Exchange>,
        message: Vec<u8>,
    ) -> oneshot::Receiver<(Box<Exchange>, Step)> {
        let (mut sender, outcome) = oneshot::channel();
        let waker = self.connection.waker.clone();
        tokio::spawn(async move {
            let step = tokio::select! {
                step = exchange.step(&message) => step,
                () = sender.closed() => return,
            };
            if sender.send((exchange, step)).is_ok() {
                waker.wake();
            }
        });
        outcome
    }
}

impl Attached for Renewal {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        match (&self.stage, request.head.api, self.proof) {
            (Stage::Over(close), ..) => Err(close.clone().into()),
            (_, Api::SASL_HANDSHAKE, _) => self.begin(request),
            (_, Api::SASL_AUTHENTICATE, _) => self.go_on(request),
            (_, _, Some(Proof::Token { expires })) if request.now >= expires => {
                Err(refused("the client's token has expired, and it has not logged in again")
                    .into())
            }
            _ => Ok(Verdict::Forward),
        }
    }

    fn reload(&mut self, _: Instant) {
        let user = self.connection.principal().filter(|_| self.proof == Some(Proof::Password));
        if user.is_some_and(|user| !self.authority.users().has(user)) {
            self.stage = Stage::Over(refused("the client's user is no longer in --listen-users"));
        }
    }

    fn dismissal(&self) -> Option<Close> {
        if let Stage::Over(close) = &self.stage { Some(close.clone()) } else { None }
    }
}

impl fmt::Debug for Renewal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewal").field("proof", &self.proof).finish_non_exhaustive()
    }
}

fn out_of_turn() -> Close {
    refused("the client sent a SASL request out of its turn")
}
