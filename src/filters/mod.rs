//! weir's features, one to a folder. This is the only file outside a folder that names it.

mod faults;
mod fetch_tuning;
mod limits;
mod read_only;
mod tap;

use std::sync::Arc;

use crate::admin::Report;
use crate::session::Chain;
use crate::session::filter::Filter;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FilterSettings {
    #[command(flatten)]
    limits: limits::LimitSettings,
    #[command(flatten)]
    read_only: read_only::ReadOnlySettings,
    #[command(flatten)]
    fetch_tuning: fetch_tuning::FetchSettings,
    #[command(flatten)]
    faults: faults::FaultSettings,
}

/// A filter, with its settings and what it reports on the admin port.
trait Feature: Filter + Report {
    /// Called at the start, and at each reload.
    fn configure(&self, settings: &FilterSettings);
}

/// Every feature, for as long as weir runs. One that is turned off wants no request.
#[derive(Debug)]
pub(crate) struct Filters(Vec<Arc<dyn Feature>>);

impl Filters {
    /// A request meets them in this order.
    pub fn new(settings: &FilterSettings) -> Self {
        Self(vec![
            // It is first, so that it sees what the others refuse.
            Arc::new(tap::Tap::default()),
            Arc::new(limits::Limits::new(&settings.limits)),
            Arc::new(read_only::ReadOnly::default()),
            Arc::new(faults::Faults::new(&settings.faults)),
            Arc::new(fetch_tuning::FetchTuning::new(&settings.fetch_tuning)),
        ])
    }

    /// Gives each its settings, and returns what they then want of connections.
    pub fn configure(&self, settings: &FilterSettings) -> Chain {
        self.0.iter().for_each(|feature| feature.configure(settings));
        Chain::new(self.0.iter().map(|feature| feature.clone() as _).collect())
    }

    pub fn reports(&self) -> Vec<Arc<dyn Report>> {
        self.0.iter().map(|feature| feature.clone() as _).collect()
    }
}
