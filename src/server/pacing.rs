//! One task for each broker under pressure, which times its queue and has its budgets resized.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::debug;

use super::Server;
use crate::cluster::Broker;
use crate::flow::Pacer;
use crate::net::{DialError, Dialled, call};
use crate::wire::OwnRequest;

/// After a probe has failed. Until then the clients' own replies are the measure.
const DIAL_AGAIN_AFTER: Duration = Duration::from_secs(30);

impl Server {
    pub(super) async fn pace_brokers(self: &Arc<Self>) -> Infallible {
        let (cluster, mut pacers) = (&self.shared.cluster, JoinSet::new());
        loop {
            cluster.pressure.notified().await;
            while pacers.try_join_next().is_some() {}
            for broker in cluster.brokers().iter().chain(cluster.seeds()) {
                if let Some(pacer) = Pacer::begin(&broker.load, Instant::now()) {
                    pacers.spawn(self.clone().pace(broker.clone(), pacer));
                }
            }
        }
    }

    async fn pace(self: Arc<Self>, broker: Arc<Broker>, mut pacer: Pacer) {
        let (mut connection, mut dial_at) = (None, Instant::now());
        loop {
            // Before a login, Kafka answers ApiVersions without queueing it, and only once.
            let can_probe =
                !self.shared.cluster.needs_client_login.load(Relaxed) && Instant::now() >= dial_at;
            if can_probe && pacer.wants_probe(Instant::now()) {
                match self.time_queue(&broker, &mut connection).await {
                    Ok(round_trip) => pacer.note_probe(round_trip, Instant::now()),
                    Err(error) => {
                        debug!("cannot time the queue of broker {}: it {error}", broker.address());
                        dial_at = Instant::now() + DIAL_AGAIN_AFTER;
                    }
                }
            }
            if !pacer.tick(can_probe, Instant::now()) {
                return;
            }
            sleep(Pacer::TICK).await;
        }
    }

    /// ApiVersions goes through the broker's request queue and does no work.
    async fn time_queue(
        &self,
        broker: &Broker,
        connection: &mut Option<Dialled>,
    ) -> Result<Duration, DialError> {
        let is_fresh = |Dialled { grant, .. }: &Dialled| {
            grant.lifetime.is_none_or(|lifetime| grant.since.elapsed() < lifetime / 2)
        };
        let mut dialled = match connection.take().filter(is_fresh) {
            Some(dialled) => dialled,
            None => self.dialer.dial(&broker.address()).await?,
        };
        let (request, sent) = (OwnRequest::api_versions(), Instant::now());
        self.dialer.in_time(async { Ok(call(&mut dialled.stream, request).await?) }).await?;
        *connection = Some(dialled);
        Ok(sent.elapsed())
    }
}
