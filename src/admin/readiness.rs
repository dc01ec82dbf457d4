//! Whether weir should be sent clients, and if not, why.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracing::{info, warn};

use crate::lock::lock;

#[derive(Debug, Default)]
pub(crate) struct Readiness {
    brokers: Mutex<Option<Result<(), String>>>,
    is_draining: AtomicBool,
}

impl Readiness {
    pub fn get(&self) -> Result<(), String> {
        if self.is_draining() {
            return Err("weir is shutting down".to_owned());
        }
        self.verdict().unwrap_or_else(|| Err("no broker has answered yet".to_owned()))
    }

    /// On the brokers alone. `None` until the first try to reach them has ended.
    pub fn verdict(&self) -> Option<Result<(), String>> {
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
            same if Some(same) == current.as_ref() => {}
            Ok(()) => info!("weir is ready"),
            Err(why) => warn!("weir is not ready: {why}"),
        }
        *current = Some(state);
    }
}
