//! Living within the limit on open files.

use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::sync::Semaphore;
use tracing::warn;

use super::slots::MOST_WAITING;
use crate::lock::lock;

const DEFAULT_MAX_CONNECTIONS: usize = 10_000;
/// For the runtime, files and discovery. An eighth of the rest is left for pipes and checkups.
const RESERVED: usize = 16;

/// Raises the limit as far as is allowed, and returns how many connections to take.
pub(crate) fn max_connections(wanted: Option<NonZeroUsize>, listeners: usize) -> Result<usize> {
    let mut limits = getrlimit(Resource::Nofile);
    limits.current = limits.maximum;
    // Where that is refused, the limit in force is read back all the same.
    let _ = setrlimit(Resource::Nofile, limits);
    let limit = limit_in_force();

    let reserved = listeners + admin_connections() + MOST_WAITING + RESERVED;
    let allowed = limit.saturating_sub(reserved) / 16 * 7;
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
    // Clients beyond that would leave the admin port no descriptor for /livez.
    Ok(wanted.min(allowed).min(Semaphore::MAX_PERMITS))
}

/// How many connections the admin port may hold.
pub(super) fn admin_connections() -> usize {
    (limit_in_force() / 16).clamp(16, 256)
}

fn limit_in_force() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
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
