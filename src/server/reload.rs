//! Takes up changed settings on SIGHUP, or when the config file changes.
//!
//! The file is read by its path and compared. That sees every way of replacing it, a ConfigMap's
//! swap of a symlink further up the path included.

use std::convert::Infallible;
use std::future::pending;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::level_filters::LevelFilter;
use tracing::{info, warn};

use crate::config::{Inputs, Loaded, Settings, is_reloadable};
use crate::session::{Rules, Shared};

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A file that is only partly written may well be valid.
const SETTLE: Duration = Duration::from_millis(250);

pub(crate) struct Reloader {
    inputs: Arc<Inputs>,
    set_log_level: Box<dyn Fn(LevelFilter)>,
    hang_up: Signal,
    at_start: Loaded,
    latest: Loaded,
}

/// All that can change while weir runs, but for the log level.
pub(super) fn rules(settings: &Settings) -> Result<Rules> {
    let Settings { flow, fetch, limits, cluster, .. } = settings;
    flow.validate()?;
    Ok(Rules::new(flow, fetch, limits, cluster.advertise_unknown_apis))
}

impl Reloader {
    pub fn new(
        inputs: Inputs,
        loaded: Loaded,
        set_log_level: Box<dyn Fn(LevelFilter)>,
    ) -> Result<Self> {
        let hang_up = signal(SignalKind::hangup()).context("cannot handle SIGHUP")?;
        let (inputs, at_start) = (Arc::new(inputs), loaded.clone());
        Ok(Self { inputs, set_log_level, hang_up, at_start, latest: loaded })
    }

    pub(super) async fn follow(mut self, shared: &Shared) -> Infallible {
        // A pipe, as in `--config <(...)`, can be read only once.
        let Some(path) = self.at_start.settings.config.clone().filter(|path| path.is_file()) else {
            while self.hang_up.recv().await.is_some() {
                warn!("SIGHUP has nothing to reload: start weir with --config FILE");
            }
            return pending().await;
        };
        let mut contents = read(&path).await;
        // It may have changed since weir started by it.
        if !self.load().await.is_ok_and(|loaded| loaded.given == self.at_start.given) {
            contents = None;
        }
        loop {
            contents = tokio::select! {
                Some(()) = self.hang_up.recv() => read(&path).await,
                changed = change(&path, &contents) => changed,
            };
            let is_empty = contents.as_ref().is_some_and(Vec::is_empty);
            let outcome = self.reload(is_empty, shared).await;
            shared.metrics.reloads.record(outcome.is_ok());
            if let Err(error) = outcome {
                warn!("the settings were not reloaded, and the old ones stay: {error:#}");
            }
        }
    }

    async fn load(&self) -> Result<Loaded> {
        let inputs = self.inputs.clone();
        spawn_blocking(move || inputs.load()).await?
    }

    async fn reload(&mut self, is_empty: bool, shared: &Shared) -> Result<()> {
        let loaded = self.load().await?;
        // A generator that fails leaves this behind, and the defaults would lift `read-only`.
        if is_empty && loaded.given != self.latest.given {
            bail!("the file is empty, so it may be cut short: to set nothing, put a comment in it");
        }
        if loaded.settings.cluster.seeds().is_err() {
            bail!("the file no longer sets `upstream`, so it may be cut short");
        }
        let rules = rules(&loaded.settings)?;
        shared.change_rules(|current| {
            *current = Rules { shutting_down: current.shutting_down, ..rules };
        });
        (self.set_log_level)(loaded.settings.log.log_level);

        loaded.warnings.iter().for_each(|warning| warn!("{warning}"));
        for name in loaded.differences(&self.at_start).filter(|name| !is_reloadable(name)) {
            warn!("`{name}` has changed, but takes effect only when weir is restarted");
        }
        let changed: Vec<_> =
            loaded.differences(&self.latest).filter(|name| is_reloadable(name)).collect();
        info!(changed = changed.join(","), "the settings were reloaded");
        self.latest = loaded;
        Ok(())
    }
}

/// Waits until the file holds something other than `known`, and has stopped changing.
async fn change(path: &Path, known: &Option<Vec<u8>>) -> Option<Vec<u8>> {
    loop {
        sleep(CHECK_EVERY).await;
        let contents = read(path).await;
        if contents != *known {
            sleep(SETTLE).await;
            if read(path).await == contents {
                return contents;
            }
        }
    }
}

/// `None` if it cannot be read. Loading it says why.
async fn read(path: &Path) -> Option<Vec<u8>> {
    let path = path.to_owned();
    spawn_blocking(move || std::fs::read(path).ok()).await.ok()?
}
