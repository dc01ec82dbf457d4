//! Joins a connection's Fetch requests and replies to its [`Tuner`].

use std::time::Instant;

use super::policy::Patch;
use super::replies::Walk;
use super::{Pass, Session, Step};
use crate::cluster::rewrite::{self, Length, RewriteError};
use crate::fetch::Tuner;
use crate::flow::Account;
use crate::metrics::Side;
use crate::wire::fetch::FetchRequest;
use crate::wire::{Api, Landmark, Malformed, REPLY_HEAD_BYTES, RequestHead};

/// Room for a full table's partitions, in several thousand topics.
const LONGEST_REQUEST: usize = 2 * 1024 * 1024;
/// Longer incremental replies stream as they are.
const LONGEST_FILLED: usize = 1024 * 1024;

/// Made at a connection's first Fetch. All its memory is optional, and never waited for.
#[derive(Debug)]
pub(super) struct Fetching {
    tuner: Tuner,
    /// The oldest Fetch in flight is being followed.
    awaits_reply: bool,
    /// For a frame that must be whole, by [`Side`].
    held: [Account; 2],
    /// For the bytes just walked: where each patch ends in them, and its bytes.
    patches: Vec<(usize, &'static [u8])>,
}

impl Fetching {
    pub fn held(&self, from: Side) -> usize {
        self.held[from as usize].held()
    }
}

impl Session {
    /// The step to take while a Fetch that could be followed has not all arrived.
    pub(super) fn await_whole_fetch(
        &mut self,
        api: Api,
        size: usize,
        pass: &Pass<'_>,
    ) -> Option<Step> {
        let is_partial = api == Api::FETCH && pass.rest().len() < size;
        if !is_partial || size > LONGEST_REQUEST || self.is_fetching() {
            return None;
        }
        self.hold_frame(Side::Client, size, size, pass).err()
    }

    /// What to change in a Fetch that is about to be admitted. `cap` is a rate limit's change to
    /// its byte limit, which the result includes.
    pub(super) fn tune_fetch(
        &mut self,
        head: &RequestHead<'_>,
        size: usize,
        cap: Option<&Patch>,
        pass: &Pass<'_>,
        now: Instant,
    ) -> Option<Patch> {
        // The table holds the offsets of one fetch, so one that queues behind another is passed on.
        let frame = pass.rest().get(..size).filter(|_| !self.is_fetching());
        let request = frame.and_then(|frame| FetchRequest::read(head, frame).ok());
        let is_reading = self.replies.is_followed();
        self.fetching().held[Side::Client as usize].give_all();
        let (fetching, metrics) = (self.fetching.as_mut()?, &self.shared.metrics.fetch);

        let mut request = request.filter(|request| !request.is_from_replica);
        if let (Some(request), Some(&cap)) =
            (&mut request, cap.and_then(|cap| cap.bytes.first_chunk()))
        {
            request.terms.max_bytes = i32::from_be_bytes(cap);
        }
        let plan = |request| fetching.tuner.plan(request, &self.rules.fetch, metrics, now);
        let Some((request, plan)) = request.as_ref().zip(request.as_ref().and_then(plan)) else {
            fetching.tuner.miss(fetching.awaits_reply || is_reading);
            metrics.unfollowed.add(1);
            return None;
        };
        fetching.awaits_reply = true;
        let is_changed = plan.terms != request.terms || plan.lists.is_some();
        let bytes = is_changed.then(|| request.rewrite(plan.terms, plan.lists.as_deref()))?;
        Some(Patch { at: 0, replaces: size, bytes })
    }

    /// Whether the broker keeps a fetch session for this connection that only weir can close.
    pub fn holds_fetch_session(&self) -> bool {
        self.fetching.as_ref().is_some_and(|fetching| fetching.tuner.holds_session())
    }

    /// The request that closes it, to be the last on the connection.
    pub fn close_fetch_session(&mut self) -> Option<Vec<u8>> {
        self.fetching.as_mut()?.tuner.close_session(&self.shared.metrics.fetch)
    }

    /// Whether the reply that begins is to a Fetch that is being followed.
    pub(super) fn follows_reply(&self, api: Api) -> bool {
        api == Api::FETCH && self.fetching.as_ref().is_some_and(|fetching| fetching.awaits_reply)
    }

    pub(super) fn note_reply_begun(&mut self, api: Api) {
        if let Some(fetching) = self.fetching.as_mut().filter(|_| api == Api::FETCH) {
            fetching.awaits_reply = false;
        }
    }

    /// Whether the reply is in weir's own session, and so cannot go out as it came.
    pub(super) fn patches_reply(&self, walk: &Walk) -> bool {
        self.tuner(walk).is_some_and(Tuner::is_in_own_session)
    }

