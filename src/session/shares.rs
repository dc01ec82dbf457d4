//! Takes a request's lease on its broker's budgets. Only Produce and a background client's
//! catch-up Fetch need one, so nothing that keeps a group alive ever waits.

use super::{Pass, Session, Step, Turn};
use crate::flow::{Demand, Lease, Priority};
use crate::wire::Api;

impl Session {
    pub(super) fn take_lease(
        &mut self,
        api: Api,
        size: usize,
        pass: &Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Lease, Step> {
        let bytes = match api {
            Api::PRODUCE => size,
            Api::FETCH if self.priority == Priority::Background && self.is_catching_up() => {
                self.replies.last_fetch_size as usize
            }
            _ => return Ok(Lease::default()),
        };
        let demand = Demand {
            client: self.seen.client_id.get().map_or("", |id| id),
            connection: self.seen.id,
            priority: self.priority,
            bytes,
            is_produce: api == Api::PRODUCE,
        };
        // Flush before queueing, or the lease could be held behind a blocked socket.
        let waker = pass.output().is_empty().then_some(turn.waker);
        let stop = |reason| if waker.is_some() { Step::Wait(reason) } else { Step::Again };
        self.leases.take(demand, waker, turn.now).map_err(stop)
    }

    pub(super) fn follow_priority(&mut self) {
        if let Some(id) = self.seen.client_id.get() {
            self.priority = self.rules.priorities.of(id);
        }
    }

    fn is_catching_up(&self) -> bool {
        self.seen.is_catching_up.load(std::sync::atomic::Ordering::Relaxed)
    }
}
