//! Cells and details that several tables have.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Look, total};
use crate::admin::status::ErrorCount;
use crate::cli::text::{Span, Tone};
use crate::cli::top::activity::{ConnectionActivity, History};
use crate::cli::top::figures::{
    byte_rate, count, gauge, percent, short_byte_rate, sparkline, time,
};

/// The title of the column of sparklines.
pub(super) const PRINCIPAL: &str = "PRINCIPAL";
pub(super) const TREND: &str = "TREND";
pub(super) const TREND_PERIODS: usize = 10;
const GAUGE: usize = 6;
const LONGEST_NAME: usize = 32;
/// A detail names this many of a list, and counts the rest.
const MOST_NAMED: usize = 8;

pub(super) fn name(tone: Tone, text: &str, look: Look) -> Span {
    tone.of(text).cut_to(if look == Look::Plain { usize::MAX } else { LONGEST_NAME })
}

pub(super) fn or_dash(value: Option<impl ToString>) -> Span {
    value.map_or_else(|| Tone::Faint.of("-"), |value| Tone::Plain.of(value.to_string()))
}

/// In a terminal it has a fixed width, so that the columns stay still as the rates change.
pub(super) fn flow(bytes: f64, look: Look) -> Span {
    let (text, width) = match look {
        Look::Plain => (byte_rate(bytes), 0),
        Look::Narrow => (short_byte_rate(bytes), 6),
        Look::Wide => (byte_rate(bytes), 11),
    };
    let (tone, text) = if bytes > 0.0 { (Tone::Plain, &*text) } else { (Tone::Faint, "-") };
    tone.of(format!("{text:>width$}"))
}

pub(super) fn per_second(rate: f64) -> Span {
    or_dash((rate > 0.0).then(|| if rate < 1.0 { format!("{rate:.1}") } else { count(rate) }))
}

pub(super) fn error_rate(rate: f64) -> Span {
    if rate > 0.0 { Tone::Bad.of(per_second(rate).text()) } else { per_second(rate) }
}

pub(super) fn lag(records: Option<u64>) -> Span {
    or_dash(records.map(|records| count(records as f64)))
}

pub(super) fn trend(history: &History) -> Span {
    Tone::Accent.of(sparkline(history, TREND_PERIODS))
}

pub(super) fn wait(seconds: Option<f64>) -> Span {
    match seconds {
        Some(seconds @ 0.5..) => Tone::Bad.of(time(seconds)),
        seconds => or_dash(seconds.map(time)),
    }
}

pub(super) fn level(level: u64, limit: u64, text: String, look: Look) -> Span {
    let tone = match level {
        0 => Tone::Faint,
        level if level >= limit => Tone::Bad,
        level if level > limit / 2 => Tone::Warning,
        _ => Tone::Good,
    };
    tone.of(match look {
        Look::Wide => format!("{} {text}", gauge(level, limit, GAUGE)),
        Look::Plain | Look::Narrow => text,
    })
}

pub(super) fn paused(connection: Option<&ConnectionActivity>, look: Look) -> Span {
    let Some(connection) = connection.filter(|connection| !connection.reasons().is_empty()) else {
        return Tone::Faint.of("-");
    };
    let reasons = connection.reasons().join(",");
    Tone::Warning.of(match look {
        Look::Narrow => reasons,
        Look::Plain | Look::Wide => format!("{:>4} {reasons}", percent(connection.paused)),
    })
}

pub(super) fn error_total(errors: &[ErrorCount]) -> u64 {
    total(errors.iter().map(|error| error.count))
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MOST_NAMED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// Names with their counts, the commonest first.
pub(super) fn tally(counts: &BTreeMap<String, u64>) -> String {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, &times)| Reverse(times));
    list(counts.into_iter().map(|(name, &times)| format!("{name} ×{}", count(times as f64))))
}

pub(super) fn error_tally<'a>(errors: impl IntoIterator<Item = &'a ErrorCount>) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    for ErrorCount { api, error, count, .. } in errors {
        let times = counts.entry(format!("{error} from {api}")).or_default();
        *times = times.saturating_add(*count);
    }
    tally(&counts)
}
