//! Takes up changed settings on SIGHUP, or when the config file changes.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tracing::level_filters::LevelFilter;
use tracing::{info, warn};

use crate::config::{Inputs, Loaded, Settings, is_reloadable};
use crate::filters::Filters;
use crate::net::secrets::Watcher;
use crate::session::{Rules, Shared};

pub(crate) struct Reloader {
    inputs: Arc<Inputs>,
    set_log_level: Box<dyn Fn(LevelFilter)>,
    hang_up: Option<Signal>,
    /// `None` if there is no config file to read again.
    changes: Option<watch::Receiver<()>>,
    /// Boxed, or each future that is handed the reloader would keep a copy.
    at_start: Box<Loaded>,
    latest: Box<Loaded>,
}

/// Everything that a reload can change, except the log level.
pub(super) fn rules(settings: &Settings, filters: &Filters) -> Result<Rules> {
    let Settings { flow, cluster, .. } = settings;
    flow.validate()?;
    Ok(Rules::new(flow, filters.configure(&settings.filters), cluster.advertise_unknown_apis))
}

impl Reloader {
    pub fn new(
        inputs: Inputs,
        loaded: Loaded,
        set_log_level: Box<dyn Fn(LevelFilter)>,
    ) -> Result<Self> {
        let hang_up = Some(signal(SignalKind::hangup()).context("cannot handle SIGHUP")?);
        Ok(Self { hang_up, ..Self::without_signal(inputs, loaded, set_log_level)? })
    }

    /// Follows the config file alone, and leaves SIGHUP to the caller.
    pub fn without_signal(
        inputs: Inputs,
        loaded: Loaded,
        set_log_level: Box<dyn Fn(LevelFilter)>,
    ) -> Result<Self> {
        let mut watcher = Watcher::default();
        // A pipe, as in `--config <(...)`, can be read only once.
        let path = loaded.settings.config.as_ref().filter(|path| path.is_file());
        let changes = path.map(|path| watcher.changes(path));
        watcher.start().context("cannot watch the config file")?;
        let (inputs, latest) = (Arc::new(inputs), Box::new(loaded));
        Ok(Self { inputs, set_log_level, hang_up: None, changes, at_start: latest.clone(), latest })
    }

    pub(super) async fn follow(mut self, shared: &Shared, filters: &Filters) -> Infallible {
        let Some(mut changes) = self.changes.take() else {
            while self.hung_up().await.is_some() {
                warn!("SIGHUP has nothing to reload: start weir with --config FILE");
            }
            return pending().await;
        };
        // The file may have changed between weir's start and the watcher's.
        changes.mark_changed();
        let mut last_read = Ok(self.at_start.clone());
        loop {
            let was_asked = tokio::select! {
                Some(()) = self.hung_up() => true,
                Ok(()) = changes.changed() => false,
                else => pending().await,
            };
            let read = self.load().await.map_err(|error| format!("{error:#}"));
            // The watcher also reports a change that a SIGHUP has dealt with already.
            if !was_asked && read == last_read {
                continue;
            }
            last_read = read.clone();
            let outcome =
                read.map_err(Error::msg).and_then(|loaded| self.apply(loaded, shared, filters));
            shared.metrics.reloads.record(outcome.is_ok());
            if let Err(error) = outcome {
                warn!("the settings were not reloaded, and the old ones stay: {error:#}");
            }
        }
    }

    async fn hung_up(&mut self) -> Option<()> {
        self.hang_up.as_mut()?.recv().await
    }

    async fn load(&self) -> Result<Box<Loaded>> {
        let inputs = self.inputs.clone();
        spawn_blocking(move || inputs.load().map(Box::new)).await?
    }

    fn apply(&mut self, loaded: Box<Loaded>, shared: &Shared, filters: &Filters) -> Result<()> {
        // A failed generator leaves such a file behind, and the defaults would lift every limit.
        ensure!(
            loaded.uses_config_file() || !self.latest.uses_config_file(),
            "the file is empty of settings that apply, so it may be cut short: \
             to go back to the defaults, keep one key, such as `read-only = false`"
        );
        // As at start, the settings must name the brokers and be valid together.
        loaded.settings.cluster.seeds()?;
        let rules = rules(&loaded.settings, filters)?;
        shared.change_rules(|current| {
            *current = Rules { shutting_down: current.shutting_down, ..rules };
        });
        (self.set_log_level)(loaded.settings.log.log_level);

        loaded.warnings().iter().for_each(|warning| warn!("{warning}"));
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
