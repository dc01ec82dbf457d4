//! What weir has to say once the command has ended, and the exit code that follows.

use std::io::{IsTerminal, Write, stderr};

use crate::admin::status::{Fault, Status};
use crate::admin::usage::Finding;
use crate::cli::text::{Line, Tone};
use crate::cli::{doctor, fault};

/// One part of the report, for standard error.
#[derive(Default)]
struct Section {
    lines: Vec<Line>,
    /// Why a command that passed is to fail.
    objection: Option<String>,
}

/// Prints the report. `status` is weir's last, taken when every request has been answered.
pub(super) fn conclude(code: u8, status: &Status, is_strict: bool) -> u8 {
    let (text, code) = report(code, status, is_strict, has_colour());
    // The command may have been the only reader, and its code must still get out.
    let _ = stderr().write_all(text.as_bytes());
    code
}

fn report(code: u8, status: &Status, is_strict: bool, has_colour: bool) -> (String, u8) {
    let sections = [findings(&status.findings, is_strict), faults(&status.faults)];

    let (mut lines, mut objections) = (Vec::new(), Vec::new());
    for section in sections {
        lines.extend(section.lines);
        objections.extend(section.objection.filter(|_| code == 0));
    }
    lines.extend(objections.iter().map(|why| {
        Line(vec![
            Tone::Bad.of("error:"),
            Tone::Plain.of(format!(" the command passed, but {why}")),
        ])
    }));
    let text = lines.into_iter().map(|line| line.render(usize::MAX, has_colour) + "\n").collect();
    (text, if objections.is_empty() { code } else { 1 })
}

/// Those that have ended count too, since the command's clients caused them.
fn findings(findings: &[Finding], is_strict: bool) -> Section {
    let findings = Vec::from_iter(findings.iter().filter(|finding| finding.rule != Fault::RULE));
    let count = match findings.len() {
        0 => return Section::default(),
        1 => "1 finding".to_owned(),
        count => format!("{count} findings"),
    };
    let mut lines = vec![Line(vec![Tone::Heading.of(format!("weir's doctor has {count}:"))])];
    lines.extend(findings.into_iter().flat_map(|finding| doctor::explain(finding, usize::MAX)));
    Section { lines, objection: is_strict.then(|| format!("--strict fails it for {count}")) }
}

/// A test whose fault never struck has rehearsed nothing.
fn faults(faults: &[Fault]) -> Section {
    let heading = faults.first().map(|_| Line(vec![Tone::Heading.of("weir's faults:")]));
    let idle = faults.iter().find(|fault| fault.hits == 0);
    Section {
        lines: heading.into_iter().chain(faults.iter().map(fault::line)).collect(),
        objection: idle.map(|fault| format!("the fault '{}' never struck", fault.fault)),
    }
}

fn has_colour() -> bool {
    stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strict_fails_a_command_and_only_one_that_passed() {
        let ill = Status { findings: vec![Finding::default()], ..Status::default() };
        let code = |code, status, is_strict| report(code, status, is_strict, false).1;
        assert_eq!([code(0, &ill, false), code(0, &ill, true), code(7, &ill, true)], [0, 1, 7]);
        assert_eq!(report(0, &Status::default(), true, false), (String::new(), 0));
    }

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        let finding = Finding { client_id: Some("a\x1b[2J\nb".into()), ..Finding::default() };
        let status = Status { findings: vec![finding], ..Status::default() };
        assert!(report(0, &status, false, false).0.contains("a\u{fffd}[2J\u{fffd}b"));
    }
}
