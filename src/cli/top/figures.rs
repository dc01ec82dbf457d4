//! Numbers as short text, and as pictures made of text.

use bytesize::ByteSize;

use super::activity::History;

pub(super) fn size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

pub(super) fn byte_rate(bytes: f64) -> String {
    size(bytes as u64) + "/s"
}

/// At most six columns wide, in powers of 1024.
pub(super) fn short_byte_rate(mut bytes: f64) -> String {
    let mut units = ["B", "K", "M", "G", "T"].as_slice();
    while let [_, larger @ ..] = units
        && bytes >= 999.5
        && !larger.is_empty()
    {
        (bytes, units) = (bytes / 1024.0, larger);
    }
    let decimals = usize::from(bytes < 9.95 && units[0] != "B");
    format!("{bytes:.decimals$}{}/s", units[0])
}

pub(super) fn count(count: f64) -> String {
    match count {
        ..10_000.0 => format!("{count:.0}"),
        ..1e6 => format!("{:.0}k", count / 1e3),
        ..1e9 => format!("{:.1}M", count / 1e6),
        _ => format!("{:.1}G", count / 1e9),
    }
}

pub(super) fn time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..100.0 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

pub(super) fn percent(part: f64) -> String {
    format!("{:.0}%", part * 100.0)
}

/// The last `width` periods, each against the highest of them.
pub(super) fn sparkline(history: &History, width: usize) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let shown = history.iter().skip(history.len().saturating_sub(width));
    let highest = shown.clone().copied().fold(1.0, f64::max);
    let bars: String = shown.map(|value| BARS[(value / highest * 8.0).ceil() as usize]).collect();
    format!("{bars:>width$}")
}

/// Full only at the limit, and empty only at zero.
pub(super) fn gauge(level: u64, limit: u64, width: usize) -> String {
    let part = level as f64 / limit.max(1) as f64;
    let full = ((part * width as f64) as usize).clamp(usize::from(level > 0), width);
    "█".repeat(full) + &"░".repeat(width - full)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_rate_has_at_most_three_digits() {
        let rates = [7.0, 999.4, 999.5, 10_200.0, 615_424.0, 3e9].map(short_byte_rate);
        assert_eq!(rates, ["7B/s", "999B/s", "1.0K/s", "10K/s", "601K/s", "2.8G/s"]);
    }

    #[test]
    fn pictures_keep_their_width() {
        assert_eq!(sparkline(&[9.0, 0.0, 1.0, 50.0, 100.0].into(), 4), " ▁▄█");
        assert_eq!(sparkline(&[5.0].into(), 3), "  █");
        assert_eq!([0, 1, 63, 64, 999].map(|n| gauge(n, 64, 2)), ["░░", "█░", "█░", "██", "██"]);
    }
}
