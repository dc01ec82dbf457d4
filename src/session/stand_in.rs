//! A connection to some broker, for a client that asked for one that weir did not know.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::{Close, Session, Shared};
use crate::cluster::Entrance;
use crate::metrics::CloseReason;

#[derive(Debug)]
pub(super) struct StandIn {
    entrance: Entrance,
    shared: Arc<Shared>,
    watch: usize,
}

impl StandIn {
    pub fn new(entrance: Entrance, shared: &Arc<Shared>, waker: &Waker) -> Box<Self> {
        let watch = shared.cluster.watch(waker.clone());
        Box::new(Self { entrance, shared: shared.clone(), watch })
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.shared.cluster.unwatch(self.watch);
    }
}

impl Session {
    /// A client that took this for another broker's connection would never make a new one.
    pub(super) fn leave_if_rerouted(&mut self, now: Instant) {
        let Some(stand_in) = &self.stand_in else { return };
        let Some(owner) = self.shared.cluster.broker_at(stand_in.entrance) else { return };
        self.stand_in = None;
        if owner.address() != self.broker.address() {
            let cause = "the port's own broker is now known, so the client must connect again";
            self.close_between_requests(Close::new(CloseReason::Rerouted, cause));
            self.update_client_gate(now);
        }
    }
}
