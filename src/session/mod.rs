//! One connection's state. It does no I/O: it takes bytes and the time, and returns decisions.

mod close;
mod fetching;
mod hold;
mod in_flight;
mod limits;
#[cfg(any(test, fuzzing))]
pub(crate) mod link;
mod local;
mod login;
mod pass;
mod policy;
mod read_only;
mod replies;
mod reply_topic;
mod requests;
mod screening;
mod shared;
mod shares;
mod stand_in;
#[cfg(test)]
mod tests;
mod upkeep;

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

pub(crate) use close::Close;
pub(crate) use pass::{Pass, Stop};
pub(crate) use shared::{Rules, Shared};

use crate::cluster::{Broker, Entrance};
use crate::flow::{Gate, Leases, Priority};
use crate::metrics::{Pause, Registration, Side, Traffic};
use fetching::Fetching;
use in_flight::InFlight;
use limits::Limited;
use login::Login;
use pass::Step;
use read_only::Refusal;
use replies::Replies;
use requests::Requests;
use stand_in::StandIn;

/// The moment at which a session is driven, and how to have it driven again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn<'a> {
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
    login: Login,
    limited: Option<Box<Limited>>,
    refusal: Option<Box<Refusal>>,
    fetching: Option<Box<Fetching>>,
    /// By [`Side`].
    gates: [Gate; 2],
    throttled_until: Option<Instant>,
    /// Set when the connection is to close once its requests in flight are answered.
    closing: Option<Box<Close>>,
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
            requests: Requests::new(&shared.memory),
            replies: Replies::new(&shared.memory, &broker),
            in_flight: InFlight::default(),
            leases: Leases::new(broker.load.clone()),
            priority: Priority::Normal,
            login: Login::default(),
            limited: None,
            refusal: None,
            fetching: None,
            gates: Default::default(),
            throttled_until: None,
            closing: None,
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

    pub fn rules(&self) -> &Rules {
        &self.rules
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

    /// Decides what becomes of bytes read from one side. Call it only when all earlier output
    /// for the other side has been written. Output made before an error is still valid.
    pub fn pass(&mut self, from: Side, pass: &mut Pass<'_>, turn: Turn<'_>) -> Result<Stop, Close> {
        let stop = match from {
            Side::Client => self.pass_requests(pass, turn),
            Side::Broker => self.pass_replies(pass, turn),
        };
        self.count(from, pass.output().len());
        stop
    }

    /// How many of the coming bytes need not be seen, and may go round [`Session::pass`].
    pub fn opaque(&self, from: Side) -> usize {
        match from {
            Side::Client => self.requests.opaque(),
            Side::Broker => self.replies.opaque().min(self.opaque_to_tuner()),
        }
    }

    /// Notes that `length` opaque bytes were passed on unseen.
    pub fn bypass(&mut self, from: Side, length: usize, now: Instant) {
        match from {
            Side::Client => self.advance_request(length, now),
            Side::Broker => self.bypass_reply(length),
        }
        self.count(from, length);
    }

    /// Memory already charged for the bytes that a pass left unconsumed.
    pub fn held(&self, from: Side) -> usize {
        let hold = match from {
            Side::Client => &self.requests.hold,
            Side::Broker => &self.replies.hold,
        };
        hold.bytes() + self.fetching.as_ref().map_or(0, |fetching| fetching.held(from))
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

    /// Whether no frame has begun and none is expected.
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && !self.requests.has_begun() && !self.replies.has_begun()
    }

    fn set_pause(&mut self, from: Side, reason: Pause, raised: bool, now: Instant) {
        self.gates[from as usize].set(reason, raised, now, &self.shared.metrics);
    }

    fn count(&self, from: Side, bytes: usize) {
        if bytes > 0 {
            self.shared.metrics.traffic.add(from, bytes);
            self.seen.traffic.add(from, bytes);
            if let Some(traffic) = &self.client_traffic {
                traffic.add(from, bytes);
            }
        }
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
