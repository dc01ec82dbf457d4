//! From client to broker: each request is judged and admitted at its head, and then streams.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::chain::Places;
use super::edits::Draft;
use super::filter::{LONGEST_HELD, LocalReply, Objection, Request, Verdict};
use super::hold::Hold;
use super::in_flight::{Answer, Expected};
use super::pass::Progress;
use super::screening::{self, bad_request};
use super::{Close, Edits, Moment, Pass, Session, Side, Stop};
use crate::flow::{Demand, Lease, Pause, Priority, Stopwatch};
use crate::metrics::CloseReason;
use crate::printable::printable;
use crate::wire::{Api, ReadError, RequestHead, Walker};

const UNCHECKED: &str = "it is too long to check";

#[derive(Debug, Default)]
pub(super) struct Requests {
    /// Bytes of the admitted request still to come.
    pub left: usize,
    fate: Fate,
    /// The filters that follow that request, and the walk that gives them its landmarks.
    pub followers: Places,
    walker: Option<Box<Walker>>,
    /// None of that request may go on unwalked.
    is_strict: bool,
    /// Some of the next request has arrived, and too little to judge it.
    has_partial_head: bool,
    /// Why the next request is at the gate. This reason lifts when it is tried again.
    waiting_for: Option<Pause>,
    /// When a filter wants to judge it again.
    retry_at: Option<Instant>,
    pub hold: Hold,
    /// For requests with acks=0, which have no reply to return it on.
    until_written: Lease,
    /// How long weir has waited for the client to finish this request.
    waited: Stopwatch,
    paused_since: Option<Instant>,
}

#[derive(Debug, Default)]
enum Fate {
    #[default]
    InFlight,
    Unacknowledged,
    /// weir has answered it, so the broker never sees it.
    Answered,
    /// The same, but its answer comes at its end.
    Swallowed(Box<Expected>),
}

/// What the filters made of a request.
enum Ruling {
    Forward,
    /// These come with the filters that saw the request before it was taken.
    Answer(Places, LocalReply),
    Swallow(Places),
    NotYet(Progress),
}

impl Requests {
    pub fn has_begun(&self) -> bool {
        self.left > 0
    }

    pub fn is_unfinished(&self) -> bool {
        self.has_begun() || self.has_partial_head
    }

    pub fn is_unacknowledged(&self) -> bool {
        matches!(self.fate, Fate::Unacknowledged)
    }

    pub fn opaque(&self) -> usize {
        if self.is_forwarded() {
            self.walker.as_deref().map_or(self.left, Walker::opaque)
        } else {
            0
        }
    }

    fn is_forwarded(&self) -> bool {
        matches!(self.fate, Fate::InFlight | Fate::Unacknowledged)
    }
}

