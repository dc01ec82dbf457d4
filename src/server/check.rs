//! Goes through every step of reaching each broker, for `weir check`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use tokio::task::JoinSet;

use super::Server;
use crate::address::HostPort;
use crate::cluster::Broker;
use crate::metrics::CloseReason;
use crate::net::{CallError, DialError, Stream, call, resolve};
use crate::wire::{Api, ApiVersions, NotAReply, OwnRequest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Dns,
    Tcp,
    Tls,
    Login,
    Versions,
    /// It is of the right cluster, and every broker that it names has a port.
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// The settings leave this stage out.
    Unused,
    NotTried,
}

#[derive(Debug)]
pub(crate) struct ClusterCheck {
    pub cluster_id: Option<Box<str>>,
    pub needs_client_login: bool,
    pub brokers: Vec<BrokerCheck>,
    misfit: Option<String>,
}

#[derive(Debug)]
pub(crate) struct BrokerCheck {
    pub id: Option<i32>,
    pub address: HostPort,
    pub advertised: Option<HostPort>,
    unused: Vec<Stage>,
    failure: Option<Failure>,
}

/// The stage, and a sentence with the cause and the fix.
type Failure = (Stage, String);

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Dns, Self::Tcp, Self::Tls, Self::Login, Self::Versions, Self::Cluster];

    pub fn title(self) -> &'static str {
        ["DNS", "TCP", "TLS", "LOGIN", "VERSIONS", "CLUSTER"][self as usize]
    }
}

impl ClusterCheck {
    pub fn first_failure(&self) -> Option<&str> {
        self.brokers
            .iter()
            .find_map(|broker| Some(&*broker.failure.as_ref()?.1))
            .or(self.misfit.as_deref())
    }
}

impl BrokerCheck {
    pub fn verdict(&self, stage: Stage) -> Verdict {
        match self.failure {
            Some((failed, _)) if stage == failed => Verdict::Failed,
            Some((failed, _)) if stage > failed => Verdict::NotTried,
            _ if self.unused.contains(&stage) => Verdict::Unused,
            _ => Verdict::Passed,
        }
    }
}

impl Server {
    pub fn certificate_expiries(&self) -> BTreeMap<&'static str, SystemTime> {
        self.shared.metrics.certificates.expiries()
    }

    /// Tries the seeds, and then the brokers that they name.
    pub async fn check(self: Arc<Self>) -> ClusterCheck {
        let cluster = &self.shared.cluster;
        let mut checks = self.check_each(cluster.seeds().to_vec()).await;
        let mut untried = cluster.brokers();
        untried.retain(|broker| {
            let as_seed = checks.iter_mut().find(|seed| seed.address == broker.address());
            as_seed.map(|seed| seed.id = broker.id).is_none()
        });
        checks.extend(self.check_each(untried).await);
        for check in &mut checks {
            check.advertised = check.id.and_then(|id| cluster.advertised(id));
        }
        checks.sort_by_cached_key(|check| (check.id, check.address.to_string()));
        let needs_client_login = cluster.needs_client_login.load(Relaxed);
        ClusterCheck {
            cluster_id: cluster.id(),
            needs_client_login,
            brokers: checks,
            misfit: self.filters.misfit(cluster),
        }
    }

    async fn check_each(self: &Arc<Self>, brokers: Vec<Arc<Broker>>) -> Vec<BrokerCheck> {
        let check = |broker| self.clone().check_broker(broker);
        brokers.into_iter().map(check).collect::<JoinSet<_>>().join_all().await
    }

    async fn check_broker(self: Arc<Self>, broker: Arc<Broker>) -> BrokerCheck {
        let (id, address) = (broker.id, broker.address());
        let failure = self.try_stages(broker).await.err();
        let uses = [
            (Stage::Dns, self.dialer.is_direct(&address)),
            (Stage::Tls, self.dialer.uses_tls()),
            (Stage::Login, self.dialer.logs_in()),
            (Stage::Cluster, !self.shared.cluster.needs_client_login.load(Relaxed)),
        ];
        let unused = uses.into_iter().filter(|&(_, is_used)| !is_used).map(|(stage, _)| stage);
        BrokerCheck { id, address, advertised: None, unused: unused.collect(), failure }
    }

    async fn try_stages(&self, broker: Arc<Broker>) -> Result<(), Failure> {
        let address = broker.address();
        let fix = match broker.id {
            None => "correct --upstream",
            Some(_) => "correct its advertised.listeners, or reach it by --upstream-map",
        };
        if self.dialer.is_direct(&address) {
            let resolves = async { Ok(resolve(&address).await.is_ok()) };
            if !matches!(self.dialer.in_time(resolves).await, Ok(true)) {
                let cause = format!("broker {address} has a name that does not resolve: {fix}");
                return Err((Stage::Dns, cause));
            }
        }
        // Dialling does several stages in one, and a silence would not say in which it fell.
        if let Err(error) = self.dialer.connect_only(&address).await {
            let hint = if self.dialer.is_direct(&address) {
                format!(": see that it runs and that no firewall is in the way, or {fix}")
            } else {
                String::new()
            };
            return Err((Stage::Tcp, format!("broker {address} {error}{hint}")));
        }
        let failed = |error: DialError, otherwise| {
            let stage = match error {
                DialError::Tls(_)
                | DialError::Call(CallError::Tls(_) | CallError::NotAReply(NotAReply::Tls)) => {
                    Stage::Tls
                }
                DialError::TimedOut(what, _) if what.contains("TLS") => Stage::Tls,
                _ => otherwise,
            };
            (stage, format!("broker {address} {error}"))
        };
        let dialled = self.dialer.dial(&address).await;
        let mut stream = dialled.map_err(|error| failed(error, Stage::Login))?.stream;
        let too_new = self.dialer.in_time(too_new_api(&mut stream)).await;
        if let Some(api) = too_new.map_err(|error| failed(error, Stage::Versions))? {
            let cause = format!("broker {address} has no {api} that weir parses: upgrade weir");
            return Err((Stage::Versions, cause));
        }
        let cluster = &self.shared.cluster;
        let cause = match self.probe_asking(broker, true).await {
            Ok(_) => cluster.trouble().map(|why| why.to_string()),
            Err(close) if close.reason == CloseReason::WrongCluster && cluster.is_pinned() => {
                Some(format!("at {address}, {close}"))
            }
            Err(close) => Some(close.to_string()),
        };
        cause.map_or(Ok(()), |cause| Err((Stage::Cluster, cause)))
    }
}

/// An API of which the broker has dropped every version that weir can parse.
async fn too_new_api(stream: &mut Stream) -> Result<Option<Api>, DialError> {
    let reply = call(stream, OwnRequest::api_versions()).await?;
    let versions = ApiVersions::read_v0(&reply).map_err(CallError::from)?;
    if versions.is_error {
        return Ok(Some(Api::API_VERSIONS));
    }
    let too_new = versions.ranges().find(|it| it.api.version_cap().is_some_and(|cap| it.min > cap));
    Ok(too_new.map(|range| range.api))
}
