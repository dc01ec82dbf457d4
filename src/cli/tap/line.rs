//! One exchange as a line of text. Columns have fixed widths, since later lines are not known yet.

use unicode_width::UnicodeWidthStr;

use crate::admin::exchange::{Exchange, Outcome};
use crate::admin::status::proved;
use crate::cli::text::{Line, Tone};
use crate::units::show_size;

const CLIENT_WIDTH: usize = 16;

pub(super) fn heading() -> Line {
    let figures = figures(["BROKER", "API", "RECORDS", "BYTES", "TOOK"]);
    let heading = format!("{:12}  {:CLIENT_WIDTH$}  {figures}  ABOUT", "TIME (UTC)", "CLIENT");
    Line(vec![Tone::Heading.of(heading)])
}

pub(super) fn of(exchange: &Exchange) -> Line {
    let Exchange { time, client_id, api, version, topics, .. } = exchange;
    let clock = time.split_once('T').map_or(&**time, |(_, clock)| clock.trim_end_matches('Z'));
    let client = if client_id.is_empty() { "-" } else { client_id };
    let padding = CLIENT_WIDTH.saturating_sub(client.width());
    let figures = figures([
        &exchange.broker.map_or("seed".to_owned(), |id| id.to_string()),
        &format!("{api} v{version}"),
        &exchange.records.map_or("-".to_owned(), |records| records.to_string()),
        &show_size(exchange.bytes as usize).to_string(),
        &format!("{:.1} ms", exchange.seconds * 1e3),
    ]);
    let mut spans = vec![
        Tone::Faint.of(format!("{clock:12}  ")),
        Tone::Accent.of(format!("{client}{:padding$}  ", "")),
        Tone::Plain.of(figures + " "),
    ];

    let mut add = |tone: Tone, word: &str| spans.extend([Tone::Plain.of(" "), tone.of(word)]);
    if let Some(principal) = proved(&exchange.principal) {
        add(Tone::Plain, &format!("principal={principal}"));
    }
    if !topics.is_empty() {
        let more = if exchange.more_topics { ",…" } else { "" };
        add(Tone::Plain, &format!("topic={}{more}", topics.join(",")));
    }
    exchange.group.iter().for_each(|group| add(Tone::Plain, &format!("group={group}")));
    exchange.errors.iter().for_each(|error| add(Tone::Bad, error));
    match exchange.outcome {
        Outcome::Answered => {}
        Outcome::Sent => add(Tone::Faint, "(acks=0)"),
        Outcome::Closed => add(Tone::Warning, "(connection closed)"),
    }
    Line(spans)
}

fn figures([broker, api, records, bytes, took]: [&str; 5]) -> String {
    format!("{broker:>6}  {api:19}  {records:>7}  {bytes:>10}  {took:>9}")
}
