//! Finds and dials the broker for a client.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Server;
use crate::cluster::Broker;
use crate::metrics::CloseReason;
use crate::net::{DialError, Dialled};
use crate::session::Close;

pub(super) struct Route {
    pub broker: Arc<Broker>,
    pub dialled: Dialled,
    /// The port is for one broker, but weir does not know which.
    pub is_stand_in: bool,
}

impl Server {
    pub(super) async fn route(&self, port: u16) -> Result<Route, Close> {
        let cluster = &self.shared.cluster;
        let ask_for_brokers = !cluster.needs_client_login.load(Relaxed);
        let (broker, is_stand_in) = if let Some(broker) = cluster.broker_at(port) {
            // Another cluster may have taken the address over.
            if cluster.is_pinned() && ask_for_brokers {
                self.probe(broker.clone(), true).await?;
            }
            (broker, false)
        } else {
            let live = self.find_live_broker(ask_for_brokers).await?.broker;
            // The search may have told weir whose port this is.
            cluster.broker_at(port).map_or((live, port != self.listen.port()), |own| (own, false))
        };
        let dialled = self.dialer.dial(&broker.address()).await;
        let dialled = dialled.map_err(|error| unreachable(&broker, &error));
        broker.record(&dialled);
        Ok(Route { dialled: dialled?, broker, is_stand_in })
    }
}

pub(super) fn unreachable(broker: &Broker, error: &DialError) -> Close {
    Close::new(CloseReason::BrokerUnreachable, format!("broker {} {error}", broker.address()))
}
