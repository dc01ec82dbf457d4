//! Sizes and durations as settings spell them.

use std::time::Duration;

use bytesize::ByteSize;

/// Keeps every sum of an instant and a setting far from overflow.
const LONGEST_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(crate) fn size(text: &str) -> Result<usize, String> {
    let bytes = text.trim().parse::<ByteSize>().ok().and_then(|size| size.0.try_into().ok());
    bytes.ok_or_else(|| "write a size such as 512KiB or 8MiB, or a number of bytes".to_owned())
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= LONGEST_DURATION => Ok(duration),
        Ok(_) => Err("use a year or less".to_owned()),
        Err(_) => Err("write a duration with its unit, such as 500ms or 30s".to_owned()),
    }
}

pub(crate) fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("use more than zero".to_owned())
}

pub(crate) fn show_size(bytes: usize) -> impl std::fmt::Display {
    ByteSize(bytes as u64).display().iec()
}
