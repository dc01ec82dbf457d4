//! What SASL means for framing and forwarding, whether the client or weir logs in.

use std::time::{Duration, Instant};

use super::{Session, Step};
use crate::metrics::{Pause, Side};

/// The mechanisms whose end weir can find among bare tokens, and how many the client sends.
pub(super) const BARE_TOKENS: [(&str, u8); 4] =
    [("PLAIN", 1), ("SCRAM-SHA-256", 2), ("SCRAM-SHA-512", 2), ("OAUTHBEARER", 1)];

/// The broker refuses logins that come closer together.
const LEAST_TIME_BETWEEN_LOGINS: Duration = Duration::from_secs(1);
/// A request that queues behind another might wait this long before the broker reads it.
const LONGEST_QUEUEING: Duration = Duration::from_secs(60);
/// Keeps a broker's claim from overflowing the clock.
const LONGEST_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug, Default)]
pub(super) enum Login {
    /// The client's own affair, in ordinary frames.
    #[default]
    Framed,
    /// After SaslHandshake v0, only its reply says whether tokens or requests come next.
    Handshaking {
        tokens: u8,
    },
    BareTokens {
        left: u8,
    },
    ByWeir(Option<Box<Expiry>>),
}

#[derive(Debug)]
pub(super) struct Expiry {
    renew_at: Instant,
    expires_at: Instant,
    is_due: bool,
}

impl Session {
    /// Notes that weir has just logged this connection in, for `lifetime` if that is limited.
    pub fn logged_in(&mut self, lifetime: Option<Duration>, since: Instant) {
        let expiry = lifetime.map(|time| time.min(LONGEST_LIFETIME)).map(|lifetime| Expiry {
            renew_at: since + (lifetime * 4 / 5).max(LEAST_TIME_BETWEEN_LOGINS),
            expires_at: since + lifetime,
            is_due: false,
        });
        self.login = Login::ByWeir(expiry.map(Box::new));
        // The broker has answered, so it is reading again.
        self.throttled_until = None;
    }

    /// Whether a request waits for weir to log in again, and the broker's socket is free for it.
    pub fn wants_login(&self) -> bool {
        matches!(&self.login, Login::ByWeir(Some(expiry)) if expiry.is_due)
            && self.is_idle()
            && !self.gate(Side::Client).has(Pause::BrokerNotReading)
    }

    /// The broker checks the login when it reads a request, which may be long after it was sent.
    pub(super) fn await_login(&mut self, now: Instant) -> Option<Step> {
        let must_wait = match &mut self.login {
            Login::Handshaking { .. } => true,
            Login::ByWeir(Some(expiry)) => {
                let read_at = self.throttled_until.map_or(now, |until| until.max(now));
                expiry.is_due = read_at >= expiry.renew_at;
                let may_queue =
                    read_at + LONGEST_QUEUEING < expiry.expires_at && !self.in_flight.has_parked();
                expiry.is_due || !(may_queue || self.in_flight.is_empty())
            }
            _ => false,
        };
        must_wait.then_some(Step::Wait(Pause::Login))
    }
}
