//! A connection's one timer.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::time::{Sleep, sleep_until};

/// Deadlines move on every frame, and mostly later. Letting the alarm ring early, for the
/// caller to look again, keeps the runtime's timer wheel out of the data path.
#[derive(Debug, Default)]
pub(super) struct Alarm {
    sleep: Option<Pin<Box<Sleep>>>,
}

impl Alarm {
    pub fn has_rung(&self) -> bool {
        self.sleep.as_ref().is_some_and(|sleep| sleep.is_elapsed())
    }

    /// Has the task woken no later than `deadline`. Ready if that has already passed.
    pub fn poll_by(&mut self, deadline: Option<Instant>, cx: &mut Context<'_>) -> Poll<()> {
        if self.has_rung() {
            self.sleep = None;
        }
        let Some(deadline) = deadline.map(Into::into) else { return Poll::Pending };
        if self.sleep.as_ref().is_some_and(|sleep| sleep.deadline() <= deadline) {
            return Poll::Pending;
        }
        self.sleep.insert(Box::pin(sleep_until(deadline))).as_mut().poll(cx)
    }
}
