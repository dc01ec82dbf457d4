//! Keeps a client that repeats itself from filling the log.

use std::num::NonZeroU64;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock::lock;

const WINDOW: Duration = Duration::from_secs(10);

/// Lets `MOST_LINES` through in ten seconds.
#[derive(Debug, Default)]
pub(crate) struct LogLimit<const MOST_LINES: u32>(Mutex<Window>);

#[derive(Debug, Default)]
struct Window {
    start: Option<Instant>,
    lines: u32,
    left_out: u64,
}

impl<const MOST_LINES: u32> LogLimit<MOST_LINES> {
    /// If a line may be written, returns how many were left out before it, if any were.
    pub fn admit(&self, now: Instant) -> Option<Option<NonZeroU64>> {
        let window = &mut *lock(&self.0);
        if window.start.is_none_or(|start| now >= start + WINDOW) {
            (window.start, window.lines) = (Some(now), 0);
        }
        if window.lines == MOST_LINES {
            window.left_out += 1;
            return None;
        }
        window.lines += 1;
        Some(NonZeroU64::new(std::mem::take(&mut window.left_out)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_line_says_how_many_were_left_out() {
        let (limit, start) = (LogLimit::<50>::default(), Instant::now());
        assert_eq!((0..57).filter_map(|_| limit.admit(start)).count(), 50);
        assert_eq!(limit.admit(start + WINDOW), Some(NonZeroU64::new(7)));
        assert_eq!(limit.admit(start + WINDOW), Some(None));
    }
}
