//! What a fault does to one request and its reply.

use std::ops::Range;
use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Spans of the request, and what the broker gets in their place.
    pub edits: Vec<(Range<usize>, Vec<u8>)>,
    pub reply: OnReply,
}

#[derive(Debug, Default)]
pub(super) enum OnReply {
    #[default]
    Nothing,
    Lose,
    Delay {
        by: Duration,
        /// Set once the reply has arrived.
        until: Option<Instant>,
    },
    Throttle(Duration),
    /// The client gets this frame in its place.
    Replace(Vec<u8>),
    Merge(super::failing::FailedTopics),
}

impl From<OnReply> for Plan {
    fn from(reply: OnReply) -> Self {
        Self { edits: Vec::new(), reply }
    }
}
