//! The words in which these tests talk to a [`Link`].

use std::sync::Arc;

use super::frames;
use crate::flow::Pause;
use crate::harness::Flags;
pub use crate::harness::Link;
use crate::session::Shared;
use crate::session::Side;

pub fn shared(flags: &str, advertised_host: &str) -> Arc<Shared> {
    Flags::new(flags).shared(advertised_host)
}

impl Link {
    pub fn new(flags: &str) -> Self {
        Self::to(&shared(flags, "weir"))
    }

    pub fn client_sends(&mut self, bytes: impl AsRef<[u8]>) {
        self.arrive(Side::Client, bytes.as_ref());
    }

    pub fn broker_sends(&mut self, bytes: impl AsRef<[u8]>) {
        self.arrive(Side::Broker, bytes.as_ref());
    }

    /// Answers requests that were numbered from 0 and were all Produce.
    pub fn broker_answers(&mut self, count: usize) {
        let answered = frames::split(self.bytes_from(Side::Broker)).len();
        for id in answered..answered + count {
            self.broker_sends(frames::produced(id as i32, 0));
        }
    }

    pub fn broker_received(&self) -> usize {
        frames::split(self.bytes_from(Side::Client)).len()
    }

    pub fn paused_by(&self) -> Vec<Pause> {
        Pause::ALL.into_iter().filter(|&why| self.session.gate(Side::Client).has(why)).collect()
    }
}
