//! How a feature adds to the admin port's pages.

use std::sync::Arc;

use hyper::StatusCode;

use super::status::Status;
use super::{Answer, Call, Page};
use crate::metrics::Metrics;

/// The `write_` methods run away from the threads that relay, so they may take their time.
pub(crate) trait Report: Send + Sync {
    /// Adds to `/metrics`.
    fn write_metrics(&self, _page: &mut Page, _metrics: &Metrics) {}

    /// Adds to `/metrics/partitions`, which has the series that are too many for every scrape.
    fn write_partition_metrics(&self, _page: &mut Page, _metrics: &Metrics) {}

    /// Fills in its fields of `/status`.
    fn write_status(&self, _status: &mut Status) {}

    /// The paths at which it answers requests itself, whatever their method.
    fn routes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Answers at one of those. It decides who may call, and must not block.
    fn answer(self: Arc<Self>, _call: Call<'_>) -> Answer {
        Answer::text(StatusCode::NOT_FOUND, "there is nothing here")
    }
}
