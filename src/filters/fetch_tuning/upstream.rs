//! The fetch session that weir keeps with a broker for a client that has none.

use super::counters::Counters;
use crate::wire::ErrorCode;
use crate::wire::fetch::SessionMark;

/// How many fetches go without a session after one has proved of no use.
const RESPITE: u8 = 32;
/// Only a full reply tells a client that an unchanged partition is at its end. So after this many
/// in a row that could not be filled out, the next fetch is a full one.
const MOST_UNFILLED: u8 = 16;

#[derive(Debug, Default)]
pub(super) struct Upstream {
    /// The session that the broker may hold, and the mark of the last request in it.
    held: Option<SessionMark>,
    /// The broker's list of partitions is the table's.
    is_in_step: bool,
    unfilled: u8,
    respite: u8,
    pub version: i16,
}

impl Upstream {
    pub fn id(&self) -> Option<i32> {
        self.held.map(|mark| mark.id)
    }

    /// The mark for a client's sessionless fetch of `partitions`. A session needs `threshold` of
    /// them to open, and half as many to stay open.
    pub fn mark(
        &mut self,
        partitions: usize,
        threshold: Option<usize>,
        counters: &Counters,
    ) -> SessionMark {
        let least =
            threshold.map(|least| if self.held.is_some() { least.div_ceil(2) } else { least });
        let is_wanted = least.is_some_and(|least| partitions >= least) && self.respite == 0;
        self.respite = self.respite.saturating_sub(1);
        if let Some(mark) = &mut self.held
            && is_wanted
            && self.is_in_step
            && self.unfilled < MOST_UNFILLED
        {
            *mark = mark.next();
            self.unfilled += 1;
            counters.incremental.add(1);
            return *mark;
        }
        let id = self.close(counters).unwrap_or(0);
        (self.is_in_step, self.unfilled) = (true, 0);
        if is_wanted { SessionMark::opening(id) } else { SessionMark::closing(id) }
    }

    /// Returns the id that a request must name to end the session.
    pub fn close(&mut self, counters: &Counters) -> Option<i32> {
        self.held.take().map(|mark| mark.id).inspect(|_| counters.sessions_closed.add(1))
    }

    pub fn opened(&mut self, id: i32, was_throttled: bool, counters: &Counters) {
        if id != 0 {
            self.held = Some(SessionMark::opening(id));
            counters.sessions_opened.add(1);
        } else if !was_throttled {
            self.rest();
            counters.sessions_refused.add(1);
        }
    }

    /// Notes an error on a whole reply. Returns whether only the session can have caused it.
    pub fn failed(&mut self, code: i16, counters: &Counters) -> bool {
        self.fall_out_of_step();
        match ErrorCode(code) {
            // The id may be another client's by now, so it is not named again.
            ErrorCode::FETCH_SESSION_ID_NOT_FOUND => self.held = None,
            ErrorCode::INVALID_FETCH_SESSION_EPOCH
            | ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR
            | ErrorCode::INCONSISTENT_TOPIC_ID => {}
            _ => return false,
        }
        counters.sessions_lost.add(1);
        true
    }

    pub fn filled(&mut self) {
        self.unfilled = 0;
    }

    pub fn fall_out_of_step(&mut self) {
        self.is_in_step = false;
    }

    pub fn rest(&mut self) {
        self.respite = RESPITE;
    }
}
