//! weir's own questions to the cluster: is a broker alive, and which others are there?

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};
use tokio::io::AsyncReadExt;
use tokio::time::{sleep, timeout};
use tracing::info;

use super::Server;
use super::route::unreachable;
use crate::cluster::Broker;
use crate::cluster::rewrite::{self, RewriteError};
use crate::metrics::CloseReason;
use crate::net::login::Grant;
use crate::net::race::first_success;
use crate::net::{CallError, DialError, Dialled, call};
use crate::session::Close;
use crate::wire::{Api, ApiVersions, Malformed, ReadError};

const REFRESH: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// A broker that wants a login logs each refused Metadata as a failed one, so ask it seldom.
const LONGEST_WAIT_TO_ASK_AGAIN: Duration = Duration::from_secs(600);
const METADATA_VERSION: i16 = 12;

/// A connection of weir's own to a broker that has just answered.
pub(super) struct Probe {
    pub broker: Arc<Broker>,
    pub dialled: Dialled,
    /// `None` if the connection cannot be asked for Metadata.
    metadata_version: Option<i16>,
    /// Why some broker that it named cannot be served.
    pub trouble: Option<Close>,
}

impl Server {
    /// Keeps the list of brokers and the readiness current.
    pub(super) async fn discover(&self) -> Infallible {
        let (mut retry, mut ask_again) = (FIRST_RETRY, (Instant::now(), REFRESH));
        loop {
            let ask_for_brokers = Instant::now() >= ask_again.0;
            match self.find_live_broker(ask_for_brokers).await {
                Ok(probe) if probe.metadata_version.is_some() => {
                    (retry, ask_again.1) = (FIRST_RETRY, REFRESH);
                    self.watch(probe).await;
                    sleep(FIRST_RETRY).await;
                }
                Ok(_) => {
                    self.readiness.set(Ok(()));
                    if ask_for_brokers {
                        let wait = (ask_again.1 * 4).min(LONGEST_WAIT_TO_ASK_AGAIN);
                        ask_again = (Instant::now() + ask_again.1, wait);
                    }
                    sleep(REFRESH).await;
                }
                Err(close) => {
                    self.readiness.set(Err(close.to_string()));
                    sleep(retry).await;
                    retry = (retry * 2).min(REFRESH);
                }
            }
        }
    }

    /// Asks one broker again and again, until it fails or weir's login there runs out.
    async fn watch(&self, mut probe: Probe) {
        let Grant { since, lifetime } = probe.dialled.grant;
        loop {
            self.readiness.set(probe.trouble.take().map_or(Ok(()), |close| Err(close.to_string())));
            let hung_up = timeout(REFRESH, probe.dialled.stream.io().read(&mut [0])).await.is_ok();
            let is_expiring = lifetime.is_some_and(|lifetime| since.elapsed() > lifetime / 2);
            if hung_up || is_expiring {
                return;
            }
            let outcome = self.ask_for_brokers(&mut probe).await;
            probe.broker.record(&outcome);
            if outcome != Ok(true) {
                return;
            }
        }
    }

    pub(super) async fn find_live_broker(&self, ask_for_brokers: bool) -> Result<Probe, Close> {
        let candidates = self.shared.cluster.bootstrap_candidates();
        let probes: Vec<_> =
            candidates.into_iter().map(|b| self.probe(b, ask_for_brokers)).collect();
        first_success(probes).await.map_err(summarise)
    }

    /// A frozen broker still accepts connections, so only an answer shows life. Clients can
    /// have this connection only after weir's login: a second ApiVersions before one would close it.
    pub(super) async fn probe(
        &self,
        broker: Arc<Broker>,
        ask_for_brokers: bool,
    ) -> Result<Probe, Close> {
        let outcome = async {
            let greeting = self.greet(&broker).await;
            let (dialled, version) = greeting.map_err(|error| unreachable(&broker, &error))?;
            let metadata_version = version.filter(|_| ask_for_brokers);
            let mut probe =
                Probe { broker: broker.clone(), dialled, metadata_version, trouble: None };
            if metadata_version.is_some() && !self.ask_for_brokers(&mut probe).await? {
                self.note_refusal();
                probe.metadata_version = None;
            }
            Ok(probe)
        }
        .await;
        broker.record(&outcome);
        outcome
    }

    /// Returns the connection, and the Metadata version to use on it.
    async fn greet(&self, broker: &Broker) -> Result<(Dialled, Option<i16>), DialError> {
        let mut dialled = self.dialer.dial(&broker.address()).await?;
        let ask = async {
            let reply = call(&mut dialled.stream, 0, &ApiVersionsRequest::default()).await?;
            Ok(metadata_version(&reply).map_err(CallError::from)?)
        };
        let version = self.dialer.in_time(ask).await?;
        Ok((dialled, version))
    }

    /// Returns false if the broker closed the connection, as it does when it wants a login.
    async fn ask_for_brokers(&self, probe: &mut Probe) -> Result<bool, Close> {
        let version = probe.metadata_version.unwrap_or(METADATA_VERSION);
        let no_topics = MetadataRequest::default().with_topics(Some(Vec::new()));
        let ask = async { Ok(call(&mut probe.dialled.stream, version, &no_topics).await?) };
        let reply = match self.dialer.in_time(ask).await {
            Ok(reply) => reply,
            Err(DialError::Call(CallError::Closed)) if !self.dialer.logs_in() => return Ok(false),
            Err(error) => return Err(unreachable(&probe.broker, &error)),
        };
        // A broker that is restarting can be taken for one that wants a login.
        self.shared.cluster.needs_client_login.store(false, Relaxed);
        let cluster = &self.shared.cluster;
        match rewrite::head(Api::METADATA, version, &reply, reply.len(), cluster, &probe.broker) {
            Ok(_edit) => {}
            Err(RewriteError::Read(why)) => {
                return Err(unreachable(&probe.broker, &CallError::from(why).into()));
            }
            Err(RewriteError::Cluster(error)) => match Close::from(error) {
                close if close.reason == CloseReason::NoBrokerPort => probe.trouble = Some(close),
                close => return Err(close),
            },
        }
        Ok(true)
    }

    fn note_refusal(&self) {
        if !self.shared.cluster.needs_client_login.swap(true, Relaxed) {
            info!(
                "the brokers seem to want a login, so weir will learn of them through its clients: \
                 add --upstream-sasl if weir should log in for them"
            );
        }
    }
}

/// Reads an ApiVersions v0 reply. Metadata v0 is no use: it cannot ask for no topics.
fn metadata_version(reply: &[u8]) -> Result<Option<i16>, ReadError> {
    let versions = ApiVersions::read_v0(reply)?;
    if versions.is_error {
        return Err(Malformed("it refuses ApiVersions v0").into());
    }
    let Some(range) = versions.of(Api::METADATA) else { return Ok(None) };
    Ok(Some(range.max.min(METADATA_VERSION)).filter(|&version| version >= range.min.max(1)))
}

/// One line for all the brokers that were tried, with the most telling failure first.
fn summarise(mut failures: Vec<Close>) -> Close {
    const MOST_NAMED: usize = 3;
    failures
        .sort_by_key(|close| (close.reason == CloseReason::BrokerUnreachable, close.cause.clone()));
    let reason = failures.first().map_or(CloseReason::BrokerUnreachable, |close| close.reason);
    let mut causes: Vec<_> = failures.into_iter().map(|close| close.cause).collect();
    causes.dedup();
    causes.truncate(MOST_NAMED);
    Close::new(reason, causes.join("; "))
}
