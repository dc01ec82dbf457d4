//! A server inside a command that decides when it stops.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::{self, Sender};
use tokio::time::sleep;

use super::drain::{BETWEEN_CONNECTIONS, StopSignals, Urgency};
use super::{Reloader, Reserved, Server};
use crate::admin::Admin;
use crate::admin::status::Status;
use crate::registry::Stake;

pub(crate) struct Control {
    admin: Arc<Admin>,
    admin_address: Option<SocketAddr>,
    stops: Sender<Urgency>,
    shutdown_delay: Duration,
}

impl Server {
    /// Binds the ports. The future serves them until it is told to stop, and heeds no signal.
    pub fn embed(
        self,
        reloader: Reloader,
        reserved: Reserved,
    ) -> Result<(Control, impl Future<Output = ()>)> {
        let (admin, admin_address) = (self.admin(), self.admin_listen);
        let shutdown_delay = self.drain.shutdown_delay;
        let listeners = self.open_ports(reserved, &admin)?;
        let (stops, asked) = mpsc::channel(4);
        let serving = self.serve_until_stopped(listeners, reloader, StopSignals::Asked(asked));
        Ok((Control { admin, admin_address, stops, shutdown_delay }, serving))
    }
}

impl Control {
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin_address
    }

    /// `None` until the first try to reach the brokers has ended.
    pub fn readiness(&self) -> Option<Result<(), String>> {
        self.admin.readiness.verdict()
    }

    /// Like a signal, each call after the first cuts one stage of the drain short.
    pub fn stop(&self, urgency: Urgency) {
        // A full queue already holds more calls than there are stages.
        let _ = self.stops.try_send(urgency);
    }

    /// Returns once every client has left and the brokers have all that they sent. A drain would
    /// go on to wait for the replies to their long polls, which nobody is there to read.
    pub async fn until_nothing_is_at_stake(&self) {
        sleep(self.shutdown_delay).await;
        loop {
            sleep(BETWEEN_CONNECTIONS).await;
            if self.admin.shared.registry.connections.iter().all(|it| it.stake() == Stake::Nothing)
            {
                return;
            }
        }
    }

    /// Tells the filters that no more traffic will come, so that they report on what there was.
    pub fn last_status(&self) -> Status {
        self.admin.shared.change_rules(|rules| rules.shutting_down = true);
        self.admin.status()
    }
}
