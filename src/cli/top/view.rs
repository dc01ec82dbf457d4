//! What `weir top` shows.

use super::activity::{Activity, BrokerActivity, ConnectionActivity, History, Order};
use super::figures::{byte_rate, count, gauge, percent, size, sparkline, time};
use super::findings::{Culprit, findings, longest_wait};
use crate::admin::status::{Share, Watermarks};
use crate::cli::text::{Column, Line, Span, Tone, figure, table, word};

const GAUGE: usize = 6;
const LONGEST_NAME: usize = 32;

/// The room that there is to draw in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub width: usize,
    pub height: usize,
    /// Connections that have been scrolled past.
    pub skipped: usize,
    /// Sparklines and gauges, which a pipe has no use for.
    pub has_pictures: bool,
}

pub(super) fn plain(activity: &Activity, order: Order) -> String {
    let frame = Frame { width: usize::MAX, height: usize::MAX, skipped: 0, has_pictures: false };
    let lines = lines(activity, order, frame).into_iter();
    lines.map(|line| line.render(usize::MAX, false) + "\n").collect()
}

pub(super) fn lines(activity: &Activity, order: Order, frame: Frame) -> Vec<Line> {
    let mut lines = vec![title(activity), totals(activity, frame), Line::default()];
    lines.extend(shortened(verdict(activity), frame.height / 4));
    lines.push(Line::default());
    lines.extend(shortened(brokers(activity, frame), frame.height / 3));
    lines.push(Line::default());

    let room = frame.height.saturating_sub(lines.len() + 1);
    let sorted = activity.sorted(order);
    let rows: Vec<_> = sorted.into_iter().skip(frame.skipped).take(room).collect();
    let columns = connection_columns(activity.status.watermarks, frame);
    lines.extend(table(&columns, &rows, frame.width));
    lines
}

fn shortened(mut lines: Vec<Line>, most: usize) -> Vec<Line> {
    if lines.len() > most.max(3) {
        let hidden = lines.drain(most.max(3) - 1..).count();
        lines.push(Line(vec![Tone::Faint.of(format!("and {hidden} more"))]));
    }
    lines
}

fn title(activity: &Activity) -> Line {
    let status = &activity.status;
    let tone = if status.state == "ready" { Tone::Good } else { Tone::Bad };
    let mut line = vec![Tone::Heading.of(format!("weir {}  ", status.version))];
    line.push(tone.of(status.state.replace('_', " ")));
    line.extend(status.read_only.then(|| Tone::Warning.of("  read-only")));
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
        line.extend([Tone::Faint.of(format!("  {name} ")), Tone::Plain.of(value)]);
    }
    Line(line)
}

fn totals(activity: &Activity, frame: Frame) -> Line {
    let width = (frame.width.saturating_sub(50) / 2).min(24);
    let total = |name, history: &History| {
        let rate = byte_rate(history.back().copied().unwrap_or_default());
        let picture = if frame.has_pictures { sparkline(history, width) } else { String::new() };
        [Tone::Faint.of(name), Tone::Plain.of(format!("{rate:>12} ")), Tone::Accent.of(picture)]
    };
    let both =
        [total("to brokers", &activity.to_brokers), total("  to clients", &activity.to_clients)];
    Line(both.concat())
}

fn verdict(activity: &Activity) -> Vec<Line> {
    let line = |(culprit, text)| {
        let (label, tone) = match culprit {
            Culprit::Broker => ("BROKER", Tone::Bad),
            Culprit::Application => ("APPLICATION", Tone::Warning),
            Culprit::Weir => ("WEIR", Tone::Bad),
            Culprit::Limit => ("LIMIT", Tone::Accent),
        };
        Line(vec![tone.of(format!("{label:13}")), Tone::Plain.of(text)])
    };
    match findings(activity) {
        _ if activity.to_brokers.is_empty() => vec![Line(vec![Tone::Faint.of("Measuring")])],
        found if found.is_empty() => vec![Line(vec![Tone::Good.of("Nothing is held up")])],
        found => found.into_iter().map(line).collect(),
    }
}

