//! Brings the faults down on one connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::warn;

use super::Faults;
use super::eviction::evict;
use super::failing::{Failure, fail};
use super::fault::Fault;
use super::plan::{OnReply, Plan};
use super::spec::Kind;
use crate::flow::{Account, Pause};
use crate::metrics::CloseReason;
use crate::registry::ConnectionMetrics;
use crate::session::filter::{
    Attached, Follow, Handling, LONGEST_HELD, LocalReply, Objection, Patch, Reply, Request, Verdict,
};
use crate::session::{Close, Edits, Shared};
use crate::wire::{Api, FieldName, LENGTH_BYTES, Landmark, Message, ReadError};

/// A frozen connection looks this often for a fault that has been cleared.
const THAW_CHECK: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Striking {
    faults: Arc<Faults>,
    shared: Arc<Shared>,
    connection: Arc<ConnectionMetrics>,
    /// For the request at the gate, which is judged again after each wait but counted once.
    decided: Option<Blow>,
    /// One for each request in flight.
    awaited: VecDeque<OnReply>,
    /// For the reply that is going by.
    passing: Option<(OnReply, Reply)>,
    /// A broker reads nothing from a connection that it has throttled.
    silent_until: Option<Instant>,
}

#[derive(Debug)]
enum Blow {
    Forward(Plan),
    Outage(Arc<Fault>),
    Answer(Vec<u8>),
    Close,
}

impl Striking {
    pub fn new(
        faults: Arc<Faults>,
        shared: Arc<Shared>,
        connection: Arc<ConnectionMetrics>,
    ) -> Self {
        let awaited = VecDeque::new();
        Self {
            faults,
            shared,
            connection,
            decided: None,
            awaited,
            passing: None,
            silent_until: None,
        }
    }

    fn candidates(&self, api: Api, now: Instant) -> Vec<Arc<Fault>> {
        let client = self.connection.client_id.get().map_or("", |id| id);
        let mut faults = self.faults.list();
        faults.retain(|it| {
            it.is_live(now) && it.spec.selector.fits_head(api, client, || self.broker())
        });
        faults
    }

    /// A seed goes by the id of the broker that has its address.
    fn broker(&self) -> Option<i32> {
        self.connection.broker.get().copied().or_else(|| {
            let (seed, brokers) = (self.connection.seed.get()?, self.shared.cluster.brokers());
            brokers.iter().find(|broker| broker.address().to_string() == **seed)?.id
        })
    }

    /// Returns `None` if this fault leaves the request alone.
    fn strike(
        &self,
        fault: &Arc<Fault>,
        request: &Request<'_>,
        body: Option<&Message<'_>>,
    ) -> Option<Blow> {
        let (selector, names) = (&fault.spec.selector, &self.shared.cluster.topics);
        if selector.needs_body() && !selector.fits_body(body?, names) {
            return None;
        }
        let on_reply =
            |reply: OnReply| request.head.expects_reply.then(|| Blow::Forward(reply.into()));
        let blow = match fault.spec.kind {
            // That is how a broker tells a client with acks=0 of an error.
            Kind::Error(_) if !request.head.expects_reply => Blow::Close,
            Kind::Error(code) => {
                match fail(request.arrived, body?, code, |it| selector.is_its_topic(it, names))? {
                    Failure::Whole(reply) => Blow::Answer(reply),
                    Failure::Part(plan) => Blow::Forward(plan),
                }
            }
            Kind::LoseReply => on_reply(OnReply::Lose)?,
            Kind::Delay(by) => on_reply(OnReply::Delay { by, until: None })?,
            Kind::Throttle(by) => on_reply(OnReply::Throttle(by))?,
            Kind::Down(_) | Kind::Freeze(_) => Blow::Outage(fault.clone()),
            Kind::Rebalance => Blow::Forward(evict(&request.head, body?, request.size)?),
        };
        let fires = fault.fires(request.now);
        if fires && let Some(left_out) = self.faults.log.admit(request.now) {
            let (api, client_id) =
                (request.head.api, self.connection.client_id.get().map(|id| &**id));
            warn!(fault = fault.spec.text, %api, client_id, left_out, "a fault was injected");
        }
        (fires || fault.outage_end(request.now).is_some()).then_some(blow)
    }

    /// Returns until when an outage holds traffic, or `None` once it is over.
    fn hold(fault: &Fault, now: Instant) -> Result<Option<Instant>, Close> {
        match (fault.outage_end(now), fault.spec.kind) {
            (Some(_), Kind::Down(_)) => Err(closed("the broker is to seem down")),
            (end, _) => Ok(end.map(|end| end.min(now + THAW_CHECK))),
        }
    }

    /// A client that never reads its errors must not pile them up.
    fn answer(&self, frame: Vec<u8>) -> Result<Verdict, Close> {
        let mut memory = Account::new(self.shared.memory.optional.clone());
        if !memory.try_take(frame.len()) {
            return Err(closed("weir has no memory to spare for the error"));
        }
        Ok(Verdict::Answer(LocalReply { frame, _memory: Some(memory) }))
    }
}

