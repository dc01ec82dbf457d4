//! Keeps a fetch for empty partitions from holding up the next fetch for a busy one.

use std::time::Duration;

use super::FetchSettings;

/// The wait grows back to this part of the time for which the partition has stayed away. A client
/// that comes back is then late by that part at most, and one that does not soon has its own wait.
const PART_OF_ABSENCE: u32 = 8;

/// How long no wait is shortened once one has proved too short. Kafka 3.6 and 3.7 cancel a read
/// from tiered storage when the wait ends, so that a partition read in a hurry never gets records.
pub(super) const RESPITE: Duration = Duration::from_secs(300);

/// The max wait for a fetch that has left a partition with backlog out for `absence`.
pub(super) fn shorten(millis: i32, absence: Duration, settings: &FetchSettings) -> i32 {
    let cut = i64::from(millis) * i64::from(100 - settings.fetch_wait_cut) / 100;
    let least = settings.fetch_wait_floor.max(absence / PART_OF_ABSENCE).as_millis();
    millis.min(i32::try_from(least).unwrap_or(i32::MAX).max(cut as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(flags: &str, millis: i32, absent_millis: u64) -> i32 {
        let settings = FetchSettings::from_flags(flags).unwrap();
        shorten(millis, Duration::from_millis(absent_millis), &settings)
    }

    #[test]
    fn the_cut_is_a_share_with_a_floor() {
        assert_eq!(wait("", 500, 0), 5);
        assert_eq!(wait("--fetch-wait-cut 80%", 500, 0), 100);
        assert_eq!(wait("--fetch-wait-cut 80 --fetch-wait-floor 150ms", 500, 0), 150);
    }

    #[test]
    fn the_cut_decays() {
        assert_eq!([40, 800, 4000, 9000].map(|away| wait("", 500, away)), [5, 100, 500, 500]);
    }

    #[test]
    fn no_wait_grows() {
        for millis in [i32::MIN, -1, 0, 3] {
            assert_eq!(wait("--fetch-wait-floor 300days", millis, 100), millis);
        }
    }
}
