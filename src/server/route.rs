//! Finds and dials the broker for a client.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Server;
use super::discovery::Probe;
use crate::cluster::{Broker, Entrance};
use crate::metrics::CloseReason;
use crate::net::{DialError, Dialled};
use crate::session::Close;

pub(super) struct Route {
    pub broker: Arc<Broker>,
    pub dialled: Dialled,
    /// The client wants one broker, which weir does not know.
    pub stands_in_for: Option<Entrance>,
}

impl Server {
    pub(super) async fn route(&self, entrance: Entrance) -> Result<Route, Close> {
        let cluster = &self.shared.cluster;
        let ask_for_brokers = !cluster.needs_client_login.load(Relaxed);
        let (broker, stands_in_for, probe) = if let Some(broker) = cluster.broker_at(entrance) {
            let mut probe = None;
            // Another cluster may have taken the address over.
            if cluster.is_pinned() && ask_for_brokers {
                probe = Some(self.probe(broker.clone(), true).await?);
            }
            (broker, None, probe)
        } else {
            let probe = self.find_live_broker(ask_for_brokers).await?;
            let is_bootstrap = entrance == Entrance::Port(self.listen.port());
            // The search may have told weir which broker is meant.
            match cluster.broker_at(entrance) {
                Some(own) => (own, None, Some(probe)),
                None => (probe.broker.clone(), (!is_bootstrap).then_some(entrance), Some(probe)),
            }
        };
        // Once logged in, a probe's connection is as good as new, and services ration logins.
        let is_reusable =
            |probe: &Probe| self.dialer.logs_in() && Arc::ptr_eq(&probe.broker, &broker);
        if let Some(Probe { dialled, .. }) = probe.filter(is_reusable) {
            return Ok(Route { broker, dialled, stands_in_for });
        }
        let dialled = self.dialer.dial(&broker.address()).await;
        let dialled = dialled.map_err(|error| unreachable(&broker, &error));
        broker.record(&dialled);
        Ok(Route { dialled: dialled?, broker, stands_in_for })
    }
}

pub(super) fn unreachable(broker: &Broker, error: &DialError) -> Close {
    let reason = match error {
        DialError::Login(_) => CloseReason::LoginFailed,
        _ => CloseReason::BrokerUnreachable,
    };
    Close::new(reason, format!("broker {} {error}", broker.address()))
}
