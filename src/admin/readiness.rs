//! Whether a broker answers, and if none does, why.

use std::sync::Mutex;

use tracing::{info, warn};

use crate::metrics::lock;

#[derive(Debug)]
pub(crate) struct Readiness(Mutex<Result<(), String>>);

impl Default for Readiness {
    fn default() -> Self {
        Self(Mutex::new(Err("no broker has answered yet".to_owned())))
    }
}

impl Readiness {
    pub fn get(&self) -> Result<(), String> {
        lock(&self.0).clone()
    }

    /// Logs changes only.
    pub fn set(&self, state: Result<(), String>) {
        let mut current = lock(&self.0);
        match &state {
            same if *same == *current => {}
            Ok(()) => info!("weir is ready"),
            Err(why) => warn!("weir is not ready: {why}"),
        }
        *current = state;
    }
}
