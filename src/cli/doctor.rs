//! `weir doctor`: what a running weir has found wrong with its applications.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use serde::Serialize;

use super::run::block_on;
use super::text::{Line, Tone, wrap};
use super::{Failure, locate, print, source};
use crate::address::HostPort;
use crate::admin::status::Status;
use crate::admin::usage::Finding;

const INDENT: &str = "  ";
const WIDEST: usize = 100;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct DoctorFlags {
    /// weir's admin port [default: found from WEIR_* variables, or this container's `weir run`]
    #[arg(value_name = "ADDR", value_parser = locate::address)]
    admin: Option<HostPort>,

    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,

    /// Print the --access-rules file that the traffic so far would need. weir must run with
    /// --access-mode report, or with rules
    #[arg(long, conflicts_with = "json")]
    rules: bool,
}

#[derive(Serialize)]
struct Findings<'a> {
    findings: &'a [Finding],
}

pub(super) fn run(flags: DoctorFlags) -> Result<(), Failure> {
    let admin = flags.admin.map_or_else(locate::own_weir, Ok).map_err(Failure::Settings)?;
    let ask = async {
        if flags.rules {
            return print(&source::rules(&admin).await?);
        }
        let status = source::status(&admin).await?;
        if flags.json {
            let json = serde_json::to_string_pretty(&Findings { findings: &status.findings })?;
            return print(&(json + "\n"));
        }
        let is_terminal = stdout().is_terminal();
        let columns = termion::terminal_size().ok().filter(|&(columns, _)| columns >= 20);
        let width = columns.filter(|_| is_terminal).map(|(it, _)| WIDEST.min(it.into()));
        let has_colour = is_terminal && std::env::var_os("NO_COLOR").is_none();
        let lines = report(&status, width).into_iter();
        print(&lines.map(|line| line.render(usize::MAX, has_colour) + "\n").collect::<String>())
    };
    block_on(Some(1), async { ask.await.map_err(Failure::Other) })
}

/// With no width, each sentence stays on one line, for programs that search the text.
fn report(status: &Status, width: Option<usize>) -> Vec<Line> {
    let lasting = status.findings.iter().filter(|finding| finding.until.is_none()).count();
    let seen = format!(
        " weir has run for {}, and knows {}, {} and {}.",
        duration(status.uptime_seconds),
        count(status.clients.len(), "client id"),
        count(status.topics.len(), "topic"),
        count(status.groups.len(), "group")
    );
    let verdict = match (lasting, status.findings.len() - lasting) {
        (0, 0) => Tone::Good.of("No findings."),
        (0, ended) => Tone::Good.of(format!("No findings now, and {ended} earlier.")),
        (_, 0) => Tone::Bad.of(format!("{}.", count(lasting, "finding"))),
        (_, ended) => {
            Tone::Bad.of(format!("{} now, and {ended} earlier.", count(lasting, "finding")))
        }
    };
    let width = width.unwrap_or(usize::MAX);
    let mut lines = fit(Line(vec![verdict, Tone::Faint.of(seen)]), "", width);
    for finding in &status.findings {
        lines.push(Line::default());
        lines.extend(explain(finding, width));
        lines.extend(fit(times(finding), INDENT, width));
    }
    lines
}

/// Its rule and who it is about, its evidence and its fix.
pub(super) fn explain(finding: &Finding, width: usize) -> Vec<Line> {
    let evidence = Line(vec![Tone::Plain.of(&finding.evidence)]);
    let fix = Line(vec![Tone::Heading.of("Fix: "), Tone::Accent.of(&finding.fix)]);
    [fit(heading(finding), "", width), fit(evidence, INDENT, width), fit(fix, INDENT, width)]
        .concat()
}

fn fit(mut line: Line, indent: &str, width: usize) -> Vec<Line> {
    line.0.insert(0, Tone::Plain.of(indent));
    wrap(line, width)
}

fn heading(finding: &Finding) -> Line {
    let tone = if finding.until.is_none() { Tone::Warning } else { Tone::Faint };
    let mut spans = vec![tone.of(&finding.rule)];
    let Finding { client_id, topic, group, .. } = finding;
    for (kind, name) in [("client", client_id), ("topic", topic), ("group", group)] {
        if let Some(name) = name {
            let name = if name.is_empty() { "(no id)" } else { name };
            spans.extend([Tone::Plain.of(format!("  {kind} ")), Tone::Heading.of(name)]);
        }
    }
    Line(spans)
}

fn times(Finding { since, until, lasted_seconds, .. }: &Finding) -> Line {
    Line(vec![Tone::Faint.of(match until {
        None => format!("Since {since}, for {}.", duration(*lasted_seconds)),
        Some(until) => format!("Ended: from {since} until {until}."),
    })])
}

fn duration(seconds: f64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(seconds as u64))
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(findings: Vec<Finding>, width: Option<usize>) -> Vec<String> {
        let lines = report(&Status { findings, ..Status::default() }, width);
        lines.into_iter().map(|line| line.render(usize::MAX, false)).collect()
    }

    #[test]
    fn sentences_wrap_and_a_name_cannot_steer_the_terminal() {
        let finding = Finding {
            rule: "missing-topic".into(),
            topic: Some("a\x1b[2J\nb".into()),
            evidence: "many words ".repeat(20),
            ..Finding::default()
        };
        let lines = text(vec![finding], Some(40));
        assert!(lines.contains(&"missing-topic  topic a\u{fffd}[2J\u{fffd}b".to_owned()));
        assert!(lines.iter().all(|line| line.chars().count() <= 40));
        assert_eq!(lines.concat().matches("words").count(), 20);
    }

    #[test]
    fn a_finding_that_has_ended_is_told_apart() {
        let ended = Finding { since: "A".into(), until: Some("B".into()), ..Finding::default() };
        let lines = text(vec![ended], None);
        assert!(lines[0].starts_with("No findings now, and 1 earlier."));
        assert_eq!(lines.last().unwrap(), "  Ended: from A until B.");
    }
}
