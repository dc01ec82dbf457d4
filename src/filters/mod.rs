//! weir's features, one to a folder. This is the only file outside a folder that names it.

mod access;
mod auto_creation;
mod doctor;
mod faults;
mod fetch_tuning;
mod limits;
mod rack;
mod read_only;
mod tap;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::admin::Report;
use crate::cluster::Cluster;
use crate::net::secrets::Watcher;
use crate::pattern::Basis;
use crate::session::Chain;
use crate::session::filter::Filter;

const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FilterSettings {
    #[command(flatten)]
    access: access::AccessSettings,
    #[command(flatten)]
    limits: limits::LimitSettings,
    #[command(flatten)]
    read_only: read_only::ReadOnlySettings,
    #[command(flatten)]
    fetch_tuning: fetch_tuning::FetchSettings,
    #[command(flatten)]
    rack: rack::RackSettings,
    #[command(flatten)]
    faults: faults::FaultSettings,
}

/// A filter, with its settings and what it reports on the admin port.
pub(crate) trait Feature: Filter + Report {
    /// Called at the start, and at each reload.
    fn configure(&self, settings: &FilterSettings);

    /// Called about once a second, away from the threads that relay.
    fn tick(&self, _now: Instant) {}

    /// Why its settings cannot work with this cluster, for `weir check`.
    fn misfit(&self, _cluster: &Cluster) -> Option<String> {
        None
    }
}

/// Every feature, for as long as weir runs. One that is turned off wants no request.
#[derive(Debug)]
pub(crate) struct Filters(Vec<Arc<dyn Feature>>);

impl Filters {
    /// A request meets them in this order. `logins` renews and ends the logins at weir, if any.
    pub fn new(
        settings: &FilterSettings,
        logins: Option<Arc<dyn Feature>>,
        watcher: &mut Watcher,
    ) -> Result<Self> {
        // These two are first, so that they see what the others refuse or edit.
        let observers: [Arc<dyn Feature>; _] =
            [Arc::new(tap::Tap::default()), Arc::new(doctor::Doctor::default())];
        let others: [Arc<dyn Feature>; _] = [
            Arc::new(limits::Limits::new(Basis::Principal, &settings.limits)),
            Arc::new(limits::Limits::new(Basis::ClientId, &settings.limits)),
            // It decides by places in the frame, so no filter before it may move a byte.
            Arc::new(access::Access::new(&settings.access, watcher)?),
            Arc::new(read_only::ReadOnly::default()),
            Arc::new(faults::Faults::new(&settings.faults)),
            Arc::new(fetch_tuning::FetchTuning::new(&settings.fetch_tuning)),
            Arc::new(rack::Rack::new(&settings.rack)),
        ];
        Ok(Self(observers.into_iter().chain(logins).chain(others).collect()))
    }

    /// Gives each its settings, and returns what they then want of connections.
    pub fn configure(&self, settings: &FilterSettings) -> Chain {
        self.0.iter().for_each(|feature| feature.configure(settings));
        Chain::new(self.0.iter().map(|feature| feature.clone() as _).collect())
    }

    pub async fn keep_time(&self) -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            let features = self.0.clone();
            let tick = move || features.iter().for_each(|feature| feature.tick(Instant::now()));
            // A panic has been logged, and traffic does not depend on a tick.
            let _ = tokio::task::spawn_blocking(tick).await;
        }
    }

    pub fn misfit(&self, cluster: &Cluster) -> Option<String> {
        self.0.iter().find_map(|feature| feature.misfit(cluster))
    }

    pub fn reports(&self) -> Vec<Arc<dyn Report>> {
        self.0.iter().map(|feature| feature.clone() as _).collect()
    }
}
