use std::time::Duration;

use anyhow::{Result, ensure};

use super::{BudgetSize, Marks, PrioritySettings};
use crate::setting::Reloads;
use crate::units;

/// Below this, the shares of the memory limit are too small to read into.
const LEAST_MEMORY: usize = 64 * 1024;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Flow control")]
pub(crate) struct FlowSettings {
    /// Stop reading a connection that has this many requests in flight
    #[arg(long, value_name = "N", default_value = "64", add = Reloads)]
    in_flight_requests_high: usize,

    /// Resume when they have fallen to this many [default: half of high]
    #[arg(long, value_name = "N", add = Reloads)]
    in_flight_requests_low: Option<usize>,

    /// Stop reading a connection that has this many request bytes in flight
    #[arg(long, value_name = "SIZE", default_value = "8MiB", value_parser = units::size, add = Reloads)]
    in_flight_bytes_high: usize,

    /// Resume when they have fallen to this many [default: half of high]
    #[arg(long, value_name = "SIZE", value_parser = units::size, add = Reloads)]
    in_flight_bytes_low: Option<usize>,

    /// The most unanswered Produce bytes per broker, over all connections
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = units::size)]
    broker_produce_bytes: usize,

    /// Shrink each broker's produce budget to just enough that the broker never idles, so that a
    /// flood queues in weir, where others can pass it. `false` fixes it at --broker-produce-bytes
    #[arg(long, default_value = "true")]
    adaptive_budget: bool,

    #[command(flatten)]
    pub priorities: PrioritySettings,

    /// Memory for all of weir's buffers
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = units::size)]
    pub buffer_memory: usize,

    /// Close a connection that starts a larger request
    #[arg(long, value_name = "SIZE", default_value = "100MiB", value_parser = units::size, add = Reloads)]
    pub max_request_size: usize,

    /// How long weir waits for the rest of a frame that has begun
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = units::positive_duration, add = Reloads)]
    pub request_deadline: Duration,
}

impl FlowSettings {
    pub fn produce_budget(&self) -> BudgetSize {
        BudgetSize { ceiling: self.broker_produce_bytes, is_adaptive: self.adaptive_budget }
    }

    pub fn request_marks(&self) -> Marks {
        marks(self.in_flight_requests_high, self.in_flight_requests_low)
    }

    pub fn byte_marks(&self) -> Marks {
        marks(self.in_flight_bytes_high, self.in_flight_bytes_low)
    }

    pub fn validate(&self) -> Result<()> {
        for (what, Marks { high, low }) in
            [("requests", self.request_marks()), ("bytes", self.byte_marks())]
        {
            ensure!(high > 0, "--in-flight-{what}-high is 0: use at least 1");
            ensure!(
                low < high,
                "--in-flight-{what}-low ({low}) must be below --in-flight-{what}-high ({high})"
            );
        }
        ensure!(self.broker_produce_bytes > 0, "--broker-produce-bytes is 0: use at least 1");
        ensure!(self.max_request_size > 0, "--max-request-size is 0: use a size such as 100MiB");
        ensure!(
            self.buffer_memory >= LEAST_MEMORY,
            "--buffer-memory is {}: use at least 64KiB",
            units::show_size(self.buffer_memory)
        );
        Ok(())
    }
}

fn marks(high: usize, low: Option<usize>) -> Marks {
    Marks { high, low: low.unwrap_or(high / 2) }
}
