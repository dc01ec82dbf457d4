//! Learns who a client is, before anything is dialled for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Server;
use crate::auth::Offer;
use crate::cluster::Entrance;
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::net::tls::Certificate;
use crate::registry::{ConnectionMetrics, Principal, Proof};
use crate::session::Close;

/// How long a client waits for weir's own first answer from a broker.
const FIRST_ANSWER: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// A broker may have been upgraded or downgraded since weir last asked for its versions.
const VERSIONS_LAST: Duration = Duration::from_secs(60);

impl Server {
    pub(super) async fn identify(
        self: &Arc<Self>,
        client: &mut Stream,
        seen: &ConnectionMetrics,
        entrance: Entrance,
    ) -> Result<(), Close> {
        let Some(authority) = &self.authority else {
            let holder = client.certificate().and_then(|der| Certificate::read(der).ok()?.holder());
            let principal =
                holder.map(|name| Principal { name: name.into(), proof: Proof::Certificate });
            principal.into_iter().for_each(|it| _ = seen.principal.set(it.into()));
            return Ok(());
        };
        let principal = Box::pin(authority.admit(client, seen, self.offers(entrance))).await?;
        seen.principal.get_or_init(|| principal.into());
        if let Some(broker) = self.shared.cluster.broker_at(entrance) {
            self.suspect(&broker, VERSIONS_LAST);
        }
        self.await_request(client).await
    }

    /// Some clients keep the versions that they are told before the login. They get those of their
    /// broker as weir last saw them, or else those that all the brokers it has asked have.
    async fn offers(&self, entrance: Entrance) -> Result<Vec<Offer>, Close> {
        let cluster = &self.shared.cluster;
        let known = || {
            cluster.broker_at(entrance).and_then(|broker| broker.versions()).or_else(|| {
                let brokers = cluster.listed_brokers();
                let all = brokers.iter().chain(cluster.seeds()).filter_map(|it| it.versions());
                all.reduce(|ours, theirs| in_common(&ours, &theirs))
            })
        };
        let first_known = async {
            loop {
                match known() {
                    Some(versions) => return versions,
                    None => sleep(LOOK_AGAIN).await,
                }
            }
        };
        let versions = timeout(FIRST_ANSWER, first_known).await.map_err(|_| {
            let cause =
                "no broker has answered weir yet, so it cannot tell a client their versions";
            Close::new(CloseReason::BrokerUnreachable, cause)
        })?;
        let (_, rules) = self.shared.rules();
        let offer = |(api, first, last): Offer| {
            Some((api, first, last.min(rules.offers(api)?))).filter(|&(_, _, last)| first <= last)
        };
        Ok(versions.into_iter().filter_map(offer).collect())
    }
}

fn in_common(ours: &[Offer], theirs: &[Offer]) -> Vec<Offer> {
    let narrowed = |&(api, first, last): &Offer| {
        let &(_, their_first, their_last) = theirs.iter().find(|offer| offer.0 == api)?;
        Some((api, first.max(their_first), last.min(their_last)))
    };
    ours.iter().filter_map(narrowed).collect()
}
