//! Waiting for something that another process or thread will do.

use std::time::{Duration, Instant};

/// How long anything that should happen may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `look` finds something, or panics naming `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut nap = Duration::from_millis(1);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}");
        std::thread::sleep(nap);
        nap = (nap * 2).min(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Polls until `count` reaches `goal`. Patience runs out only while the count stands still.
#[track_caller]
pub fn wait_for_count(what: &str, goal: usize, mut count: impl FnMut() -> usize) {
    let mut reached = count();
    while reached < goal {
        let what = format!("more than {reached} of {goal} {what}");
        reached = wait_for(&what, || Some(count()).filter(|&now| now > reached));
    }
}
