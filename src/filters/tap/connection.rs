//! Follows one connection's requests and replies, and changes none of them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::Tap;
use super::batches::Batches;
use super::draft::Draft;
use crate::admin::exchange::Outcome;
use crate::cluster::TopicLabel;
use crate::registry::ConnectionMetrics;
use crate::session::filter::{
    Attached, Filter, Follow, LocalReply, Objection, Patch, Reply, Request, Verdict,
};
use crate::session::{Edits, Shared, Side};
use crate::wire::{Api, Landmark, Walker};

/// How much of a request is read for its names before it is known to go ahead.
const GLIMPSE_BYTES: usize = 1024;
/// For both Produce and Fetch.
const TOPIC_IDS_SINCE: i16 = 13;

#[derive(Debug)]
pub(super) struct Tapped {
    context: Context,
    /// The request at the gate, by its correlation id. Another filter may yet close on it.
    judged: Option<(i32, Option<Draft>)>,
    /// The Produce with acks=0 that is passing.
    unacknowledged: Option<Draft>,
    /// In the order of their replies.
    awaited: VecDeque<Draft>,
    /// The reply that is passing gives its topics' ids as if they were names.
    reply_has_ids: bool,
    /// An id after a name is the same topic again, which weir may not know yet.
    entry_has_name: bool,
    batches: Batches,
}

#[derive(Debug)]
struct Context {
    tap: Arc<Tap>,
    shared: Arc<Shared>,
    connection: Arc<ConnectionMetrics>,
}

impl Tapped {
    pub fn new(tap: Arc<Tap>, shared: Arc<Shared>, connection: Arc<ConnectionMetrics>) -> Self {
        Self {
            context: Context { tap, shared, connection },
            judged: None,
            unacknowledged: None,
            awaited: VecDeque::new(),
            reply_has_ids: false,
            entry_has_name: false,
            batches: Batches::default(),
        }
    }
}

impl Context {
    fn note_name(&self, draft: &mut Draft, landmark: Landmark<'_>) {
        match landmark {
            Landmark::Topic(name) => draft.add_topic(&self.tap, TopicLabel::named(name).text()),
            Landmark::TopicId(id) => {
                draft.add_topic(&self.tap, self.shared.cluster.topics.label(id).text());
            }
            Landmark::Group(name) => draft.add_group(&self.tap, TopicLabel::named(name).text()),
            _ => {}
        }
    }

    fn finish(&self, draft: Option<Draft>, outcome: Outcome) {
        draft.into_iter().for_each(|draft| draft.finish(outcome, &self.tap, &self.connection));
    }
}

impl Attached for Tapped {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let head = &request.head;
        if self.judged.as_ref().is_none_or(|&(id, _)| id != head.correlation_id) {
            let mut draft = Draft::begin(&self.context.tap, request);
            if let Some(draft) = &mut draft
                && let Some(mut walker) = Walker::request(head.api, head.version, request.size)
            {
                let start = request.arrived.get(..GLIMPSE_BYTES).unwrap_or(request.arrived);
                // A malformed request is for others to judge.
                let _ = walker.walk(start, |landmark, _| self.context.note_name(draft, landmark));
            }
            self.judged = Some((head.correlation_id, draft));
        }
        Ok(Verdict::Forward)
    }

    fn admit(&mut self, request: &Request<'_>, _: &mut Edits) -> Result<Follow, Objection> {
        let Some((_, Some(draft))) = self.judged.take() else { return Ok(Follow::NOTHING) };
        let expects_reply = request.head.expects_reply;
        if expects_reply {
            self.awaited.push_back(draft);
        } else {
            self.unacknowledged = Some(draft);
        }
        Ok(Follow { reply: expects_reply, ..Follow::REQUEST })
    }

    fn request_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        match (self.unacknowledged.as_mut().or(self.awaited.back_mut()), landmark) {
            (Some(draft), Landmark::Batch(head)) => draft.add_batch(head),
            (Some(draft), _) => self.context.note_name(draft, landmark),
            // Its reply has come before its end.
            (None, _) => {}
        }
        Ok(None)
    }

    fn end_request(&mut self) -> Option<LocalReply> {
        self.context.finish(self.unacknowledged.take(), Outcome::Sent);
        None
    }

    fn begin_reply(&mut self, reply: &Reply, _: bool) {
        self.awaited.front_mut().into_iter().for_each(|draft| draft.reply_bytes = reply.size);
        (self.batches, self.entry_has_name) = (Batches::default(), false);
        self.reply_has_ids = match reply.api {
            Api::PRODUCE | Api::FETCH => reply.version >= TOPIC_IDS_SINCE,
            api => matches!(api, Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE),
        };
    }

    fn reply_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        let Some(draft) = self.awaited.front_mut() else { return Ok(None) };
        match landmark {
            Landmark::Error { code } | Landmark::Partition { error: code, .. } => {
                draft.add_error(code);
            }
            Landmark::Topic(key) if self.reply_has_ids => {
                let id = key.try_into().unwrap_or_default();
                self.context.note_name(draft, Landmark::TopicId(id));
            }
            Landmark::TopicId(_) if self.entry_has_name => {}
            Landmark::Topic(_) | Landmark::TopicId(_) => {
                self.entry_has_name = matches!(landmark, Landmark::Topic(_));
                self.context.note_name(draft, landmark);
            }
            Landmark::List { .. } | Landmark::Entry { .. } => self.entry_has_name = false,
            Landmark::Records { length } => self.batches = Batches::new(length),
            Landmark::RecordBytes(bytes) => self.batches.see(bytes, |head| draft.add_batch(head)),
            Landmark::Batch(head) => draft.add_batch(head),
            _ => {}
        }
        Ok(None)
    }

    fn end_reply(&mut self) {
        self.context.finish(self.awaited.pop_front(), Outcome::Answered);
    }

    fn opaque(&self, from: Side) -> usize {
        match from {
            Side::Client => usize::MAX,
            Side::Broker => self.batches.before_next_head(),
        }
    }

    fn bypass(&mut self, from: Side, length: usize) {
        if from == Side::Broker {
            self.batches.skip(length);
        }
    }

    /// The request at the gate goes on unseen once nobody wants its API.
    fn reload(&mut self, _: Instant) {
        let tap = &self.context.tap;
        self.judged.take_if(|(_, draft)| draft.as_ref().is_none_or(|draft| !tap.wants(draft.api)));
        if self.awaited.is_empty() {
            self.awaited.shrink_to_fit();
        }
    }
}

impl Drop for Tapped {
    fn drop(&mut self) {
        let unsent = [self.unacknowledged.take(), self.judged.take().and_then(|(_, draft)| draft)];
        for draft in self.awaited.drain(..).map(Some).chain(unsent) {
            self.context.finish(draft, Outcome::Closed);
        }
    }
}
