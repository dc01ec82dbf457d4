//! weir's own questions to one broker: is it alive, and which others are there?

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing::info;

use super::Server;
use crate::address::HostPort;
use crate::cluster::Broker;
use crate::cluster::rewrite::{self, RewriteError};
use crate::metrics::CloseReason;
use crate::net::{CallError, DialError, Dialled, call};
use crate::session::Close;
use crate::wire::{Api, ApiVersions, Malformed, OwnRequest, ReadError};

const METADATA_VERSION: i16 = 12;

/// A connection of weir's own to a broker that has just answered.
pub(super) struct Probe {
    pub broker: Arc<Broker>,
    /// Where it was dialled. The broker may have moved since.
    pub address: HostPort,
    pub dialled: Dialled,
    /// `None` if the broker has no version of Metadata that weir can use.
    metadata_version: Option<i16>,
    /// It has answered Metadata, and so can be asked again.
    pub names_brokers: bool,
}

impl Server {
    /// A frozen broker still accepts connections, so only an answer shows life. Clients can have
    /// this connection only after weir's login: a second ApiVersions before one would close it.
    pub(super) async fn probe(&self, broker: Arc<Broker>) -> Result<Probe, Close> {
        let wants_no_login = !self.shared.cluster.needs_client_login.load(Relaxed);
        self.probe_asking(broker, wants_no_login).await
    }

    pub(super) async fn probe_asking(
        &self,
        broker: Arc<Broker>,
        ask_for_brokers: bool,
    ) -> Result<Probe, Close> {
        let outcome = async {
            let (address, greeting) = (broker.address(), self.greet(&broker).await);
            let (dialled, metadata_version) =
                greeting.map_err(|error| unreachable(&broker, &error))?;
            let broker = broker.clone();
            let mut probe =
                Probe { broker, address, dialled, metadata_version, names_brokers: false };
            if ask_for_brokers
                && metadata_version.is_some()
                && !self.ask_for_brokers(&mut probe).await?
            {
                self.note_refusal();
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
            let reply = call(&mut dialled.stream, OwnRequest::api_versions()).await?;
            let versions = ApiVersions::read_v0(&reply).map_err(CallError::from)?;
            let version = metadata_version(&versions).map_err(CallError::from)?;
            broker.note_versions(&versions);
            Ok(version)
        };
        let version = self.dialer.in_time(ask).await?;
        Ok((dialled, version))
    }

    /// Returns false if the broker closed the connection, as it does when it wants a login.
    pub(super) async fn ask_for_brokers(&self, probe: &mut Probe) -> Result<bool, Close> {
        let Some(version) = probe.metadata_version else { return Ok(false) };
        let no_topics = OwnRequest::brokers(version);
        let ask = async { Ok(call(&mut probe.dialled.stream, no_topics).await?) };
        let reply = match self.dialer.in_time(ask).await {
            Ok(reply) => reply,
            Err(DialError::Call(CallError::Closed)) if !self.dialer.logs_in() => return Ok(false),
            Err(error) => return Err(unreachable(&probe.broker, &error)),
        };
        // A broker that is restarting can be taken for one that wants a login.
        self.shared.cluster.needs_client_login.store(false, Relaxed);
        probe.names_brokers = true;
        let cluster = &self.shared.cluster;
        match rewrite::head(Api::METADATA, version, &reply, reply.len(), cluster, &probe.broker) {
            Ok(_edit) => Ok(true),
            Err(RewriteError::Read(why)) => {
                Err(unreachable(&probe.broker, &CallError::from(why).into()))
            }
            Err(RewriteError::Cluster(error)) => Err(error.into()),
        }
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

/// Metadata v0 is no use: it cannot ask for no topics.
fn metadata_version(versions: &ApiVersions<'_>) -> Result<Option<i16>, ReadError> {
    if versions.is_error {
        return Err(Malformed("it refuses ApiVersions v0").into());
    }
    let Some(range) = versions.of(Api::METADATA) else { return Ok(None) };
    Ok(Some(range.max.min(METADATA_VERSION)).filter(|&version| version >= range.min.max(1)))
}

/// One line for all the brokers that were tried, with the most telling failure first.
pub(super) fn summarise(mut failures: Vec<Close>) -> Close {
    const MOST_NAMED: usize = 3;
    failures
        .sort_by_key(|close| (close.reason == CloseReason::BrokerUnreachable, close.cause.clone()));
    let reason = failures.first().map_or(CloseReason::BrokerUnreachable, |close| close.reason);
    let mut causes: Vec<_> = failures.into_iter().map(|close| close.cause).collect();
    causes.dedup();
    causes.truncate(MOST_NAMED);
    Close::new(reason, causes.join("; "))
}

pub(super) fn unreachable(broker: &Broker, error: &DialError) -> Close {
    let reason = match error {
        DialError::Login(_) => CloseReason::LoginFailed,
        _ => CloseReason::BrokerUnreachable,
    };
    Close::new(reason, format!("broker {} {error}", broker.address()))
}

/// The fix for a broker whose advertised address cannot be reached from here.
pub(super) fn map_advice(address: &HostPort) -> String {
    format!(
        "Behind a port-forward or a tunnel, add --upstream-map {address}=LOCAL:PORT, and the like \
         for each broker. Otherwise, see that it runs and check its advertised.listeners"
    )
}
