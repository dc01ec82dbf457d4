//! The kinds of client, and the record that each keeps of its requests.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{raw, real};

pub const POLITE_BYTES: usize = 200;
/// Floods use the topic's other partitions.
pub const POLITE_PARTITION: i32 = 0;

#[derive(Clone, Copy)]
pub enum Load {
    Flood(Flood),
    /// Sends one small record, waits for the reply, and pauses.
    Polite {
        pause_ms: u64,
    },
    /// Reads a backlog as fast as it can.
    CatchUp,
    RealFlood,
    RealPolite,
}

#[derive(Clone, Copy)]
pub struct Flood {
    pub connections: usize,
    pub request_bytes: usize,
    pub acks: i16,
}

/// Where a client sends, and until when. It then waits for what it has in flight.
#[derive(Clone)]
pub struct Job {
    pub bootstrap: SocketAddr,
    pub client_id: String,
    pub topic: String,
    pub until: Instant,
}

/// A request that was answered, or a real client's record that was delivered.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub sent: Instant,
    pub answered: Instant,
    pub bytes: usize,
}

impl Exchange {
    pub fn ending_now(sent: Instant, bytes: usize) -> Self {
        Self { sent, answered: Instant::now(), bytes }
    }

    pub fn latency(&self) -> Duration {
        self.answered - self.sent
    }
}

impl Load {
    pub fn is_polite(self) -> bool {
        matches!(self, Self::Polite { .. } | Self::RealPolite)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::RealFlood | Self::RealPolite)
    }

    pub fn run(self, job: &Job) -> Result<Vec<Exchange>> {
        match self {
            Self::Flood(flood) => raw::flood(job, flood),
            Self::Polite { pause_ms } => raw::polite(job, Duration::from_millis(pause_ms)),
            Self::CatchUp => raw::catch_up(job),
            Self::RealFlood => real::flood(job),
            Self::RealPolite => real::polite(job),
        }
    }
}