impl Session {
    pub(super) fn pass_requests(
        &mut self,
        pass: &mut Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Stop, Close> {
        loop {
            if self.requests.has_begun() {
                let mut patches = Edits::default();
                let walked =
                    self.follow_request(pass.next(self.requests.left), Some(&mut patches))?;
                let length = if self.requests.is_forwarded() {
                    let sent = patches.apply(pass);
                    sent + pass.forward(walked - sent)
                } else {
                    pass.discard(walked)
                };
                self.advance_request(length, moment.now);
                if self.requests.has_begun() {
                    return Ok(Stop::Hungry);
                }
            }
            if !self.gate(Side::Client).is_open_but_for(self.requests.waiting_for.as_slice()) {
                self.stop_queueing(moment.now);
                return Ok(Stop::Paused);
            }
            if pass.rest().is_empty() {
                return Ok(Stop::Hungry);
            }
            let progress = self.begin_request(pass, moment)?;
            self.requests.has_partial_head = progress == Progress::Hungry;
            self.wait_for(progress.reason(), moment.now);
            if let Some(stop) = progress.stop() {
                return Ok(stop);
            }
        }
    }

    fn begin_request(
        &mut self,
        pass: &mut Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Progress, Close> {
        let now = moment.now;
        let Some(&prefix) = pass.rest().first_chunk() else { return Ok(Progress::Hungry) };
        let size = screening::request_size(prefix, self.rules.max_request_size)?;
        let read_at = self.throttled_until.map_or(now, |until| until.max(now));
        if self.sasl.holds_back(read_at, &self.in_flight) {
            self.requests.hold.release();
            return Ok(Progress::Wait(Pause::Login));
        }
        if self.sasl.take_bare_token() {
            self.start_request(Api::SASL_AUTHENTICATE, size, Fate::InFlight, now);
            self.in_flight.push(Expected::bare_token(size, now), &self.rules);
            return Ok(Progress::Done);
        }

        let start = pass.next(RequestHead::LONGEST);
        let head = match RequestHead::read(start, size) {
            Ok(head) => head,
            Err(ReadError::Short) if start.len() < RequestHead::LONGEST => {
                return Ok(self.await_request(size.min(RequestHead::LONGEST), pass, moment));
            }
            Err(ReadError::Short) => return Err(bad_request("its header is too long")),
            Err(ReadError::Malformed(why)) => return Err(bad_request(why.0)),
        };
        self.identify(&head);
        let (arrived, is_alone) = (pass.next(size), self.in_flight.is_empty());
        let request = Request { head, size, arrived, is_alone, now };

        let mut filters = self.rules.filters.wanting(&request.head);
        let mut expected = Expected::of(&request);
        let fate = match self.judge(&request, filters, pass, moment)? {
            Ruling::NotYet(progress) => return Ok(progress),
            Ruling::Forward => self.route(&request.head, &mut expected)?,
            Ruling::Answer(before, reply) => {
                (filters, expected.answer) = (before, Answer::Local(reply.into()));
                Fate::Answered
            }
            Ruling::Swallow(through) => {
                filters = through;
                Fate::Swallowed(Expected::of(&request).into())
            }
        };
        self.requests.hold.release();
        if matches!(fate, Fate::InFlight | Fate::Unacknowledged) {
            match self.take_lease(&request, pass, moment) {
                Ok(lease) => expected.lease = lease,
                Err(progress) => return Ok(progress),
            }
        }
        self.admit(&request, filters, expected, fate, pass)?;
        Ok(Progress::Done)
    }

    fn identify(&mut self, head: &RequestHead<'_>) {
        if self.client_traffic.is_none() {
            let id = self.seen.client_id.get_or_init(|| printable(head.client_id));
            self.client_traffic = Some(self.shared.metrics.client(id));
            self.priority = self.rules.priorities.of(id, self.seen.principal());
        }
        self.seen.note_software(head);
        if !head.expects_reply {
            self.closing.note_unacknowledged();
        }
    }

    fn judge(
        &mut self,
        request: &Request<'_>,
        filters: Places,
        pass: &Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Ruling, Close> {
        let mut before = Places::default();
        for place in filters.iter() {
            match self.filter(place, moment.now).judge(request) {
                Ok(Verdict::Forward) => {}
                Ok(Verdict::PreferWhole) => {
                    let (hold, memory) = (&mut self.requests.hold, &self.shared.memory);
                    if let Err(progress) = hold.prefer((request.size, 0), memory, pass) {
                        return Ok(Ruling::NotYet(progress));
                    }
                }
                Ok(Verdict::Wait(reason, until)) => {
                    self.requests.hold.release();
                    self.requests.retry_at = Some(until);
                    return Ok(Ruling::NotYet(Progress::Wait(reason)));
                }
                Ok(Verdict::Answer(reply)) => return Ok(Ruling::Answer(before, reply)),
                Ok(Verdict::Swallow) => {
                    before.add_if(true, place);
                    return Ok(Ruling::Swallow(before));
                }
                Err(Objection::Read(ReadError::Short)) if pass.rest().len() < LONGEST_HELD => {
                    let most = request.size.min(LONGEST_HELD);
                    return Ok(Ruling::NotYet(self.await_request(most, pass, moment)));
                }
                Err(objection) => return Err(against_client(objection)),
            }
            before.add_if(true, place);
        }
        Ok(Ruling::Forward)
    }

    fn await_request(&mut self, most: usize, pass: &Pass<'_>, moment: Moment<'_>) -> Progress {
        self.requests.hold.require(most, &[&self.shared.memory.held_requests], pass, moment.waker)
    }

    /// Decides who answers a request that the filters let through, if anyone does.
    fn route(&mut self, head: &RequestHead<'_>, expected: &mut Expected) -> Result<Fate, Close> {
        if head.api == Api::PRODUCE {
            self.shared.cluster.check_before_writing(&self.broker)?;
        }
        if let Some(reply) = screening::own_reply(head, &mut self.sasl, &mut self.closing)? {
            expected.answer = Answer::Local(Box::new(reply.into()));
            return Ok(Fate::Answered);
        }
        // The broker never answers acks=0, so counting it would pause this connection for good.
        Ok(if head.expects_reply { Fate::InFlight } else { Fate::Unacknowledged })
    }

    /// Only Produce and a background client's catch-up Fetch need a lease on the broker's budgets,
    /// so nothing that keeps a group alive ever waits for one.
    fn take_lease(
        &mut self,
        request: &Request<'_>,
        pass: &Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Lease, Progress> {
        let is_backfill =
            || self.priority == Priority::Background && self.seen.is_catching_up.load(Relaxed);
        let bytes = match request.head.api {
            Api::PRODUCE => request.size,
            Api::FETCH if is_backfill() => self.replies.last_fetch_size as usize,
            _ => return Ok(Lease::default()),
        };
        let demand = Demand {
            client: self.seen.client_id.get().map_or("", |id| id),
            connection: self.seen.id,
            priority: self.priority,
            bytes,
            is_produce: request.head.api == Api::PRODUCE,
        };
        // Flush before queueing, or the lease could be held behind a blocked socket.
        let waker = (!pass.has_output()).then_some(moment.waker);
        let wait = |reason| if waker.is_some() { Progress::Wait(reason) } else { Progress::Again };
        self.leases.take(demand, waker, moment.now).map_err(wait)
    }

    /// Lets the filters edit a request that is going ahead, puts it in flight, and passes on as
    /// much of it as has arrived.
    fn admit(
        &mut self,
        request: &Request<'_>,
        filters: Places,
        mut expected: Expected,
        mut fate: Fate,
        pass: &mut Pass<'_>,
    ) -> Result<(), Close> {
        let &Request { head: RequestHead { api, version, .. }, size, now, .. } = request;
        let mut draft = Draft::new(request.arrived, size);
        let (mut followers, mut is_strict) =
            (Places::default(), matches!(fate, Fate::Swallowed(_)));
        for (place, filter) in self.filters.among_mut(filters) {
            let follow = draft.offer(request, |request, edits| filter.admit(request, edits));
            let follow = follow.map_err(against_client)?;
            is_strict |= follow.is_strict;
            followers.add_if(follow.request, place);
            expected.followers.add_if(follow.reply, place);
        }
        (expected.api, expected.version) = draft.edited_header().unwrap_or((api, version));
        match &mut fate {
            Fate::InFlight | Fate::Answered => self.in_flight.push(expected, &self.rules),
            Fate::Swallowed(pending) => pending.followers = expected.followers,
            Fate::Unacknowledged => {
                self.in_flight.note_unacknowledged(expected.correlation_id, version);
                self.leases.merge(&mut self.requests.until_written, expected.lease);
            }
        }
        self.start_request(api, size, fate, now);
        (self.requests.followers, self.requests.is_strict) = (followers, is_strict);
        self.requests.walker =
            if followers.is_empty() { None } else { Walker::request(api, version, size) }
                .map(Box::new);

        let walked = self.follow_request(request.arrived, draft.edits_of_input())?;
        let length = if self.requests.is_forwarded() {
            let sent = draft.send(pass);
            if self.requests.walker.take_if(|_| sent > walked).is_some() && is_strict {
                return Err(bad_request(UNCHECKED));
            }
            sent + pass.forward(walked.saturating_sub(sent))
        } else {
            pass.discard(walked)
        };
        self.advance_request(length, now);
        Ok(())
    }

    fn start_request(&mut self, api: Api, size: usize, fate: Fate, now: Instant) {
        (self.requests.left, self.requests.fate) = (size, fate);
        self.shared.metrics.requests.add(api);
        self.seen.requests.add(1);
        let paused = self.requests.paused_since.take().map_or(Duration::ZERO, |since| now - since);
        self.broker.metrics.latency(api.slot()).paused.observe(paused);
        if !paused.is_zero() {
            self.seen.traffic.add_wait(paused);
            self.client_traffic.iter().for_each(|traffic| traffic.add_wait(paused));
        }
    }

    /// Shows the followers the landmarks in `input`, and returns how much of it may go on.
    fn follow_request(
        &mut self,
        input: &[u8],
        mut patches: Option<&mut Edits>,
    ) -> Result<usize, Close> {
        let Requests { walker: Some(walker), followers, .. } = &mut self.requests else {
            return Ok(input.len());
        };
        let mut objection = None;
        let walked = walker.walk(input, |landmark, end| {
            self.filters.tell(*followers, |filter| {
                if objection.is_some() {
                    return;
                }
                match (filter.request_landmark(&landmark), &mut patches) {
                    (Ok(None), _) => {}
                    (Ok(Some(patch)), Some(all)) => all.replace(end - patch.len()..end, patch),
                    (Ok(Some(_)), None) => objection = Some(bad_request(UNCHECKED)),
                    (Err(first), _) => objection = Some(against_client(first)),
                }
            });
        });
        objection.map_or(Ok(()), Err)?;
        match walked {
            Ok(walked) if !walker.is_at_tail() => return Ok(walked),
            // Otherwise a malformed request is for the broker to judge.
            Err(why) if self.requests.is_strict => return Err(bad_request(why.0)),
            _ => self.requests.walker = None,
        }
        Ok(input.len())
    }

    pub(super) fn bypass_request(&mut self, length: usize, now: Instant) {
        self.requests.walker.iter_mut().for_each(|walker| _ = walker.skip(length));
        self.filters.tell(self.requests.followers, |filter| filter.bypass(Side::Client, length));
        self.advance_request(length, now);
    }

    fn advance_request(&mut self, length: usize, now: Instant) {
        self.requests.left -= length;
        if self.requests.has_begun() {
            return;
        }
        let (followers, mut answer) = (std::mem::take(&mut self.requests.followers), None);
        self.filters.tell(followers, |filter| {
            answer = filter.end_request().or(answer.take());
            filter.dismissal().into_iter().for_each(|close| self.closing.ask_for(close));
        });
        if let Some(reply) = answer
            && let Fate::Swallowed(mut expected) =
                std::mem::replace(&mut self.requests.fate, Fate::Answered)
        {
            // The reply waits in weir's memory, so the byte watermark must count it.
            expected.request_size = expected.request_size.max(reply.frame.len() as u32);
            expected.answer = Answer::Local(reply.into());
            self.in_flight.push(*expected, &self.rules);
        }
        self.requests.walker = None;
        self.requests.waited.reset();
        self.update_client_gate(now);
    }

    /// These reasons apply between frames: a request that has begun is always finished.
    pub(super) fn update_client_gate(&mut self, now: Instant) {
        if !self.requests.has_begun() {
            for (reason, raised) in [
                (Pause::RequestsInFlight, self.in_flight.requests.is_tripped()),
                (Pause::BytesInFlight, self.in_flight.bytes.is_tripped()),
                (Pause::Closing, self.closing.asked_for().is_some()),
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

    /// No more will be taken from the client, so a request that has begun will get no reply.
    pub(super) fn end_requests(&mut self, now: Instant) {
        if self.requests.has_begun()
            && matches!(self.requests.fate, Fate::InFlight | Fate::Answered)
        {
            let lease = self.in_flight.pop_newest(&self.rules).map(|unsent| unsent.lease);
            self.leases.give_back(lease.unwrap_or_default());
        }
        (self.requests.left, self.requests.has_partial_head) = (0, false);
        self.stop_queueing(now);
    }

    /// Times the client, and returns when its request next needs a look.
    pub(super) fn watch_client(&mut self, now: Instant) -> Result<Option<Instant>, Close> {
        let is_reading = self.gate(Side::Client).is_open();
        let (requests, limit) = (&mut self.requests, self.rules.request_deadline);
        if !is_reading {
            requests.paused_since.get_or_insert(now);
        } else if !requests.is_unfinished() {
            requests.paused_since = None;
        }
        // weir's own pause is not the client's idleness.
        requests.waited.run_if(is_reading && requests.is_unfinished(), now);
        if requests.waited.elapsed(now) >= limit {
            let limit = humantime::format_duration(limit);
            let cause = format!(
                "the client left a request unfinished for {limit}: \
                 raise --request-deadline if its link is that slow"
            );
            return Err(Close::new(CloseReason::RequestDeadline, cause));
        }
        // A time that has passed is left out: something else then keeps the request waiting.
        let retry_at = requests.retry_at.filter(|&time| time > now);
        Ok(retry_at.into_iter().chain(requests.waited.reaches(limit)).min())
    }

    fn wait_for(&mut self, reason: Option<Pause>, now: Instant) {
        if !matches!(reason, Some(Pause::ProduceBudget | Pause::Background)) {
            self.leases.stop_waiting();
        }
        let earlier = std::mem::replace(&mut self.requests.waiting_for, reason);
        self.change_wait(Side::Client, earlier, reason, now);
    }

    /// Leaves the budget queues while paused for another reason, so that others get the grant.
    fn stop_queueing(&mut self, now: Instant) {
        self.requests.hold.release();
        self.wait_for(None, now);
    }
}

fn against_client(objection: Objection) -> Close {
    match objection {
        Objection::Close(close) => close,
        Objection::Read(ReadError::Malformed(why)) => bad_request(why.0),
        Objection::Read(ReadError::Short) => bad_request(UNCHECKED),
    }
}
