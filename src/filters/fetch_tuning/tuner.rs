//! Follows one connection's fetches, and plans what to send in their place.

use std::sync::Arc;
use std::time::Instant;

use super::counters::Counters;
use super::lag::Consumer;
use super::order::Cycle;
use super::reply::Reply;
use super::table::Table;
use super::upstream::Upstream;
use super::{FetchSettings, wait};
use crate::cluster::TopicNames;
use crate::flow::Account;
use crate::wire::fetch::{self, FetchRequest, SessionMark, Terms};

/// One connection's fetches. It follows one at a time: a request, and then that request's reply.
#[derive(Debug)]
pub(super) struct Tuner {
    pub table: Table,
    /// The table has missed a fetch.
    is_stale: bool,
    /// Of the client's last request.
    client_mark: SessionMark,
    /// The client has put one topic in several entries, so it can read a reply that does.
    pub takes_split_topics: bool,
    /// The fetch's byte limit is cutting replies short.
    is_crowded: bool,
    /// When a shortened wait last left a partition with lag unread.
    cut_too_short_at: Option<Instant>,
    pub cycle: Cycle,
    pub upstream: Upstream,
    pub reply: Reply,
}

/// What to send in place of a request.
#[derive(Debug)]
pub(super) struct Plan {
    pub terms: Terms,
    /// The asked and the forgotten partitions, if they differ from the client's.
    pub lists: Option<Vec<u8>>,
}

impl Tuner {
    pub fn new(account: Account, consumer: Arc<Consumer>) -> Self {
        Self {
            table: Table::new(account, consumer),
            is_stale: false,
            client_mark: SessionMark::NONE,
            takes_split_topics: false,
            is_crowded: false,
            cut_too_short_at: None,
            cycle: Cycle::default(),
            upstream: Upstream::default(),
            reply: Reply::default(),
        }
    }

    /// Takes in a consumer's request. Without a plan it is not followed, and nor is its reply.
    pub fn plan(
        &mut self,
        request: &FetchRequest<'_>,
        settings: &FetchSettings,
        counters: &Counters,
        names: &TopicNames,
        now: Instant,
    ) -> Option<Plan> {
        if self.reply.came_too_soon(self.table.fetched_with_lag()) {
            self.cut_too_short_at = Some(now);
        }
        if self.must_start_afresh(request) {
            self.forget();
        }
        self.client_mark = request.terms.session;
        self.table.apply(request, names, now)?;
        self.takes_split_topics |= self.table.changes.splits_topics;
        self.is_crowded = self.reply.was_cut_short || (self.reply.is_void && self.is_crowded);

        let features = settings.features();
        let mut plan = Plan { terms: request.terms, lists: None };
        let may_cut =
            features.wait && self.cut_too_short_at.is_none_or(|then| now - then >= wait::RESPITE);
        if let Some(left_at) = self.table.backlog_left_at().filter(|_| may_cut) {
            let millis = wait::shorten(plan.terms.max_wait_millis, now - left_at, settings);
            if std::mem::replace(&mut plan.terms.max_wait_millis, millis) != millis {
                counters.waits_shortened.add(1);
            }
        }
        let mut own_mark = None;
        if self.client_mark == SessionMark::NONE && !request.has_inner_tags {
            own_mark = self.plan_session(&mut plan, settings, counters);
            // A session's replies omit what did not fit, and a new one forgets whose turn it was.
            let needs_order = own_mark.map_or(self.is_crowded, |mark| !mark.is_incremental());
            if features.order && needs_order {
                self.plan_order(&mut plan, settings, counters);
            }
        } else {
            self.upstream.fall_out_of_step();
        }

        let must_be_exact = features.wait && self.table.leaves_out(now);
        self.reply = Reply::new(plan.terms.max_bytes, own_mark, must_be_exact);
        self.reply.was_hurried = plan.terms.max_wait_millis < request.terms.max_wait_millis;
        self.table.begin_reply();
        Some(plan)
    }

    /// Notes a fetch that went by unread. A reply that is being followed still needs the table.
    pub fn miss(&mut self, is_following_reply: bool) {
        self.is_stale = true;
        if !is_following_reply {
            self.forget();
        }
    }

    /// Whether the broker holds a session for weir, or may be about to.
    pub fn holds_session(&self) -> bool {
        self.upstream.id().is_some() || self.is_in_own_session()
    }

    /// The request that frees weir's session, which would outlive the connection.
    pub fn close_session(&mut self, counters: &Counters) -> Option<Vec<u8>> {
        self.upstream.close(counters).map(|id| fetch::closing_request(self.upstream.version, id))
    }

    /// An incremental request can start a table too: it learns each partition as that changes.
    fn must_start_afresh(&self, request: &FetchRequest<'_>) -> bool {
        let (mark, last) = (request.terms.session, self.client_mark);
        let is_next = mark == last.next() || (last.epoch == 0 && mark.epoch == 1);
        self.is_stale
            || request.version != self.table.version
            || request.terms.reads_committed() != self.table.reads_committed
            || if mark.is_incremental() { !is_next } else { self.table.is_mostly_empty() }
    }

    fn forget(&mut self) {
        self.table.clear();
        self.upstream.fall_out_of_step();
        (self.is_stale, self.reply) = (false, Reply::default());
    }

    /// Returns the mark of weir's own session, if the request goes in one.
    fn plan_session(
        &mut self,
        plan: &mut Plan,
        settings: &FetchSettings,
        counters: &Counters,
    ) -> Option<SessionMark> {
        let Table { version, changes, .. } = &self.table;
        if *version < fetch::SESSIONS_SINCE {
            return None;
        }
        let threshold = settings.fetch_session_partitions as usize;
        let threshold = settings.features().sessions.then_some(threshold);
        let mark = self.upstream.mark(changes.asked.len(), threshold, counters);
        (plan.terms.session, self.upstream.version) = (mark, *version);
        if mark.is_incremental() {
            plan.lists = Some(self.table.write_lists(&changes.changed, &changes.dropped));
        }
        (mark != SessionMark::closing(mark.id)).then_some(mark)
    }

    fn plan_order(&mut self, plan: &mut Plan, settings: &FetchSettings, counters: &Counters) {
        let turns = settings.fetch_order_turns;
        let order = self.cycle.arrange(&self.table, turns, self.takes_split_topics);
        if order != self.table.changes.asked {
            plan.lists = Some(self.table.write_lists(&order, &[]));
            counters.reordered.add(1);
        }
    }
}
