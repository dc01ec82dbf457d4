//! How a feature adds to the admin port's pages.

use super::Page;
use super::status::Status;
use crate::metrics::Metrics;

/// These run away from the threads that relay, so they may take their time.
pub(crate) trait Report: Send + Sync {
    /// Adds to `/metrics`.
    fn write_metrics(&self, _page: &mut Page, _metrics: &Metrics) {}

    /// Adds to `/metrics/partitions`, which has the series that are too many for every scrape.
    fn write_partition_metrics(&self, _page: &mut Page, _metrics: &Metrics) {}

    /// Fills in its fields of `/status`.
    fn write_status(&self, _status: &mut Status) {}
}
