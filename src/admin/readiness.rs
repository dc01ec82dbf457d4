//! Whether weir should be sent clients, and if not, why.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracing::{info, warn};

use crate::metrics::lock;

#[derive(Debug)]
pub(crate) struct Readiness {
    brokers: Mutex<Result<(), String>>,
    is_draining: AtomicBool,
}

impl Default for Readiness {
    fn default() -> Self {
        let brokers = Mutex::new(Err("no broker has answered yet".to_owned()));
        Self { brokers, is_draining: AtomicBool::new(false) }
    }
}

impl Readiness {
    pub fn get(&self) -> Result<(), String> {
        if self.is_draining() {
            return Err("weir is shutting down".to_owned());
        }
        lock(&self.brokers).clone()
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    pub fn begin_draining(&self) {
        self.is_draining.store(true, Relaxed);
    }

    /// Logs changes only.
    pub fn set(&self, state: Result<(), String>) {
        let mut current = lock(&self.brokers);
        match &state {
            same if *same == *current => {}
            Ok(()) => info!("weir is ready"),
            Err(why) => warn!("weir is not ready: {why}"),
        }
        *current = state;
    }
}