fn brokers(activity: &Activity, frame: Frame) -> Vec<Line> {
    struct Row<'a> {
        broker: &'a BrokerActivity,
        connections: usize,
        requests: f64,
        oldest: Option<f64>,
    }
    let row = |broker| Row {
        broker,
        connections: activity.connections_to(&broker.now).count(),
        requests: activity.connections_to(&broker.now).fold(0.0, |sum, c| sum + c.requests),
        oldest: longest_wait(broker, activity).map(|request| request.seconds),
    };
    // A seed is of interest only while it is used, or fails.
    let is_shown = |row: &Row<'_>| {
        row.broker.now.id.is_some() || row.connections > 0 || row.broker.now.failure.is_some()
    };
    let rows: Vec<_> = activity.brokers.iter().map(row).filter(is_shown).collect();
    let columns = [
        word("BROKER", 0, |row: &Row<'_>| or_dash(row.broker.now.id)),
        word("ADDRESS", 2, |row: &Row<'_>| name(&row.broker.now.address, frame)),
        figure("PORT", 3, |row: &Row<'_>| or_dash(row.broker.now.port)),
        word("HEALTH", 0, |Row { broker, .. }: &Row<'_>| {
            if broker.now.health == "up" { Tone::Good } else { Tone::Bad }.of(&broker.now.health)
        }),
        figure("CONNECTIONS", 1, |row: &Row<'_>| or_dash(Some(row.connections))),
        figure("REQ/S", 0, |row: &Row<'_>| Tone::Plain.of(count(row.requests))),
        figure("REPLY", 0, |row: &Row<'_>| wait(row.broker.reply_seconds)),
        figure("OLDEST", 0, |row: &Row<'_>| wait(row.oldest)),
        figure("QUEUE", 1, |row: &Row<'_>| wait(row.broker.now.queue_delay_seconds)),
        word("PRODUCE BUDGET", 0, |row: &Row<'_>| {
            let Share { used_bytes, limit_bytes } = row.broker.now.produce_budget;
            let budget = row.broker.now.produce_budget_size_bytes.unwrap_or(limit_bytes);
            level(used_bytes, budget, format!("{} of {}", size(used_bytes), size(budget)), frame)
        }),
    ];
    table(&columns, &rows, frame.width)
}

type Row<'a> = &'a ConnectionActivity;

fn connection_columns<'a>(marks: Watermarks, frame: Frame) -> Vec<Column<'a, Row<'a>>> {
    let mut columns = vec![
        word("CLIENT", 0, move |row: &Row<'_>| name(row.client(), frame)),
        word("SOFTWARE", 6, move |row: &Row<'_>| {
            name(row.now.software.as_deref().unwrap_or("-"), frame)
        }),
        word("PEER", 7, |row: &Row<'_>| Tone::Faint.of(&row.now.peer)),
        figure("BROKER", 0, |row: &Row<'_>| or_dash(row.now.broker)),
        figure("REQ/S", 3, |row: &Row<'_>| Tone::Plain.of(count(row.requests))),
        figure("SENDS", 0, |row: &Row<'_>| flow(row.to_broker)),
        figure("RECEIVES", 0, |row: &Row<'_>| flow(row.to_client)),
        word("TREND", 4, |row: &Row<'_>| Tone::Accent.of(sparkline(&row.history, 10))),
        word("IN FLIGHT", 1, move |row: &Row<'_>| {
            let requests = row.now.in_flight_requests;
            level(requests, marks.requests_high, requests.to_string(), frame)
        }),
        word("BYTES", 5, move |row: &Row<'_>| {
            let bytes = row.now.in_flight_bytes;
            level(bytes, marks.bytes_high, size(bytes), frame)
        }),
        figure("LAG", 2, |row: &Row<'_>| or_dash(row.now.lag.map(|lag| count(lag as f64)))),
        word("PAUSED", 0, |row: &Row<'_>| match row.reasons().join(",") {
            reasons if reasons.is_empty() => Tone::Faint.of("-"),
            reasons => Tone::Warning.of(format!("{:>4} {reasons}", percent(row.paused))),
        }),
    ];
    columns.retain(|column| frame.has_pictures || column.title != "TREND");
    columns
}

fn name(text: &str, frame: Frame) -> Span {
    Tone::Plain.of(text).cut_to(if frame.has_pictures { LONGEST_NAME } else { usize::MAX })
}

fn or_dash(value: Option<impl ToString>) -> Span {
    value.map_or_else(|| Tone::Faint.of("-"), |value| Tone::Plain.of(value.to_string()))
}

fn flow(bytes: f64) -> Span {
    or_dash((bytes > 0.0).then(|| byte_rate(bytes)))
}

fn wait(seconds: Option<f64>) -> Span {
    match seconds {
        Some(seconds @ 0.5..) => Tone::Bad.of(time(seconds)),
        seconds => or_dash(seconds.map(time)),
    }
}

fn level(level: u64, limit: u64, text: String, frame: Frame) -> Span {
    let tone = match level {
        0 => Tone::Faint,
        level if level >= limit => Tone::Bad,
        level if level > limit / 2 => Tone::Warning,
        _ => Tone::Good,
    };
    tone.of(if frame.has_pictures {
        format!("{} {text}", gauge(level, limit, GAUGE))
    } else {
        text
    })
}
