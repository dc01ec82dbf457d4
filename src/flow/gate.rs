//! The one switch for reading a socket.

use std::time::Instant;

use super::{Pause, Pauses};

/// The set of reasons for not reading a socket. It is read when the set is empty.
#[derive(Debug, Default)]
pub(crate) struct Gate {
    reasons: u16,
}

impl Gate {
    pub fn is_open(&self) -> bool {
        self.reasons == 0
    }

    pub fn has(&self, reason: Pause) -> bool {
        self.reasons & bit(reason) != 0
    }

    pub fn is_open_but_for(&self, reasons: &[Pause]) -> bool {
        reasons.iter().fold(self.reasons, |rest, &reason| rest & !bit(reason)) == 0
    }

    pub fn bits(&self) -> u16 {
        self.reasons
    }

    /// Raises or lifts one reason, and no other.
    #[inline(always)]
    pub fn set(&mut self, reason: Pause, raised: bool, now: Instant, pauses: &Pauses) {
        if self.has(reason) != raised {
            self.flip(reason, now, pauses);
        }
    }

    #[cold]
    fn flip(&mut self, reason: Pause, now: Instant, pauses: &Pauses) {
        self.reasons ^= bit(reason);
        let pauses = pauses.of(reason);
        if self.has(reason) { pauses.begin(now) } else { pauses.end(now) }
    }
}

fn bit(reason: Pause) -> u16 {
    1 << reason as u16
}