    /// Holds an incremental reply and fills it out, or else leaves it to stream.
    pub(super) fn fill_reply(
        &mut self,
        walk: &mut Walk,
        size: usize,
        pass: &mut Pass<'_>,
        now: Instant,
    ) -> Result<Option<Step>, RewriteError> {
        let cost = self.tuner(walk).and_then(|tuner| tuner.cost_of_filling(size));
        let Some(cost) = cost.filter(|_| size <= LONGEST_FILLED + REPLY_HEAD_BYTES) else {
            return Ok(None);
        };
        match self.hold_frame(Side::Broker, cost, size, pass) {
            Ok(true) => self.fetching().tuner.hold_reply(),
            Ok(false) => return Ok(None),
            Err(step) => return Ok(Some(step)),
        }
        let frame = pass.rest().get(..size).unwrap_or_default();
        let body = frame.get(REPLY_HEAD_BYTES..).unwrap_or_default();
        let walked = REPLY_HEAD_BYTES + self.follow(walk, body, now)?;
        let (topics, tail) = frame.split_at_checked(walked).unwrap_or((frame, &[]));

        let mut patched = Pass::new(topics);
        patched.forward(REPLY_HEAD_BYTES);
        self.forward_walked(walked - REPLY_HEAD_BYTES, &mut patched)?;
        let rewrite = |place| rewrite::tail(place, tail, Length::Free, &self.shared.cluster);
        let rewritten = walk.endpoints.map(rewrite).transpose()?.flatten();
        let Some(fetching) = &mut self.fetching else { return Ok(None) };
        let mut reply = fetching.tuner.fill(patched.output(), &self.shared.metrics.fetch)?;
        reply.raw(rewritten.as_deref().unwrap_or(tail));
        pass.replace(size, &reply.into_frame(0));
        fetching.held[Side::Broker as usize].give_all();
        Ok(Some(Step::Done))
    }

    /// Shows the tuner a landmark that ends `end` bytes into what is being walked.
    pub(super) fn show_tuner(&mut self, landmark: Landmark<'_>, end: usize) {
        if let Some(fetching) = &mut self.fetching
            && let Some(patch) = fetching.tuner.see(landmark, &self.shared.metrics.fetch)
        {
            fetching.patches.push((end, patch));
        }
    }

    /// Passes on `walked` bytes, with the tuner's patches.
    pub(super) fn forward_walked(
        &mut self,
        walked: usize,
        pass: &mut Pass<'_>,
    ) -> Result<usize, Malformed> {
        let mut done = 0;
        if let Some(fetching) = &mut self.fetching {
            fetching.tuner.check_reply()?;
            for (end, patch) in std::mem::take(&mut fetching.patches) {
                done += pass.forward(end - patch.len() - done);
                done += pass.replace(patch.len(), patch);
            }
        }
        Ok(done + pass.forward(walked - done))
    }

    /// How many bytes of the reply may go round the session, as far as the tuner cares.
    pub(super) fn opaque_to_tuner(&self) -> usize {
        let fetching = self.fetching.as_ref().filter(|_| self.replies.is_followed());
        fetching.and_then(|fetching| fetching.tuner.opaque()).unwrap_or(usize::MAX)
    }

    pub(super) fn bypass_tuner(&mut self, length: usize) {
        if let Some(fetching) = self.fetching.as_mut().filter(|_| self.replies.is_followed()) {
            fetching.tuner.bypass(length);
        }
    }

    /// Takes `bytes` for a frame. Returns the step that must come first, or else whether it could.
    fn hold_frame(
        &mut self,
        from: Side,
        bytes: usize,
        size: usize,
        pass: &Pass<'_>,
    ) -> Result<bool, Step> {
        let is_whole = pass.rest().len() >= size;
        // Output that may get stuck must not pin the memory.
        if !is_whole && !pass.output().is_empty() {
            return Err(Step::Again);
        }
        let may_hold = self.shared.memory.may_hold_frames();
        let account = &mut self.fetching().held[from as usize];
        let is_held = account.held() > 0 || (may_hold && account.try_take(bytes));
        if is_held && !is_whole { Err(Step::Hungry) } else { Ok(is_held) }
    }

    fn tuner(&self, walk: &Walk) -> Option<&Tuner> {
        self.fetching.as_ref().filter(|_| walk.is_followed).map(|fetching| &fetching.tuner)
    }

    fn is_fetching(&self) -> bool {
        self.replies.is_followed() || self.in_flight.has(Api::FETCH)
    }

    fn fetching(&mut self) -> &mut Fetching {
        self.fetching.get_or_insert_with(|| {
            let account = || Account::new(self.shared.memory.optional.clone());
            Box::new(Fetching {
                tuner: Tuner::new(account(), (*self.seen).clone()),
                awaits_reply: false,
                held: [account(), account()],
                patches: Vec::new(),
            })
        })
    }
}
