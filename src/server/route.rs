//! Finds and dials the broker for a client.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Server;
use super::probe::{map_advice, summarise, unreachable};
use crate::cluster::{Broker, Entrance};
use crate::metrics::CloseReason;
use crate::net::Dialled;
use crate::net::race::first_success;
use crate::session::Close;

/// How often a broker that others keep beating to a new client is checked up on.
const DOUBT_OF_THE_SLOW: Duration = Duration::from_secs(10);

pub(super) struct Route {
    pub broker: Arc<Broker>,
    pub dialled: Dialled,
    /// The client wants one broker, which weir does not know.
    pub stands_in_for: Option<Entrance>,
}

impl Server {
    pub(super) async fn route(self: &Arc<Self>, entrance: Entrance) -> Result<Route, Close> {
        let cluster = &self.shared.cluster;
        let (broker, stands_in_for, spare) = if let Some(broker) = cluster.broker_at(entrance) {
            // Another cluster may have taken the address over.
            let must_vouch = cluster.is_pinned() && !cluster.needs_client_login.load(Relaxed);
            let spare = if must_vouch { self.vouch(&broker).await? } else { None };
            (broker, None, spare)
        } else {
            let (live, spare) = self.find_live_broker().await?;
            let is_bootstrap = entrance == Entrance::Port(self.listen.port());
            // The search may have told weir which broker is meant.
            let (broker, stands_in_for) = match cluster.broker_at(entrance) {
                Some(own) => (own, None),
                None => (live.clone(), (!is_bootstrap).then_some(entrance)),
            };
            let spare = spare.filter(|_| broker.address() == live.address());
            (broker, stands_in_for, spare)
        };
        let dialled = match spare {
            Some(dialled) => dialled,
            None => self.dial(&broker).await.map_err(|close| self.advise(&broker, close))?,
        };
        // Discovery may be in a long wait after an outage that has just ended.
        if self.readiness.get().is_err() {
            cluster.news.notify_one();
        }
        Ok(Route { broker, dialled, stands_in_for })
    }

    async fn find_live_broker(self: &Arc<Self>) -> Result<(Arc<Broker>, Option<Dialled>), Close> {
        let mut candidates = self.shared.cluster.bootstrap_candidates();
        candidates.sort_by_cached_key(|broker| self.is_in_doubt(broker));
        let attempt = |broker: Arc<Broker>| async move {
            self.vouch(&broker).await.map(|spare| (broker, spare))
        };
        let attempts: Vec<_> = candidates.iter().cloned().map(attempt).collect();
        let (live, spare) = first_success(attempts).await.map_err(summarise)?;
        // Otherwise a frozen broker would cost every client its head start, and a dial.
        for beaten in candidates.iter().take_while(|broker| !Arc::ptr_eq(broker, &live)) {
            self.suspect(beaten, DOUBT_OF_THE_SLOW);
        }
        Ok((live, spare))
    }

    /// Has `broker` show that it is alive and of the right cluster. Once logged in, a probe's
    /// connection is as good as new, and services ration logins, so the client gets it.
    async fn vouch(self: &Arc<Self>, broker: &Arc<Broker>) -> Result<Option<Dialled>, Close> {
        if !self.dialer.logs_in() {
            return self.check_up(broker).await.map(|()| None);
        }
        let _turn = self.turn_to_dial(broker).await?;
        Ok(Some(Box::pin(self.probe(broker.clone())).await?.dialled))
    }

    async fn dial(self: &Arc<Self>, broker: &Arc<Broker>) -> Result<Dialled, Close> {
        let _turn = self.turn_to_dial(broker).await?;
        let dialled = self.dialer.dial(&broker.address()).await;
        let dialled = dialled.map_err(|error| unreachable(broker, &error));
        broker.record(&dialled);
        dialled
    }

    /// A broker that has never answered may have an address that only its own network can use.
    fn advise(&self, broker: &Broker, close: Close) -> Close {
        let address = broker.address();
        let may_be_out_of_reach = close.reason == CloseReason::BrokerUnreachable
            && broker.id.is_some()
            && !broker.was_reached()
            && self.dialer.is_direct(&address);
        match may_be_out_of_reach {
            true => Close::new(close.reason, format!("{close}. {}", map_advice(&address))),
            false => close,
        }
    }
}
