//! The lines above the verdicts, which are about weir as a whole.

use super::activity::{Activity, History};
use super::figures::{byte_rate, percent, size, sparkline, time};
use crate::cli::text::{Line, Tone};

/// Leaves out the facts that do not fit in `width`.
pub(super) fn title(activity: &Activity, width: usize) -> Line {
    let status = &activity.status;
    let tone = if status.state == "ready" { Tone::Good } else { Tone::Bad };
    let mut line = Line(vec![Tone::Heading.of(format!("weir {}  ", status.version))]);
    line.0.push(tone.of(status.state.replace('_', " ")));
    line.0.extend(status.read_only.then(|| Tone::Warning.of("  read-only")));
    let memory = status.buffer_memory;
    let facts = [
        ("up", Some(time(status.uptime_seconds))),
        ("connections", Some(activity.connections.len().to_string())),
        ("cpu", activity.cpu.map(percent)),
        ("buffers", Some(format!("{} of {}", size(memory.used_bytes), size(memory.limit_bytes)))),
        ("cluster", status.cluster_id.clone()),
    ];
    for (name, value) in facts {
        let Some(value) = value else { continue };
        let fact = Line(vec![Tone::Faint.of(format!("  {name} ")), Tone::Plain.of(value)]);
        if line.width() + fact.width() > width {
            break;
        }
        line.0.extend(fact.0);
    }
    line
}

/// Has sparklines if `width` leaves room for them.
pub(super) fn totals(activity: &Activity, width: usize) -> Line {
    let width = (width.saturating_sub(50) / 2).min(24);
    let total = |name, history: &History| {
        let rate = byte_rate(history.back().copied().unwrap_or_default());
        let picture = sparkline(history, width);
        [Tone::Faint.of(name), Tone::Plain.of(format!("{rate:>12} ")), Tone::Accent.of(picture)]
    };
    let both =
        [total("to brokers", &activity.to_brokers), total("  to clients", &activity.to_clients)];
    Line(both.concat())
}

/// What stands in place of the verdicts when there are none.
pub(super) fn all_clear(activity: &Activity) -> Line {
    Line(vec![if activity.is_measured() {
        Tone::Good.of("Nothing is held up")
    } else {
        Tone::Faint.of("Measuring")
    }])
}
