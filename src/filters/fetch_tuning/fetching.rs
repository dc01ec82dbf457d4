//! Joins a connection's Fetch requests and replies to its [`Tuner`].

use std::sync::Arc;
use std::time::Instant;

use super::lag::Consumer;
use super::tuner::Tuner;
use super::{FetchSettings, FetchTuning};
use crate::flow::Account;
use crate::registry::ConnectionMetrics;
use crate::session::filter::{
    Attached, Follow, Handling, Objection, Patch, Reply, Request, Verdict,
};
use crate::session::{Edits, Shared, Side};
use crate::wire::fetch::FetchRequest;
use crate::wire::{self, Api, LENGTH_BYTES, Landmark, REPLY_HEAD_BYTES, Walker};

/// Room for a full table's partitions, in several thousand topics.
const LONGEST_REQUEST: usize = 2 * 1024 * 1024;
/// Longer incremental replies stream as they are.
const LONGEST_FILLED: usize = 1024 * 1024 + REPLY_HEAD_BYTES;

/// All its memory is optional, and never waited for.
#[derive(Debug)]
pub(super) struct Fetching {
    filter: Arc<FetchTuning>,
    settings: Arc<FetchSettings>,
    shared: Arc<Shared>,
    consumer: Arc<Consumer>,
    tuner: Tuner,
    /// Fetches whose replies have not begun.
    in_flight: u32,
    /// The tuner has taken in the oldest of them.
    is_oldest_planned: bool,
    passing: Passing,
    /// Under KIP-848 it changes once the consumer has given up partitions.
    member_epoch: i32,
}

/// The reply that is going by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Passing {
    Other,
    PlannedFetch,
    Heartbeat { at: Instant },
}

impl Fetching {
    pub fn new(
        filter: Arc<FetchTuning>,
        shared: Arc<Shared>,
        connection: Arc<ConnectionMetrics>,
    ) -> Self {
        let consumer = Arc::new(Consumer::new(connection));
        filter.consumers.insert(consumer.connection.id, consumer.clone());
        Self {
            tuner: Tuner::new(Account::new(shared.memory.optional.clone()), consumer.clone()),
            settings: filter.settings(),
            in_flight: 0,
            is_oldest_planned: false,
            passing: Passing::Other,
            member_epoch: 0,
            filter,
            shared,
            consumer,
        }
    }

    /// The table holds the offsets of one fetch, so one that queues behind another is passed on.
    fn can_plan(&self) -> bool {
        self.in_flight == 0 && self.passing != Passing::PlannedFetch
    }

    /// Returns `None` for a fetch that the tuner cannot take in.
    fn plan(&mut self, request: &Request<'_>, edits: &mut Edits) -> Option<()> {
        let frame = request.whole().ok().filter(|_| self.can_plan())?;
        let fetch =
            FetchRequest::read(&request.head, frame).ok().filter(|it| !it.is_from_replica)?;
        let (counters, names) = (&self.filter.counters, &self.shared.cluster.topics);
        let plan = self.tuner.plan(&fetch, &self.settings, counters, names, request.now)?;
        if plan.terms != fetch.terms {
            edits.replace(fetch.terms_span(), plan.terms.to_bytes(fetch.version));
        }
        if let Some(lists) = plan.lists {
            edits.replace(fetch.lists_span(), lists);
        }
        Some(())
    }

    fn fill(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        let body = frame.get(REPLY_HEAD_BYTES..).unwrap_or_default();
        let walker = Walker::new(Api::FETCH, self.tuner.table.version, body.len());
        let Some(mut walker) = walker else { return Ok(()) };
        let topics_end = REPLY_HEAD_BYTES + walker.walk(body, |_, _| ())?;
        let up_to_tail = frame.get(..topics_end).unwrap_or_default();
        let mut filled = self.tuner.fill(up_to_tail, &self.filter.counters)?.into_bytes();
        filled.drain(..LENGTH_BYTES);
        edits.replace(LENGTH_BYTES..topics_end, filled);
        Ok(())
    }
}

impl Attached for Fetching {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let is_tunable =
            request.head.api == Api::FETCH && request.size <= LONGEST_REQUEST && self.can_plan();
        Ok(if is_tunable { Verdict::PreferWhole } else { Verdict::Forward })
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        match request.head.api {
            Api::FETCH => {
                if self.plan(request, edits).is_some() {
                    self.is_oldest_planned = true;
                } else {
                    self.tuner
                        .miss(self.is_oldest_planned || self.passing == Passing::PlannedFetch);
                    self.filter.counters.unfollowed.add(1);
                }
                self.in_flight += 1;
            }
            Api::SYNC_GROUP => {
                self.consumer.note_rebalance(request.now);
                return Ok(Follow::NOTHING);
            }
            _ => {}
        }
        Ok(Follow::REPLY)
    }

    fn judge_reply(&mut self, reply: &Reply, _: &[u8]) -> Handling {
        let extra = match reply.api {
            _ if reply.size > LONGEST_FILLED => None,
            Api::FETCH => self.tuner.cost_of_filling().filter(|_| self.is_oldest_planned),
            _ => Some(0),
        };
        extra.map_or(Handling::Stream, |extra| Handling::PreferWhole { extra })
    }

    fn begin_reply(&mut self, reply: &Reply, is_held: bool) {
        if reply.api != Api::FETCH {
            self.passing = Passing::Heartbeat { at: reply.now };
            return;
        }
        self.in_flight -= 1;
        if std::mem::take(&mut self.is_oldest_planned) {
            self.passing = Passing::PlannedFetch;
            if is_held {
                self.tuner.hold_reply();
            }
        }
    }

    fn reply_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        if self.passing != Passing::PlannedFetch {
            return Ok(None);
        }
        let patch = self.tuner.see(landmark, &self.filter.counters);
        self.tuner.check_reply()?;
        Ok(patch.map(Patch::Borrowed))
    }

    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        let Passing::Heartbeat { at } = self.passing else { return self.fill(frame, edits) };
        if let Some(epoch) = wire::member_epoch(Api::CONSUMER_GROUP_HEARTBEAT, frame, frame.len())
            && std::mem::replace(&mut self.member_epoch, epoch) != epoch
        {
            self.consumer.note_rebalance(at);
        }
        Ok(())
    }

    fn end_reply(&mut self) {
        self.passing = Passing::Other;
    }

    fn opaque(&self, _: Side) -> usize {
        let is_planned = self.passing == Passing::PlannedFetch;
        is_planned.then(|| self.tuner.opaque()).flatten().unwrap_or(usize::MAX)
    }

    fn bypass(&mut self, _: Side, length: usize) {
        if self.passing == Passing::PlannedFetch {
            self.tuner.bypass(length);
        }
    }

    fn reload(&mut self, _: Instant) {
        self.settings = self.filter.settings();
    }

    /// Closes weir's own fetch session, which would outlive the connection.
    fn farewell(&mut self) -> Option<Vec<u8>> {
        self.tuner.close_session(&self.filter.counters)
    }

    fn has_farewell(&self) -> bool {
        self.tuner.holds_session()
    }
}

impl Drop for Fetching {
    fn drop(&mut self) {
        self.filter.consumers.remove(&self.consumer.connection.id);
    }
}
