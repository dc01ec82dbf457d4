//! Counts and logs closed connections.

use std::net::SocketAddr;
use std::time::Instant;

use tracing::{debug, info, warn};

use super::Server;
use crate::log_limit::LogLimit;
use crate::metrics::CloseReason;
use crate::registry::ConnectionMetrics;
use crate::session::Close;

/// Limits the lines for each reason on its own.
#[derive(Debug, Default)]
pub(super) struct Reporter([LogLimit<50>; CloseReason::ALL.len()]);

impl Server {
    pub(super) fn report_close(
        &self,
        close: &Close,
        peer: SocketAddr,
        seen: Option<&ConnectionMetrics>,
    ) {
        self.shared.metrics.closed(close.reason).add(1);
        let reason = close.reason.label();
        let client_id = seen.and_then(|seen| seen.client_id.get()).map(|id| &**id);
        let principal = seen.and_then(ConnectionMetrics::printable_principal);
        let had_requests = seen.is_some_and(|seen| seen.in_flight_requests.get() > 0);
        let is_routine = match close.reason {
            CloseReason::ClientClosed | CloseReason::Shutdown | CloseReason::Rerouted => true,
            CloseReason::BrokerClosed => !had_requests,
            _ => false,
        };
        if is_routine {
            return debug!(reason, %peer, client_id, principal, "{close}");
        }
        let admitted = self.reporter.0[close.reason as usize].admit(Instant::now());
        let Some(left_out) = admitted else { return };
        if close.reason == CloseReason::BrokerClosed {
            info!(reason, %peer, client_id, principal, left_out, "{close}");
        } else {
            warn!(reason, %peer, client_id, principal, left_out, "{close}");
        }
    }
}
