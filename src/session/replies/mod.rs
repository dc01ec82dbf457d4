//! From broker to client: each reply is matched to its request, edited if need be, and streams.

mod opening;

use std::fmt::Display;
use std::time::{Duration, Instant};

use super::chain::Places;
use super::filter::{Objection, Reply};
use super::hold::Hold;
use super::in_flight::Answer;
use super::pass::Progress;
use super::tally::Tally;
use super::walk::Walk;
use super::{Close, Edits, Moment, Pass, Session, Side, Stop};
use crate::cluster::rewrite::{self, Length};
use crate::flow::{Pause, Stopwatch};
use crate::wire::{self, Api, Landmark, Malformed, ReadError, Reader};

/// The most that is held to rewrite a list of brokers.
const LONGEST_PIECE: usize = 1024 * 1024;

#[derive(Debug, Default)]
pub(super) struct Replies {
    /// Bytes of the current reply still to come.
    pub left: usize,
    /// The filters that follow that reply.
    pub followers: Places,
    /// Boxed, since an idle connection has none.
    walk: Option<Box<Walk>>,
    tally: Tally,
    /// Some of the next reply has arrived, and too little to pass any on.
    has_partial_head: bool,
    /// Why that reply is at the gate, and when to try it again.
    waiting_for: Option<Pause>,
    retry_at: Option<Instant>,
    /// The best guess at the size of the next Fetch reply.
    pub last_fetch_size: u32,
    pub hold: Hold,
    /// How long the broker has sent nothing, inside this reply.
    waited: Stopwatch,
}

impl Replies {
    pub fn has_begun(&self) -> bool {
        self.left > 0 || self.has_partial_head
    }

    pub fn opaque(&self) -> usize {
        self.walk.as_ref().map_or(self.left, |walk| walk.walker.opaque())
    }
}

impl Session {
    /// Whether a pass would give output even with no input.
    pub fn has_local_reply(&self) -> bool {
        let next = self.in_flight.front().map(|expected| &expected.answer);
        matches!(next, Some(Answer::Local(_))) && self.replies.left == 0
    }

