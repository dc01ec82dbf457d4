//! Asks the cluster for the names of topics that clients have given by id alone.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::Server;
use super::probe::Probe;
use crate::net::call;
use crate::wire::{Api, FieldName, Message, OwnRequest};

/// The reply lists every partition, and must stay small.
const IDS_AT_ONCE: usize = 32;
/// However many ids clients make up, the cluster is asked no more often.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
const KEEP_CONNECTION: Duration = Duration::from_secs(5);

impl Server {
    pub(super) async fn look_up_topics(&self) -> Infallible {
        let (catalog, mut probe) = (&self.shared.cluster.catalog, None);
        loop {
            let ids = catalog.questions(IDS_AT_ONCE, Instant::now());
            if ids.is_empty() {
                if timeout(KEEP_CONNECTION, catalog.has_questions.notified()).await.is_err() {
                    probe = None;
                }
                continue;
            }
            probe = self.ask_for_topics(probe, &ids).await;
            let (asked, pause) = match probe {
                Some(_) => (ids, BETWEEN_QUESTIONS),
                None => (catalog.questions(usize::MAX, Instant::now()), AFTER_FAILURE),
            };
            catalog.end_questions(&asked, Instant::now());
            sleep(pause).await;
        }
    }

    /// Returns the connection if it has answered. Where only clients can log in, weir cannot ask:
    /// the client is then told that the id is unknown, and its next Metadata names it.
    async fn ask_for_topics(&self, probe: Option<Probe>, ids: &[[u8; 16]]) -> Option<Probe> {
        let cluster = &self.shared.cluster;
        let mut probe = match probe {
            Some(probe) => probe,
            None if cluster.needs_client_login.load(Relaxed) => return None,
            None => self.first_to_answer(cluster.bootstrap_candidates()).await.ok()?,
        };
        let ask = async { Ok(call(&mut probe.dialled.stream, OwnRequest::topics(ids)).await?) };
        let frame = self.dialer.in_time(ask).await.ok()?;
        let reply = Message::reply(Api::METADATA, OwnRequest::METADATA_BY_ID, &frame).ok()?;
        reply.get(FieldName::Topics).entries().for_each(|topic| cluster.catalog.learn(topic));
        Some(probe)
    }
}