impl Attached for Striking {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let now = request.now;
        if let Some(until) = self.silent_until.filter(|&until| now < until) {
            return Ok(Verdict::Wait(Pause::Fault, until));
        }
        if self.decided.is_none() {
            let faults = self.candidates(request.head.api, now);
            let needs_body = faults.iter().any(|fault| {
                fault.spec.selector.needs_body()
                    || matches!(fault.spec.kind, Kind::Error(_) | Kind::Rebalance)
            });
            let body = match needs_body.then(|| request.whole()) {
                Some(Err(_)) if request.size > LONGEST_HELD => return Ok(Verdict::PreferWhole),
                Some(frame) => Message::request(frame?).ok(),
                None => None,
            };
            let blow = faults.iter().find_map(|fault| self.strike(fault, request, body.as_ref()));
            self.decided = blow.or(Some(Blow::Forward(Plan::default())));
        }
        match self.decided.take() {
            Some(Blow::Answer(frame)) => return Ok(self.answer(frame)?),
            Some(Blow::Close) => return Err(closed("an error for acks=0").into()),
            other => self.decided = other,
        }
        let Some(Blow::Outage(fault)) = &self.decided else { return Ok(Verdict::Forward) };
        Ok(Self::hold(fault, now)?
            .map_or(Verdict::Forward, |until| Verdict::Wait(Pause::Fault, until)))
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        let plan = if let Some(Blow::Forward(plan)) = self.decided.take() {
            plan
        } else {
            Plan::default()
        };
        plan.edits.into_iter().for_each(|(span, bytes)| edits.replace(span, bytes));
        if !request.head.expects_reply {
            return Ok(Follow::NOTHING);
        }
        self.awaited.push_back(plan.reply);
        Ok(Follow::REPLY)
    }

    fn judge_reply(&mut self, reply: &Reply, _: &[u8]) -> Handling {
        let mut held_until = self.silent_until;
        // An outage also stops the replies to earlier requests.
        for fault in self.candidates(reply.api, reply.now) {
            match Self::hold(&fault, reply.now) {
                _ if fault.spec.selector.needs_body() => {}
                Ok(until) => held_until = held_until.max(until),
                Err(close) => return Handling::Close(close),
            }
        }
        let handling = match self.awaited.front_mut() {
            None | Some(OnReply::Nothing) => Handling::Stream,
            Some(OnReply::Lose) => Handling::Close(closed("the reply is to be lost")),
            Some(OnReply::Delay { by, until }) => {
                held_until = held_until.max(Some(*until.get_or_insert(reply.now + *by)));
                Handling::Stream
            }
            // These may be too long to hold, and their throttle time is patched as they stream.
            Some(OnReply::Throttle(_)) if matches!(reply.api, Api::FETCH | Api::SHARE_FETCH) => {
                Handling::Stream
            }
            Some(OnReply::Throttle(_)) => Handling::PreferWhole { extra: 0 },
            Some(OnReply::Replace(_) | OnReply::Merge(_)) => Handling::Whole,
        };
        held_until
            .filter(|&until| reply.now < until)
            .map_or(handling, |until| Handling::Wait(Pause::Fault, until))
    }

    fn begin_reply(&mut self, reply: &Reply, _: bool) {
        self.passing = self.awaited.pop_front().map(|on_reply| (on_reply, *reply));
        if let Some((OnReply::Throttle(by), _)) = self.passing {
            self.silent_until = Some(reply.now + by);
        }
    }

    fn reply_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        Ok(match (&self.passing, landmark) {
            (Some((OnReply::Throttle(by), _)), Landmark::Throttle { .. }) => {
                Some(millis(*by).into())
            }
            _ => None,
        })
    }

    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        let Some((on_reply, Reply { api, version, .. })) = self.passing.take() else {
            return Ok(());
        };
        match on_reply {
            OnReply::Replace(mut reply) => {
                edits.replace(LENGTH_BYTES..frame.len(), reply.split_off(LENGTH_BYTES));
            }
            OnReply::Merge(failed) => {
                failed.add_to(&Message::reply(api, version, frame)?, edits)?
            }
            OnReply::Throttle(by) => {
                let throttle =
                    Message::reply(api, version, frame).map(|it| it.get(FieldName::ThrottleTimeMs));
                // An old version has no place for it, and gets only the silence.
                if let Ok::<_, ReadError>(throttle) = throttle
                    && throttle.int().is_some()
                {
                    edits.replace(throttle.span(), millis(by));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn millis(time: Duration) -> Vec<u8> {
    i32::try_from(time.as_millis()).unwrap_or(i32::MAX).to_be_bytes().into()
}

fn closed(why: &str) -> Close {
    Close::new(CloseReason::Fault, format!("an injected fault closed the connection: {why}"))
}
