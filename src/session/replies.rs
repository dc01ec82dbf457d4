//! From broker to client: each reply is matched to its request, edited if need be, and streams.

use std::fmt::Display;
use std::time::{Duration, Instant};

use super::hold::Hold;
use super::in_flight::Answer;
use super::login::Login;
use super::reply_topic::ReplyTopic;
use super::{Close, Pass, Session, Step, Stop, Turn};
use crate::cluster::Broker;
use crate::cluster::rewrite::{self, Edit, Length, RewriteError};
use crate::flow::{Memory, Stopwatch};
use crate::metrics::{CloseReason, Pause, Side, TopicLabel};
use crate::units::show_size;
use crate::wire::layouts::Endpoints;
use crate::wire::{self, Api, Landmark, REPLY_HEAD_BYTES, ReadError, Reader, Walker, Writer};

/// The most that is held to rewrite a list of brokers.
const LONGEST_PIECE: usize = 1024 * 1024;
/// Replies with records are held, so that their length can change, only up to this size.
const SMALL_FETCH: usize = 16 * 1024;

#[derive(Debug)]
pub(super) struct Replies {
    /// Of the reply that has begun.
    left: usize,
    walk: Option<Walk>,
    topic: ReplyTopic,
    has_partial_head: bool,
    /// The best guess at the size of the next Fetch reply.
    pub last_fetch_size: u32,
    pub hold: Hold,
    /// How long the broker has sent nothing, inside this reply.
    pub waited: Stopwatch,
}

/// A streaming reply whose structure is being followed.
#[derive(Debug)]
pub(super) struct Walk {
    api: Api,
    walker: Walker,
    pub endpoints: Option<Endpoints>,
    /// It answers a Fetch that the tuner has taken in.
    pub is_followed: bool,
}

/// A reply whose length and correlation id have arrived.
#[derive(Clone, Copy)]
struct Head {
    api: Api,
    version: i16,
    size: usize,
}

impl Replies {
    pub fn new(memory: &Memory, broker: &Broker) -> Self {
        let hold = Hold::new(&memory.held_replies, Some(broker.reply_quota(memory)));
        Self {
            left: 0,
            walk: None,
            topic: ReplyTopic::default(),
            has_partial_head: false,
            last_fetch_size: 0,
            hold,
            waited: Stopwatch::default(),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.left > 0 || self.has_partial_head
    }

    pub fn is_followed(&self) -> bool {
        self.left > 0 && self.walk.as_ref().is_some_and(|walk| walk.is_followed)
    }

    pub fn opaque(&self) -> usize {
        self.walk.as_ref().map_or(self.left, |walk| walk.walker.opaque())
    }
}

impl Session {
    /// Whether the broker has stopped, or would be stopping, inside a reply.
    pub fn is_inside_reply(&self) -> bool {
        self.replies.has_begun()
    }

    /// Whether a pass would give output even with no input.
    pub fn has_local_reply(&self) -> bool {
        let next = self.in_flight.front().map(|expected| &expected.answer);
        matches!(next, Some(Answer::Local(_))) && self.replies.left == 0
    }

