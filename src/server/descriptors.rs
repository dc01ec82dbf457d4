//! Living within the limit on open files.

use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::sync::Semaphore;
use tracing::warn;

use crate::metrics::lock;

const DEFAULT_MAX_CONNECTIONS: usize = 10_000;
/// For the runtime, discovery and the admin port. An eighth of the rest is left for pipes.
const RESERVED: usize = 32;

/// Raises the limit as far as is allowed, and returns how many connections to take.
pub(crate) fn max_connections(wanted: Option<NonZeroUsize>, listeners: usize) -> Result<usize> {
    let mut limits = getrlimit(Resource::Nofile);
    limits.current = limits.maximum;
    // Where that is refused, the limit in force is read back all the same.
    let _ = setrlimit(Resource::Nofile, limits);
    let limit = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);

    let allowed = limit.saturating_sub(listeners + RESERVED) / 16 * 7;
    ensure!(
        allowed > 0,
        "a limit of {limit} open files leaves none for clients: \
         raise it (ulimit -n), or narrow --broker-ports"
    );
    let Some(wanted) = wanted.map(NonZeroUsize::get) else {
        return Ok(allowed.min(DEFAULT_MAX_CONNECTIONS));
    };
    if wanted > allowed {
        warn!("{limit} open files allow {allowed} of --max-connections {wanted}: raise ulimit -n");
    }
    Ok(wanted.min(Semaphore::MAX_PERMITS))
}

/// Lets weir accept and refuse a client when descriptors run out, rather than leave it waiting.
#[derive(Debug)]
pub(super) struct SpareDescriptor(Mutex<Option<File>>);

impl SpareDescriptor {
    pub fn open() -> Self {
        Self(Mutex::new(File::open("/dev/null").ok()))
    }

    /// Runs `action` with the descriptor free.
    pub fn lend<T>(&self, action: impl FnOnce() -> T) -> T {
        let mut spare = lock(&self.0);
        *spare = None;
        let outcome = action();
        *spare = File::open("/dev/null").ok();
        outcome
    }
}
