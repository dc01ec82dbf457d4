//! The start of a reply, or all of it, is held and edited before its length goes out.

use std::time::Duration;

use super::LONGEST_PIECE;
use crate::cluster::rewrite::{self, Edit, Length};
use crate::flow::Pause;
use crate::session::chain::Places;
use crate::session::edits::Draft;
use crate::session::filter::{Attached, Handling, Objection, Reply};
use crate::session::pass::Progress;
use crate::session::walk::Walk;
use crate::session::{Close, Edits, Moment, Pass, Session};
use crate::units::show_size;
use crate::wire::layouts::Endpoints;
use crate::wire::{self, Api, LENGTH_BYTES, REPLY_HEAD_BYTES};

/// Replies with records are held, so that their length can change, only up to this size.
const SMALL_REPLY: usize = 16 * 1024;
const LOOK_FOR_MEMORY: Duration = Duration::from_millis(50);

/// How much of a reply is at hand before any of it goes on.
#[derive(Debug)]
struct Gathered {
    is_whole: bool,
    /// The filters that may edit it, and how much of its start they need if it is not whole.
    editors: Places,
    start: usize,
}

impl Session {
    /// Makes the edits that must come before a reply's length goes out. If the reply is held
    /// whole, that is all of them.
    pub(super) fn open_reply(
        &mut self,
        reply: &Reply,
        followers: Places,
        pass: &mut Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Progress, Objection> {
        let Gathered { is_whole, editors, start: wanted } =
            match self.gather(reply, followers, pass, moment)? {
                Ok(gathered) => gathered,
                Err(progress) => return Ok(progress),
            };
        let Edit { replaces, mut bytes } = self.rewrite_head(reply, pass.next(reply.size))?;
        if let Some(code) = wire::refusal(reply.api, reply.version, pass.rest(), reply.size) {
            self.seen.errors.count(reply.api.slot(), code, None);
        }
        let mut opening = pass.next(if is_whole { reply.size } else { replaces.max(wanted) });
        let mut edits = Edits::default();
        if replaces > 0 {
            edits.replace(LENGTH_BYTES..replaces, bytes.split_off(LENGTH_BYTES));
        }

        let start = self.start_reply(reply, followers, editors, replaces);
        self.show_added_entries(reply, editors);
        let unwalked = opening.get(start..).unwrap_or_default();
        let walked = start + self.follow_reply(unwalked, start, &mut edits, reply.now)?;
        if is_whole {
            if let Some(place) = self.replies.walk.take().and_then(|walk| walk.tail()) {
                let tail = opening.get(walked..).unwrap_or_default();
                if let Some(tail) = rewrite::tail(place, tail, Length::Free, &self.shared.cluster)?
                {
                    edits.replace(walked..reply.size, tail);
                }
            }
        } else if !editors.is_empty() {
            opening = opening.get(..walked).unwrap_or(opening);
        }
        let mut draft = Draft::new(opening, reply.size);
        draft.edits = edits;
        for place in editors.last_to_first() {
            let Some(filter) = self.filters.at_mut(place) else { continue };
            let (frame, _, edits) = draft.revise();
            filter.edit_reply(frame, edits)?;
        }
        self.replies.walk.take_if(|_| walked < opening.len());
        let sent = draft.send(pass);
        self.advance_reply(sent + pass.forward(opening.len() - sent));
        Ok(Progress::Done)
    }

    /// Awaits as much of a reply as the filters and its addresses need, or says why it must wait.
    fn gather(
        &mut self,
        reply: &Reply,
        followers: Places,
        pass: &Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Result<Gathered, Progress>, Close> {
        let &Reply { api, version, size, .. } = reply;
        let (hold, memory) = (&mut self.replies.hold, &self.shared.memory);
        // Its addresses run to its end, so reading a part would be wasted.
        let mut must_be_whole = api == Api::FIND_COORDINATOR;
        let mut it =
            Gathered { is_whole: false, editors: Places::default(), start: REPLY_HEAD_BYTES };
        for (place, filter) in self.filters.among_mut(followers) {
            match filter.judge_reply(reply, pass.next(size)) {
                Handling::Stream => {}
                Handling::Wait(reason, until) => {
                    self.replies.retry_at = Some(until);
                    return Ok(Err(Progress::Wait(reason)));
                }
                Handling::Close(close) => return Err(close),
                Handling::PreferWhole { extra } => match hold.prefer((size, extra), memory, pass) {
                    Ok(is_held) => {
                        it.is_whole |= is_held;
                        it.editors.add_if(is_held, place);
                    }
                    Err(progress) => return Ok(Err(progress)),
                },
                Handling::Whole => {
                    (must_be_whole, it.is_whole) = (true, true);
                    it.editors.add_if(true, place);
                }
                Handling::Start(bytes) => {
                    it.start = it.start.max(bytes);
                    it.editors.add_if(true, place);
                }
            }
        }
        if must_be_whole && size > SMALL_REPLY && hold.bytes() == 0 && !memory.may_hold_frames() {
            // A client that does not read would keep all of it in the buffers, which are full.
            self.replies.retry_at = Some(reply.now + LOOK_FOR_MEMORY);
            return Ok(Err(Progress::Wait(Pause::Memory)));
        }
        if must_be_whole && pass.rest().len() < size {
            return self.await_whole(reply, pass, moment).map(Err);
        }
        if pass.rest().len() < it.start.min(size) {
            return Ok(Err(Progress::Hungry));
        }
        it.start = it.start.min(size);
        let has_records = matches!(api, Api::FETCH | Api::SHARE_FETCH);
        let is_small = size <= if has_records { SMALL_REPLY } else { LONGEST_PIECE };
        if !it.is_whole && is_small && Endpoints::of(api, version).is_some() {
            // Streaming is the fallback, so that no lack of memory delays these replies.
            return Ok(hold
                .prefer((size, 0), memory, pass)
                .map(|is_whole| Gathered { is_whole, ..it }));
        }
        Ok(Ok(it))
    }

    fn rewrite_head(&mut self, reply: &Reply, arrived: &[u8]) -> Result<Edit, Objection> {
        let &Reply { api, version, size, .. } = reply;
        if rewrite::has_addresses_in_head(api) {
            return Ok(rewrite::head(
                api,
                version,
                arrived,
                size,
                &self.shared.cluster,
                &self.broker,
            )?);
        } else if api == Api::API_VERSIONS {
            return Ok(rewrite::api_versions(version, arrived, size, |api| {
                self.rules.offers(api)
            })?);
        } else if (api, version) == (Api::SASL_HANDSHAKE, 0) {
            self.sasl.finish_handshake(arrived, size)?;
        }
        Ok(Edit::default())
    }

    fn show_added_entries(&mut self, reply: &Reply, editors: Places) {
        for place in editors.iter() {
            let added = self.filters.at(place).and_then(Attached::added_entries);
            let Some((version, frame)) = added.map(|(version, it)| (version, it.to_vec())) else {
                continue;
            };
            let added = Reply { version, size: frame.len(), ..*reply };
            let Some((mut walk, start)) = Walk::of(&added, 0, true) else { continue };
            let earlier = self.replies.followers.before(place);
            // weir wrote this frame, so it is well formed.
            let _ = walk.walker.walk(frame.get(start..).unwrap_or_default(), |landmark, _| {
                self.filters.tell(earlier, |filter| _ = filter.reply_landmark(&landmark));
            });
        }
    }

    fn await_whole(
        &mut self,
        reply: &Reply,
        pass: &Pass<'_>,
        moment: Moment<'_>,
    ) -> Result<Progress, Close> {
        let longest = LONGEST_PIECE.max(self.broker.reply_quota(&self.shared.memory).capacity());
        if reply.size <= longest {
            return Ok(self.await_bytes(reply.size, pass, moment));
        }
        let things = if reply.api == Api::FIND_COORDINATOR { "groups" } else { "topics" };
        Err(self.bad_reply(format_args!(
            "sent a {} reply of {}, and weir can hold {}: \
             ask for fewer {things} at once, or raise --buffer-memory",
            reply.api,
            show_size(reply.size),
            show_size(longest)
        )))
    }
}
