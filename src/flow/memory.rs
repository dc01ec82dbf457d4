//! The memory limit, split into shares so that no use of it can starve another.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Budget;

/// Once several peers are slow, smaller reads leave room for more of them.
const MODEST_READ: usize = 256 * 1024;

/// How much room is left for bytes that a peer might not take at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Headroom {
    /// Read in bulk, up to this many bytes, and keep what cannot be passed on.
    Ample(usize),
    /// Read in small pieces, so that little is kept.
    Tight,
    /// The same, a few bytes at a time. Streaming never waits for memory: the replies that
    /// would free it need some themselves.
    None,
}

#[derive(Debug)]
pub(crate) struct Memory {
    /// Half: bytes that were read and wait for a gate or a slow peer, and the pipes they wait in.
    streaming: Arc<AtomicUsize>,
    /// An eighth each: pieces of frames that must be whole before weir can go on. Requests
    /// and replies do not share, since held requests may be waiting for replies.
    pub held_requests: Arc<Budget>,
    pub held_replies: Arc<Budget>,
    /// A quarter: optional features, and frames that could also stream. Nothing waits for it.
    pub optional: Arc<Budget>,
    /// Up to half of that quarter, and charged to both: what features remember of past traffic.
    pub history: Arc<Budget>,
    limit: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self {
            streaming: Arc::default(),
            held_requests: Budget::new(limit / 8),
            held_replies: Budget::new(limit / 8),
            optional: Budget::new(limit / 4),
            history: Budget::new(limit / 8),
            limit,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// What connections hold, which leaves out the history.
    pub fn used(&self) -> usize {
        let budgets = [&self.held_requests, &self.held_replies, &self.optional];
        let held: usize = budgets.iter().map(|budget| budget.used()).sum();
        self.streaming.load(Relaxed) + held.saturating_sub(self.history.used())
    }

    pub fn headroom(&self) -> Headroom {
        match self.streaming.load(Relaxed) {
            used if used < self.limit / 16 => Headroom::Ample(self.limit / 16),
            used if used < self.limit / 4 => Headroom::Ample(MODEST_READ.min(self.limit / 16)),
            used if used < self.limit / 8 * 3 => Headroom::Tight,
            _ => Headroom::None,
        }
    }

    /// Whether a frame may be held whole when it need not be. A held frame leaves its share as
    /// output, and a peer that does not read keeps all of that in the streaming half.
    pub fn may_hold_frames(&self) -> bool {
        matches!(self.headroom(), Headroom::Ample(_))
    }

    pub fn backlog(&self) -> Backlog {
        Backlog { streaming: self.streaming.clone(), bytes: 0 }
    }
}

/// One lane's charge on the streaming half, returned when it is dropped. It is made after the
/// fact, since nearly every read is passed on whole and costs nothing.
#[derive(Debug)]
pub(crate) struct Backlog {
    streaming: Arc<AtomicUsize>,
    bytes: usize,
}

impl Backlog {
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.streaming.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.set(0);
    }
}
