//! The window for background traffic, which yields to any queue, whoever causes it (as LEDBAT does).

use std::time::Duration;

use super::round::Round;

/// The longest queue that background traffic adds to.
const BACKGROUND_DELAY: Duration = Duration::from_millis(10);

/// At a window of zero, a request goes only when it is overdue.
pub(super) fn resize(window: usize, round: &Round) -> usize {
    let window = window as f64;
    let resized = match BACKGROUND_DELAY.checked_sub(round.delay) {
        None => {
            let fitting = window.min(round.window_for(round.bytes_in(BACKGROUND_DELAY)));
            // Any window at all admits a whole request.
            if fitting > round.request_size() / 2.0 { fitting } else { 0.0 }
        }
        Some(_) if !round.had_waiters => window.max(1.0),
        Some(_) if round.delay < BACKGROUND_DELAY / 4 => 2.0 * window.max(round.leased) + 1.0,
        Some(spare) => window + round.bytes_in(spare) + 1.0,
    };
    resized as usize
}
