//! Counts and logs closed connections.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::{debug, info, warn};

use super::Server;
use crate::metrics::{CloseReason, ConnectionMetrics, lock};
use crate::session::Close;

/// A client that reconnects in a loop must not fill the log.
const MOST_LINES: u32 = 50;
const WINDOW: Duration = Duration::from_secs(10);

/// Limits the lines for each reason on its own.
#[derive(Debug, Default)]
pub(super) struct Reporter([Mutex<Window>; CloseReason::ALL.len()]);

#[derive(Debug, Default)]
struct Window {
    start: Option<Instant>,
    lines: u32,
    left_out: u64,
}

impl Window {
    /// If a line may be written, returns how many were left out before it.
    fn admit(&mut self, now: Instant) -> Option<u64> {
        if self.start.is_none_or(|start| now >= start + WINDOW) {
            (self.start, self.lines) = (Some(now), 0);
        }
        if self.lines == MOST_LINES {
            self.left_out += 1;
            return None;
        }
        self.lines += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}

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
        let had_requests = seen.is_some_and(|seen| seen.in_flight_requests.get() > 0);
        let is_routine = match close.reason {
            CloseReason::ClientClosed | CloseReason::Shutdown | CloseReason::Rerouted => true,
            CloseReason::BrokerClosed => !had_requests,
            _ => false,
        };
        if is_routine {
            return debug!(reason, %peer, client_id, "{close}");
        }
        let admitted = lock(&self.reporter.0[close.reason as usize]).admit(Instant::now());
        let Some(left_out) = admitted else { return };
        let left_out = Some(left_out).filter(|&count| count > 0);
        if close.reason == CloseReason::BrokerClosed {
            info!(reason, %peer, client_id, left_out, "{close}");
        } else {
            warn!(reason, %peer, client_id, left_out, "{close}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_line_says_how_many_were_left_out() {
        let (mut window, start) = (Window::default(), Instant::now());
        let written = (0..MOST_LINES + 7).filter_map(|_| window.admit(start)).count();
        assert_eq!(written, MOST_LINES as usize);
        assert_eq!(window.admit(start + WINDOW), Some(7));
        assert_eq!(window.admit(start + WINDOW), Some(0));
    }
}
