//! Follows a weir's produce budget through a run.

use std::thread;
use std::time::{Duration, Instant};

use proto_tests::weir::Weir;

pub const INTERVAL: Duration = Duration::from_millis(200);

pub struct Reading {
    pub at: Instant,
    pub bytes: f64,
    pub queue_delay_seconds: f64,
}

/// Reads the first broker's budget from the metrics.
pub fn follow(weir: &Weir, until: Instant) -> Vec<Reading> {
    let mut readings = Vec::new();
    while Instant::now() < until {
        let (metrics, broker) = (weir.metrics(), [("broker", "1")]);
        readings.push(Reading {
            at: Instant::now(),
            bytes: metrics.sum("weir_produce_budget_size_bytes", &broker),
            queue_delay_seconds: metrics.sum("weir_broker_queue_delay_seconds", &broker),
        });
        thread::sleep(INTERVAL);
    }
    readings
}
