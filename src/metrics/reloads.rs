//! How reloading the settings has gone.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use super::Figure;

#[derive(Debug, Default)]
pub(crate) struct Reloads {
    pub succeeded: Figure,
    pub failed: Figure,
    /// 1 while the file is not what weir runs by.
    pub last_failed: Figure,
    /// The same for the files of rules, users, certificates and secrets, as their watcher counts.
    pub rejected_files: OnceLock<Arc<AtomicUsize>>,
}

impl Reloads {
    pub fn record(&self, has_succeeded: bool) {
        if has_succeeded { &self.succeeded } else { &self.failed }.add(1);
        self.last_failed.set((!has_succeeded).into());
    }
}
