//! What SASL means for framing and forwarding, whether the client or weir logs in.

use std::time::{Duration, Instant};

use super::in_flight::InFlight;
use crate::wire::{REPLY_HEAD_BYTES, ReadError, Reader};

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
pub(super) enum SaslPhase {
    /// If the client logs in, it does so in ordinary frames.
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

impl SaslPhase {
    pub fn by_weir(lifetime: Option<Duration>, since: Instant) -> Self {
        let expiry = lifetime.map(|time| time.min(LONGEST_LIFETIME)).map(|lifetime| Expiry {
            renew_at: since + (lifetime * 4 / 5).max(LEAST_TIME_BETWEEN_LOGINS),
            expires_at: since + lifetime,
            is_due: false,
        });
        Self::ByWeir(expiry.map(Box::new))
    }

    /// Whether a request waits for weir to log in again.
    pub fn is_renewal_due(&self) -> bool {
        matches!(self, Self::ByWeir(Some(expiry)) if expiry.is_due)
    }

    /// Whether the next request must wait. The broker checks the login when it reads a request,
    /// which is at `read_at` or later.
    pub fn holds_back(&mut self, read_at: Instant, in_flight: &InFlight) -> bool {
        match self {
            Self::Handshaking { .. } => true,
            Self::ByWeir(Some(expiry)) => {
                expiry.is_due = read_at >= expiry.renew_at;
                let may_queue =
                    read_at + LONGEST_QUEUEING < expiry.expires_at && !in_flight.has_parked();
                expiry.is_due || !(may_queue || in_flight.is_empty())
            }
            _ => false,
        }
    }

    /// Returns whether the client's next frame is a token with no header, and counts it.
    pub fn take_bare_token(&mut self) -> bool {
        let Self::BareTokens { left } = *self else { return false };
        *self = if left > 1 { Self::BareTokens { left: left - 1 } } else { Self::Framed };
        true
    }

    /// Reads the start of the reply to a SaslHandshake v0.
    pub fn finish_handshake(&mut self, arrived: &[u8], size: usize) -> Result<(), ReadError> {
        if let Self::Handshaking { tokens } = *self {
            let mut reader = Reader::partial(arrived, size, false);
            reader.skip(REPLY_HEAD_BYTES)?;
            let is_accepted = reader.i16()? == 0;
            *self = if is_accepted { Self::BareTokens { left: tokens } } else { Self::Framed };
        }
        Ok(())
    }
}