    pub(super) fn pass_replies(
        &mut self,
        pass: &mut Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Stop, Close> {
        self.replies.waited.reset();
        loop {
            let progress = if self.replies.left > 0 {
                self.continue_reply(pass, moment)?
            } else {
                let progress = self.begin_reply(pass, moment)?;
                self.replies.has_partial_head =
                    progress != Progress::Done && !pass.rest().is_empty();
                progress
            };
            let earlier = std::mem::replace(&mut self.replies.waiting_for, progress.reason());
            self.change_wait(Side::Broker, earlier, progress.reason(), moment.now);
            match progress.stop() {
                Some(stop) => return Ok(stop),
                None => self.replies.hold.release(),
            }
        }
    }

    fn begin_reply(&mut self, pass: &mut Pass<'_>, moment: Moment<'_>) -> Result<Progress, Close> {
        let now = moment.now;
        if self.has_local_reply() {
            self.give_local_reply(pass, now);
            return Ok(Progress::Done);
        }
        let Some(&prefix) = pass.rest().first_chunk() else { return Ok(Progress::Hungry) };
        let size = wire::reply_size(prefix).map_err(|why| self.bad_reply(why))?;
        let next = self.in_flight.front();
        if next.is_some_and(|next| matches!(next.answer, Answer::BareToken)) {
            self.replies.left = size;
            self.complete_request(now);
            return Ok(Progress::Done);
        }

        let mut reader = Reader::partial(pass.rest(), size, false);
        let id = match reader.i32().and_then(|_length| reader.i32()) {
            Ok(id) => id,
            Err(ReadError::Short) => return Ok(Progress::Hungry),
            Err(_) => return Err(self.bad_reply("sent a reply too short for its header")),
        };
        let awaited = next.filter(|next| next.correlation_id == id);
        let (reply, followers) = match (awaited, self.in_flight.unacknowledged_version(id)) {
            (Some(expected), _) => (expected.reply(size, now), expected.followers),
            (None, Some(version)) => {
                (Reply { api: Api::PRODUCE, version, size, sent: now, now }, Places::default())
            }
            (None, None) => {
                let due = next.map_or("none".to_owned(), |next| next.correlation_id.to_string());
                return Err(self.bad_reply(format!("sent correlation id {id} when {due} was due")));
            }
        };
        let was_awaited = awaited.is_some();
        let progress = match self.open_reply(&reply, followers, pass, moment) {
            Ok(progress) => progress,
            Err(objection) => self.await_piece(reply.api, objection, size, pass, moment)?,
        };
        if progress == Progress::Done && was_awaited {
            if reply.api == Api::FETCH {
                self.replies.last_fetch_size = size as u32;
            }
            self.complete_request(now);
        }
        Ok(progress)
    }

    /// Returns where in the frame its walk starts.
    fn start_reply(
        &mut self,
        reply: &Reply,
        followers: Places,
        editors: Places,
        rewritten: usize,
    ) -> usize {
        for (place, filter) in self.filters.among_mut(followers) {
            filter.begin_reply(reply, editors.has(place));
        }
        let (walk, start) = Walk::of(reply, rewritten, !followers.is_empty()).unzip();
        let replies = &mut self.replies;
        (replies.left, replies.followers, replies.walk) = (reply.size, followers, walk);
        replies.tally.begin_reply(reply.api, reply.version);
        start.unwrap_or(0)
    }

    fn continue_reply(
        &mut self,
        pass: &mut Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Progress, Close> {
        let Some(api) = self.replies.walk.as_ref().map(|walk| walk.api) else {
            self.advance_reply(pass.forward(self.replies.left));
            return Ok(if self.replies.left == 0 { Progress::Done } else { Progress::Hungry });
        };
        self.continue_walk(pass, moment.now)
            .or_else(|objection| self.await_piece(api, objection, self.replies.left, pass, moment))
    }

    fn continue_walk(&mut self, pass: &mut Pass<'_>, now: Instant) -> Result<Progress, Objection> {
        let mut edits = Edits::default();
        let walked = self.follow_reply(pass.next(self.replies.left), 0, &mut edits, now)?;
        let tail = self.replies.walk.as_deref().and_then(Walk::tail);
        let sent = edits.apply(pass);
        self.advance_reply(sent + pass.forward(walked - sent));
        if let Some(place) = tail {
            let left = self.replies.left;
            if left > LONGEST_PIECE {
                return Err(Malformed("too much follows its partitions").into());
            }
            let tail = pass.rest().get(..left).ok_or(ReadError::Short)?;
            // The length has gone out, so the tail must keep its own.
            let length = match rewrite::tail(place, tail, Length::Fixed, &self.shared.cluster)? {
                Some(tail) => pass.replace(left, tail),
                None => pass.forward(left),
            };
            self.advance_reply(length);
        }
        Ok(if self.replies.left == 0 { Progress::Done } else { Progress::Hungry })
    }

    /// Takes note of the landmarks in `input` and shows them to the followers, whose patches go
    /// into `edits`, where `input` starts at `offset`. Returns how much of it may go on.
    fn follow_reply(
        &mut self,
        input: &[u8],
        offset: usize,
        edits: &mut Edits,
        now: Instant,
    ) -> Result<usize, Objection> {
        let Replies { walk: Some(walk), followers, tally, .. } = &mut self.replies else {
            return Ok(input.len());
        };
        let (names, mut objection) = (&self.shared.cluster.topics, None);
        // `Walker::walk` would copy each landmark once more, and a Fetch has four for each partition.
        let start = walk.walker.position();
        let walked = walk.walker.walk_spans(input, |mut landmark, span| {
            // A reply goes back through the chain, so each filter sees the work of the later ones.
            for place in followers.last_to_first() {
                let Some(filter) = self.filters.at_mut(place) else { continue };
                match filter.reply_landmark(&landmark) {
                    Ok(None) => {}
                    Ok(Some(patch)) => {
                        walk.is_patched = true;
                        landmark.patch(&patch);
                        let end = offset + span.end.saturating_sub(start);
                        edits.replace(end - patch.len()..end, patch);
                    }
                    Err(first) => _ = objection.get_or_insert(first),
                }
            }
            if walk.is_counted {
                tally.count(&landmark, walk.api, &self.broker, &self.seen, names);
                if let Landmark::Throttle { millis: millis @ 1.. } = landmark {
                    self.throttled_until = Some(now + Duration::from_millis(millis as u64));
                    self.seen.note_throttle(millis as u64, now);
                    self.leases.lapse();
                }
            } else if walk.api == Api::METADATA {
                tally.learn(&landmark, &self.seen, names);
            }
        });
        objection.map_or(Ok(()), Err)?;
        match walked {
            Ok(walked) if walk.endpoints.is_some() || !walk.walker.is_at_tail() => {
                return Ok(walked);
            }
            // With no address or patch at stake, a malformed reply is for the client to judge.
            Err(why) if walk.endpoints.is_some() || walk.is_patched => return Err(why.into()),
            _ => self.replies.walk = None,
        }
        Ok(input.len())
    }

    /// The followers see weir's own reply as they would the broker's, but cannot change it.
    fn give_local_reply(&mut self, pass: &mut Pass<'_>, now: Instant) {
        let Some(request) = self.in_flight.front_mut() else { return };
        let Answer::Local(local) = &mut request.answer else { return };
        let frame = std::mem::take(&mut local.frame);
        let (reply, followers) = (request.reply(frame.len(), now), request.followers);
        if !followers.is_empty() {
            let start = self.start_reply(&reply, followers, Places::default(), 0);
            self.replies.walk.iter_mut().for_each(|walk| walk.is_counted = false);
            let body = frame.get(start..).unwrap_or_default();
            let _ = self.follow_reply(body, start, &mut Edits::default(), now);
            self.advance_reply(reply.size);
        }
        pass.replace(0, frame);
        self.complete_request(now);
    }

    pub(super) fn bypass_reply(&mut self, length: usize) {
        self.replies.waited.reset();
        self.replies.walk.iter_mut().for_each(|walk| _ = walk.walker.skip(length));
        self.filters.tell(self.replies.followers, |filter| filter.bypass(Side::Broker, length));
        self.advance_reply(length);
    }

    fn advance_reply(&mut self, length: usize) {
        self.replies.left -= length;
        if self.replies.left == 0 {
            self.replies.walk = None;
            let followers = std::mem::take(&mut self.replies.followers);
            self.filters.tell(followers, |filter| filter.end_reply());
        }
    }

    /// The request leaves the watermarks and the budgets as soon as its reply begins.
    fn complete_request(&mut self, now: Instant) {
        let Some(request) = self.in_flight.pop_oldest(&self.rules) else { return };
        let round_trip = now - request.sent;
        self.broker.metrics.latency(request.api.slot()).at_broker.observe(round_trip);
        if matches!(request.answer, Answer::FromBroker) {
            self.broker.note_reply(now);
            self.broker.load.note_reply(round_trip);
        }
        self.leases.complete(request.lease, request.sent, now);
        self.leave_if_rerouted(now);
        self.update_client_gate(now);
    }

    /// Awaits the rest of a piece of at most `size` bytes, if that is all that `objection` means.
    fn await_piece(
        &mut self,
        api: Api,
        objection: Objection,
        size: usize,
        pass: &Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Progress, Close> {
        let why = match objection {
            Objection::Close(close) => return Err(close),
            Objection::Read(ReadError::Short) if pass.rest().len() < LONGEST_PIECE => {
                return Ok(self.await_bytes(size.min(LONGEST_PIECE), pass, moment));
            }
            Objection::Read(ReadError::Short) => Malformed("its head is too long"),
            Objection::Read(ReadError::Malformed(why)) => why,
        };
        Err(self.bad_reply(format_args!("sent a malformed {api} reply: {why}")))
    }

    /// The broker's quota comes first, so that one that stalls cannot take all of the share.
    fn await_bytes(&mut self, most: usize, pass: &Pass<'_>, moment: Moment<'_>) -> Progress {
        let memory = &self.shared.memory;
        let budgets = [&self.broker.reply_quota(memory), &memory.held_replies];
        self.replies.hold.require(most, &budgets, pass, moment.waker)
    }

    /// Times the broker inside a reply, and returns when that reply next needs a look.
    pub(super) fn watch_broker(&mut self, now: Instant) -> Result<Option<Instant>, Close> {
        let awaits_broker = self.replies.has_begun() && self.gate(Side::Broker).is_open();
        let limit = self.rules.request_deadline;
        self.replies.waited.run_if(awaits_broker, now);
        if self.replies.waited.elapsed(now) >= limit {
            let limit = humantime::format_duration(limit);
            return Err(self.bad_reply(format_args!("left a reply unfinished for {limit}")));
        }
        let retry_at = self.replies.retry_at.filter(|&time| time > now);
        Ok(retry_at.into_iter().chain(self.replies.waited.reaches(limit)).min())
    }

    fn bad_reply(&self, what: impl Display) -> Close {
        Close::bad_reply(&self.broker, what)
    }
}
