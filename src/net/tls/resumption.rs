//! Lets a new connection to a broker resume an earlier one's TLS session, for a short time.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustls::client::Resumption;

use crate::lock::lock;

/// A resumed session checks no certificate, and hands out a ticket for the next. Forgetting them
/// all this often bounds how long an expired certificate goes unnoticed, on either side.
const KEPT_FOR: Duration = Duration::from_secs(60);
/// rustls keeps up to eight for each broker.
const MOST_TICKETS: usize = 1024;

/// rustls resumes a session only under the CAs and client certificate that it began with.
#[derive(Default)]
pub(super) struct Sessions(Mutex<Option<(Instant, Resumption)>>);

impl Sessions {
    pub fn current(&self, now: Instant) -> Resumption {
        let mut kept = lock(&self.0);
        kept.take_if(|(since, _)| now >= *since + KEPT_FOR);
        kept.get_or_insert_with(|| (now, Resumption::in_memory_sessions(MOST_TICKETS))).1.clone()
    }
}
