//! Stopping without loss. A sidecar is told to stop at the same moment as its application, which
//! still has records to flush and offsets to commit.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::Server;
use crate::config::DrainSettings;

/// For the requests in flight at the end. With the default grace, it fits Kubernetes' 30 s.
const LAST_REPLIES: Duration = Duration::from_secs(4);
/// A client may close its bootstrap connection just before it opens one to a broker.
pub(super) const BETWEEN_CONNECTIONS: Duration = Duration::from_millis(300);

pub(super) enum StopSignals {
    System {
        interrupt: Signal,
        terminate: Signal,
    },
    /// By the command that the server is embedded in.
    Asked(Receiver<Urgency>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    WaitForClients,
    Now,
}

impl StopSignals {
    pub fn listen() -> Result<Self> {
        Ok(Self::System {
            interrupt: signal(SignalKind::interrupt()).context("cannot handle SIGINT")?,
            terminate: signal(SignalKind::terminate()).context("cannot handle SIGTERM")?,
        })
    }

    async fn next(&mut self) -> Urgency {
        match self {
            Self::System { interrupt, terminate } => tokio::select! {
                _ = interrupt.recv() => Urgency::Now,
                _ = terminate.recv() => Urgency::WaitForClients,
            },
            Self::Asked(asked) => asked.recv().await.unwrap_or(Urgency::Now),
        }
    }
}

impl Server {
    /// Returns when weir should take no more connections or requests.
    pub(super) async fn serve_until_drained(&self, signals: &mut StopSignals) {
        let urgency = signals.next().await;
        self.readiness.begin_draining();
        self.clients.close();
        if urgency == Urgency::Now {
            return;
        }
        let DrainSettings { shutdown_grace, shutdown_delay } = self.drain;
        let longest = shutdown_grace.max(shutdown_delay);
        info!(
            connections = self.clients.len(),
            "weir is draining: it serves until its clients have left, for up to {}",
            humantime::format_duration(longest)
        );
        let clients_have_left = async {
            sleep(shutdown_delay).await;
            while !self.clients.is_empty() {
                self.clients.wait().await;
                sleep(BETWEEN_CONNECTIONS).await;
            }
        };
        tokio::select! {
            _ = timeout(longest, clients_have_left) => {}
            _ = signals.next() => {}
        }
    }

    /// Closes every connection between two requests.
    pub(super) async fn finish_requests(&self, signals: &mut StopSignals) {
        self.shared.change_rules(|rules| rules.shutting_down = true);
        if !self.clients.is_empty() {
            info!(connections = self.clients.len(), "weir is finishing the requests in flight");
        }
        tokio::select! {
            _ = timeout(LAST_REPLIES, self.clients.wait()) => {}
            _ = signals.next() => {}
        }
        let connections = self.shared.registry.connections.len();
        if connections > 0 {
            warn!(connections, "weir is closing connections whose requests are not finished");
        }
    }
}
