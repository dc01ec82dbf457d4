//! Sleeps through the middle of a large frame.
//!
//! A proxy that knows no frames must wake for every packet, since each may be the last. weir knows
//! how much is still to come, and moves it in fewer and larger steps. A frame's end is never late.

use std::time::Duration;

use super::Socket;

/// Less than this comes in one packet anyway.
const LEAST_BYTES: usize = 64 * 1024;
/// The sink idles while these bytes gather.
const MOST_BYTES: usize = 512 * 1024;

/// How many bytes a lane's source waits for before it wakes the lane.
#[derive(Debug)]
pub(super) struct Doze(u32);

impl Doze {
    pub const AWAKE: Self = Self(1);
    /// What has arrived goes on after this long, so that a slow peer is not taken for a stalled one.
    pub const LONGEST: Duration = Duration::from_millis(10);

    pub fn is_on(&self) -> bool {
        self.0 > 1
    }

    /// `promised` bytes must be sure to come whatever weir does.
    pub fn until(&mut self, promised: usize, source: &mut impl Socket) {
        let bytes = if promised < LEAST_BYTES { 1 } else { promised.min(MOST_BYTES) as u32 };
        if bytes != self.0 && source.wake_at(bytes).is_ok() {
            self.0 = bytes;
        }
    }
}
