//! One connection, on a clock that the caller moves.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use super::socket::MemorySocket;
use crate::relay::{Next, Relay};
use crate::session::{Close, Session, Shared, Side};

pub struct Link {
    pub session: Session,
    relay: Relay<MemorySocket>,
    pub now: Instant,
    /// Set when the relay ends, or at the first fault, which ends it within a second.
    pub closed: Option<Close>,
}

impl Link {
    pub fn to(shared: &Arc<Shared>) -> Self {
        let seen = shared.registry.register(([127, 0, 0, 1], 1).into(), 1, Waker::noop().clone());
        let broker = shared.cluster.seeds()[0].clone();
        Self {
            session: Session::new(shared.clone(), broker, seen, None),
            relay: Relay::new(MemorySocket::default(), MemorySocket::default(), &shared.memory),
            now: Instant::now(),
            closed: None,
        }
    }

    pub fn arrive(&mut self, from: Side, bytes: &[u8]) {
        self.socket(from).incoming.extend(bytes);
        self.poll();
    }

    /// What has gone out to the other side.
    pub fn bytes_from(&self, side: Side) -> &[u8] {
        match side {
            Side::Client => &self.relay.broker.written,
            Side::Broker => &self.relay.client.written,
        }
    }

    pub fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.poll();
    }

    /// Has a side stop reading after `room` more bytes, or with `None` read again.
    pub fn stall(&mut self, side: Side, room: Option<usize>) {
        self.socket(side).room = room;
        self.poll();
    }

    /// A side closes its end, and may still read.
    pub fn leave(&mut self, side: Side) {
        self.socket(side).is_closed = true;
        self.poll();
    }

    /// Wakes the relay, as a socket, a budget or its timer would.
    pub fn poll(&mut self) {
        let cx = &mut Context::from_waker(Waker::noop());
        while self.closed.is_none() {
            match self.relay.advance(&mut self.session, true, self.now, cx) {
                Next::Yield => {}
                Next::Close(close) => self.closed = Some(close),
                Next::Sleep(_) | Next::LogIn => return self.closed = self.session.fault().cloned(),
            }
        }
    }

    pub fn socket(&mut self, side: Side) -> &mut MemorySocket {
        match side {
            Side::Client => &mut self.relay.client,
            Side::Broker => &mut self.relay.broker,
        }
    }
}