    pub(super) fn pass_replies(
        &mut self,
        pass: &mut Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Stop, Close> {
        self.replies.waited.reset();
        loop {
            let step = if self.replies.left > 0 {
                self.continue_reply(pass, turn)?
            } else {
                let step = self.begin_reply(pass, turn)?;
                self.replies.has_partial_head = step != Step::Done && !pass.rest().is_empty();
                step
            };
            let waits = step == Step::Wait(Pause::Memory);
            self.set_pause(Side::Broker, Pause::Memory, waits, turn.now);
            match step {
                Step::Done => self.replies.hold.release(),
                Step::Hungry => return Ok(Stop::Hungry),
                Step::Again => return Ok(Stop::Again),
                Step::Wait(_) => return Ok(Stop::Paused),
            }
        }
    }

    pub(super) fn bypass_reply(&mut self, length: usize) {
        self.replies.waited.reset();
        self.bypass_tuner(length);
        self.replies.left -= length;
        if let Some(walk) = &mut self.replies.walk {
            walk.walker.skip(length);
        }
    }

    fn begin_reply(&mut self, pass: &mut Pass<'_>, turn: Turn<'_>) -> Result<Step, Close> {
        self.replies.walk = None;
        if let Some(Answer::Local(reply)) = self.in_flight.front().map(|next| &next.answer) {
            pass.replace(0, &reply.frame);
            self.complete_request(turn.now);
            return Ok(Step::Done);
        }
        let Some(&prefix) = pass.rest().first_chunk() else { return Ok(Step::Hungry) };
        let size = wire::reply_size(prefix).map_err(|why| self.bad_reply(why))?;
        let next = self.in_flight.front();
        if next.is_some_and(|next| matches!(next.answer, Answer::BareToken)) {
            self.replies.left = size;
            self.complete_request(turn.now);
            return Ok(Step::Done);
        }

        let mut reader = Reader::partial(pass.rest(), size, false);
        let id = match reader.i32().and_then(|_length| reader.i32()) {
            Ok(id) => id,
            Err(ReadError::Short) => return Ok(Step::Hungry),
            Err(_) => return Err(self.bad_reply("sent a reply too short for its header")),
        };
        let awaited = next.filter(|next| next.correlation_id == id);
        let (api, version) = match (awaited, self.in_flight.unacknowledged_version(id)) {
            (Some(expected), _) => (expected.api, expected.version),
            (None, Some(version)) => (Api::PRODUCE, version),
            (None, None) => {
                let due = next.map_or("none".to_owned(), |next| next.correlation_id.to_string());
                return Err(self.bad_reply(format!("sent correlation id {id} when {due} was due")));
            }
        };
        let was_awaited = awaited.is_some();
        let step = match self.open_reply(Head { api, version, size }, pass, turn.now) {
            Ok(step) => step,
            Err(error) => self.await_piece(api, error, size, pass, turn)?,
        };
        if step == Step::Done && was_awaited {
            if api == Api::FETCH {
                self.replies.last_fetch_size = size as u32;
            }
            self.charge_reply(api, size, turn.now);
            self.complete_request(turn.now);
        }
        Ok(step)
    }

    /// Makes the edits that must come before a reply's length goes out.
    fn open_reply(
        &mut self,
        head: Head,
        pass: &mut Pass<'_>,
        now: Instant,
    ) -> Result<Step, RewriteError> {
        let Head { api, version, size } = head;
        self.replies.topic.begin_reply(api, version);
        let arrived = pass.rest();
        let edit = if let Some(walker) = Walker::new(api, version, size - REPLY_HEAD_BYTES) {
            let (endpoints, is_followed) = (Endpoints::of(api, version), self.follows_reply(api));
            let walk = Walk { api, walker, endpoints, is_followed };
            return self.open_walked_reply(walk, size, pass, now);
        } else if api == Api::FIND_COORDINATOR && arrived.len() < size {
            // Its addresses run to its end, so reading a part would be wasted.
            return Err(ReadError::Short.into());
        } else if rewrite::has_addresses_in_head(api) {
            rewrite::head(api, version, arrived, size, &self.shared.cluster, &self.broker)?
        } else if api == Api::API_VERSIONS {
            rewrite::api_versions(version, arrived, size, |api| self.rules.offers(api))?
        } else {
            if let (Api::SASL_HANDSHAKE, 0, &Login::Handshaking { tokens }) =
                (api, version, &self.login)
            {
                let mut reader = Reader::partial(arrived, size, false);
                reader.skip(REPLY_HEAD_BYTES)?;
                let is_accepted = reader.i16()? == 0;
                self.login =
                    if is_accepted { Login::BareTokens { left: tokens } } else { Login::Framed };
            }
            Edit::default()
        };
        if let Some(code) = wire::refusal(api, version, arrived, size) {
            self.seen.errors.count(api.slot(), code, None);
        }
        if let Some(epoch) = wire::member_epoch(api, arrived, size) {
            self.seen.note_member_epoch(epoch, now);
        }
        self.replies.left = size - pass.replace(edit.replaces, &edit.bytes);
        self.replies.walk = Walker::topic_ids(api, version, self.replies.left).map(|walker| Walk {
            api,
            walker,
            endpoints: None,
            is_followed: false,
        });
        Ok(Step::Done)
    }

    fn open_walked_reply(
        &mut self,
        mut walk: Walk,
        size: usize,
        pass: &mut Pass<'_>,
        now: Instant,
    ) -> Result<Step, RewriteError> {
        if let Some(step) = self.fill_reply(&mut walk, size, pass, now)? {
            return Ok(step);
        }
        let has_records = matches!(walk.api, Api::FETCH | Api::SHARE_FETCH);
        let is_small = size <= if has_records { SMALL_FETCH } else { LONGEST_PIECE };
        if let Some(place) = walk.endpoints.filter(|_| is_small && !self.patches_reply(&walk)) {
            if let Some(frame) = pass.rest().get(..size) {
                let body = frame.get(REPLY_HEAD_BYTES..).unwrap_or_default();
                let walked = REPLY_HEAD_BYTES + self.follow(&mut walk, body, now)?;
                let (before, tail) = frame.split_at_checked(walked).unwrap_or((frame, &[]));
                if let Some(tail) = rewrite::tail(place, tail, Length::Free, &self.shared.cluster)?
                {
                    let mut writer = Writer::new(true);
                    writer.raw(before).raw(&tail);
                    pass.replace(size, &writer.into_frame(0));
                } else {
                    pass.forward(size);
                }
                return Ok(Step::Done);
            }
            // Streaming is the fallback, so that no lack of memory delays these replies.
            let may_hold = self.replies.hold.bytes() > 0 || self.shared.memory.may_hold_frames();
            if may_hold && self.replies.hold.try_reserve(size, pass) {
                return Ok(Step::Hungry);
            } else if !pass.output().is_empty() {
                return Ok(Step::Again);
            }
        }
        self.replies.left = size - pass.forward(REPLY_HEAD_BYTES);
        self.replies.walk = Some(walk);
        Ok(Step::Done)
    }

    fn continue_reply(&mut self, pass: &mut Pass<'_>, turn: Turn<'_>) -> Result<Step, Close> {
        let Some(mut walk) = self.replies.walk.take() else {
            self.replies.left -= pass.forward(self.replies.left);
            return Ok(if self.replies.left == 0 { Step::Done } else { Step::Hungry });
        };
        match self.follow(&mut walk, pass.rest(), turn.now) {
            Ok(walked) => match self.forward_walked(walked, pass) {
                Ok(forwarded) => self.replies.left -= forwarded,
                Err(why) => return Err(self.malformed(walk.api, why)),
            },
            Err(why) if walk.endpoints.is_some() || self.patches_reply(&walk) => {
                return Err(self.malformed(walk.api, why));
            }
            // With no address at stake, it is for the client to judge.
            Err(_) => return Ok(Step::Done),
        }
        let step = match (walk.walker.is_at_tail(), walk.endpoints) {
            (false, _) => Step::Hungry,
            (true, None) => return Ok(Step::Done),
            (true, Some(place)) => match self.finish_streamed_reply(place, pass) {
                Ok(()) => return Ok(Step::Done),
                Err(error) => self.await_piece(walk.api, error, self.replies.left, pass, turn)?,
            },
        };
        self.replies.walk = Some(walk);
        Ok(step)
    }

    fn finish_streamed_reply(
        &mut self,
        place: Endpoints,
        pass: &mut Pass<'_>,
    ) -> Result<(), RewriteError> {
        if self.replies.left > LONGEST_PIECE {
            return Err(wire::Malformed("too much follows its partitions").into());
        }
        let tail = pass.rest().get(..self.replies.left).ok_or(ReadError::Short)?;
        let edited = rewrite::tail(place, tail, Length::Fixed, &self.shared.cluster)?;
        self.replies.left -= pass.replace(tail.len(), edited.as_deref().unwrap_or(tail));
        Ok(())
    }

    /// Waits for the rest of a piece of at most `size` bytes, if that is all that `error` means.
    fn await_piece(
        &mut self,
        api: Api,
        error: RewriteError,
        size: usize,
        pass: &Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Step, Close> {
        // A batch of coordinators grows with the number of groups, not of brokers.
        let is_batch = api == Api::FIND_COORDINATOR;
        let longest = LONGEST_PIECE.max(if is_batch { self.replies.hold.capacity() } else { 0 });
        match error {
            RewriteError::Read(ReadError::Short) if is_batch && size > longest => Err(self
                .bad_reply(format_args!(
                    "sent a {api} reply of {}, and weir can hold {}: \
                     ask for fewer groups at once, or raise --buffer-memory",
                    show_size(size),
                    show_size(longest)
                ))),
            RewriteError::Read(ReadError::Short) if pass.rest().len() < longest => {
                Ok(self.replies.hold.reserve(size.min(longest), pass, turn.waker))
            }
            RewriteError::Read(ReadError::Short) => {
                Err(self.malformed(api, "its head is too long"))
            }
            RewriteError::Read(ReadError::Malformed(why)) => Err(self.malformed(api, why)),
            RewriteError::Cluster(error) => Err(error.into()),
        }
    }

    /// Walks as far into `input` as can be, taking note of what goes by.
    pub(super) fn follow(
        &mut self,
        walk: &mut Walk,
        input: &[u8],
        now: Instant,
    ) -> Result<usize, wire::Malformed> {
        walk.walker.walk(input, |landmark, end| {
            self.note(landmark, walk.api, now);
            if walk.is_followed {
                self.show_tuner(landmark, end);
            }
        })
    }

    fn note(&mut self, landmark: Landmark<'_>, api: Api, now: Instant) {
        let (metrics, slot) = (&self.broker.metrics, api.slot());
        match landmark {
            Landmark::Error { code } | Landmark::Partition { error: code, .. } if code != 0 => {
                metrics.count_error(slot, code);
                let topic = self.replies.topic.text(&self.shared.metrics.fetch.topics);
                self.seen.errors.count(slot, code, topic);
            }
            Landmark::RefusedTopic { name, code } => {
                let topic = (!name.is_empty()).then(|| TopicLabel::named(name).text());
                self.seen.errors.count(slot, code, topic);
            }
            Landmark::Topic(key) => self.replies.topic.set(key),
            Landmark::Throttle { millis: millis @ 1.. } => {
                metrics.throttled_replies.add(1);
                metrics.throttled_millis.add(millis as u64);
                self.seen.note_throttle(millis as u64, now);
                // The broker will not read this connection for that long.
                self.throttled_until = Some(now + Duration::from_millis(millis as u64));
                self.leases.lapse();
            }
            Landmark::NameAndId(name, id) => self.shared.metrics.fetch.topics.learn(id, name),
            _ => {}
        }
    }

    fn complete_request(&mut self, now: Instant) {
        let Some(request) = self.in_flight.pop_oldest(&self.rules) else { return };
        self.broker.metrics.latency(request.api.slot()).at_broker.observe(now - request.sent);
        if matches!(request.answer, Answer::FromBroker) {
            self.broker.load.note_reply(now - request.sent);
        }
        self.leases.complete(request.lease, request.sent, now);
        self.note_reply_begun(request.api);
        self.leave_if_rerouted(now);
        self.update_client_gate(now);
    }

    fn malformed(&self, api: Api, why: impl Display) -> Close {
        self.bad_reply(format_args!("sent a malformed {api} reply: {why}"))
    }

    pub fn bad_reply(&self, what: impl Display) -> Close {
        Close::new(CloseReason::BadReply, format!("broker {} {what}", self.broker.address()))
    }
}
