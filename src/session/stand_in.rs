//! A connection to some broker, for a client that asked for one that weir did not know.

use std::sync::Arc;
use std::task::Waker;

use super::{Close, Shared};
use crate::cluster::{Broker, Entrance};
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

    /// Ends the stand-in once the entrance's own broker is known. If that is not `broker`, the
    /// connection must close: a client that took it for the other's would never make a new one.
    pub fn check(stand_in: &mut Option<Box<Self>>, broker: &Broker) -> Option<Close> {
        let owner = stand_in.as_ref().and_then(|it| it.shared.cluster.broker_at(it.entrance))?;
        *stand_in = None;
        let cause = "the port's own broker is now known, so the client must connect again";
        (owner.address() != broker.address()).then(|| Close::new(CloseReason::Rerouted, cause))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.shared.cluster.unwatch(self.watch);
    }
}
