//! What others may see of an open connection.

use std::net::SocketAddr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::Principal;
use crate::flow::Pause;
use crate::metrics::{ErrorCounts, Figure, Traffic};
use crate::printable::printable;
use crate::wire::{Api, RequestHead};

#[derive(Debug)]
pub(crate) struct ConnectionMetrics {
    pub id: u64,
    pub peer: SocketAddr,
    /// The port of weir's that the client dialled.
    pub port: u16,
    pub opened: Instant,
    /// Wakes the connection's task, to make it notice a reload or a shutdown.
    pub waker: Waker,
    /// Unset for a seed that is not known as a broker.
    pub broker: OnceLock<i32>,
    /// The address of that seed.
    pub seed: OnceLock<Box<str>>,
    /// Set before its first request, if at all.
    pub principal: OnceLock<Box<Principal>>,
    pub client_id: OnceLock<Box<str>>,
    pub software: OnceLock<Box<str>>,
    pub requests: Figure,
    pub traffic: Traffic,
    pub in_flight_requests: Figure,
    pub in_flight_bytes: Figure,
    /// A partition that it still fetches has records beyond the last reply, so its next fetch
    /// will be answered at once.
    pub is_catching_up: AtomicBool,
    pub errors: ErrorCounts,
    /// How long the broker has told it to hold back, for exceeding a quota.
    pub throttled_millis: Figure,
    /// The end of its latest throttle, as a [`ConnectionMetrics::stamp`].
    throttle_end: Figure,
    /// One bit for each [`Pause`], on either socket.
    pauses: Figure,
    /// The same, as it last was when not empty. Most pauses are too short to be caught in the act.
    last_pauses: Figure,
    /// The API slot in the low byte, and above it one more than the milliseconds from `opened`.
    oldest: Figure,
    stake: Figure,
}

/// What a client would lose if weir closed its connection to make room for another, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stake {
    /// It has left, and all that it sent has gone to the broker.
    Nothing,
    /// It has left, and was never told that the requests which weir still holds were done.
    RequestsGivenUp,
    /// It is there, and would connect and ask again.
    Retry,
    /// It sends acks=0, so it would never know what was lost.
    Records,
}

impl ConnectionMetrics {
    pub(super) fn new(id: u64, peer: SocketAddr, port: u16, waker: Waker) -> Self {
        Self {
            id,
            peer,
            port,
            opened: Instant::now(),
            waker,
            broker: OnceLock::new(),
            seed: OnceLock::new(),
            principal: OnceLock::new(),
            client_id: OnceLock::new(),
            software: OnceLock::new(),
            requests: Figure::default(),
            traffic: Traffic::default(),
            in_flight_requests: Figure::default(),
            in_flight_bytes: Figure::default(),
            pauses: Figure::default(),
            last_pauses: Figure::default(),
            oldest: Figure::default(),
            stake: Figure::default(),
            is_catching_up: AtomicBool::new(false),
            errors: ErrorCounts::default(),
            throttled_millis: Figure::default(),
            throttle_end: Figure::default(),
        }
    }

    /// `None` for an anonymous client.
    pub fn principal(&self) -> Option<&str> {
        self.principal.get().map(|principal| &*principal.name)
    }

    pub fn printable_principal(&self) -> Option<String> {
        self.principal().map(|name| printable(name.as_bytes()).into())
    }

    /// Takes the client's library and its version from a request that names them.
    pub fn note_software(&self, head: &RequestHead<'_>) {
        if head.api == Api::API_VERSIONS && (3..=5).contains(&head.version) {
            let mut body = head.body.clone();
            if let (Ok(name @ [_, ..]), Ok(version)) = (body.string(), body.string()) {
                self.software.get_or_init(|| printable(&[name, version].join(&b' ')));
            }
        }
    }

    pub fn set_stake(&self, stake: Stake) {
        self.stake.set(stake as u64);
    }

    pub fn stake(&self) -> Stake {
        use Stake::{Nothing, Records, RequestsGivenUp, Retry};
        [Nothing, RequestsGivenUp, Retry, Records][self.stake.get() as usize]
    }

    pub fn set_pauses(&self, bits: u16) {
        self.pauses.set(bits.into());
        if bits != 0 {
            self.last_pauses.set(bits.into());
        }
    }

    pub fn pauses(&self) -> impl Iterator<Item = Pause> + use<> {
        reasons(self.pauses.get())
    }

    pub fn last_pauses(&self) -> impl Iterator<Item = Pause> + use<> {
        reasons(self.last_pauses.get())
    }

    pub fn note_throttle(&self, millis: u64, now: Instant) {
        self.throttled_millis.add(millis);
        self.throttle_end.set(self.stamp(now + Duration::from_millis(millis)));
    }

    /// Whether a quota explains a wait. The broker reads nothing from a connection that it
    /// throttles, and then needs a moment for what has queued up.
    pub fn is_throttled(&self, now: Instant) -> bool {
        self.time_of(&self.throttle_end).is_some_and(|end| now < end + Duration::from_secs(1))
    }

    /// Makes a time fit a [`Figure`], where zero means none.
    pub fn stamp(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.opened).as_micros() as u64 + 1
    }

    pub fn time_of(&self, stamp: &Figure) -> Option<Instant> {
        Some(self.opened + Duration::from_micros(stamp.get().checked_sub(1)?))
    }

    /// Notes the API slot of the oldest request in flight, and when it was sent.
    pub fn set_oldest(&self, request: Option<(usize, Instant)>) {
        self.oldest.set(request.map_or(0, |(slot, sent)| {
            let millis = sent.saturating_duration_since(self.opened).as_millis() as u64;
            ((millis + 1) << 8) | slot as u64
        }));
    }

    pub fn oldest(&self) -> Option<(usize, Instant)> {
        let packed = self.oldest.get();
        let millis = (packed >> 8).checked_sub(1)?;
        Some((usize::from(packed as u8), self.opened + Duration::from_millis(millis)))
    }
}

fn reasons(bits: u64) -> impl Iterator<Item = Pause> {
    Pause::ALL.into_iter().filter(move |&reason| bits & (1 << reason as u16) != 0)
}
