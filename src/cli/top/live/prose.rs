//! Verdicts and details as lines that fit the terminal.

use ratatui::style::Style;
use ratatui::text;

use crate::cli::text::{Line, Span, Tone, wrap};
use crate::cli::top::verdict::{LABEL, Verdict};
use crate::cli::top::views::{Details, View};

/// Every span that is drawn passes through here, so it has been made safe by [`Tone::of`].
pub(super) fn styled(span: &Span) -> text::Span<'static> {
    let style = match span.tone() {
        Tone::Plain => Style::new(),
        Tone::Faint => Style::new().dim(),
        Tone::Heading => Style::new().bold(),
        Tone::Accent => Style::new().cyan(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    };
    text::Span::styled(span.text().to_owned(), style)
}

pub(super) fn styled_line(line: &Line) -> text::Line<'static> {
    line.0.iter().map(styled).collect()
}

/// As many verdicts as fit in `height`, then as many of their fixes, and a note of the rest.
pub(super) fn verdicts(verdicts: &[Verdict], width: usize, height: usize) -> Vec<Line> {
    let wrapped = verdicts.iter().take(height + 1).map(|verdict| {
        let fixes = verdict.fixes().flat_map(|fix| wrap(fix, width));
        (wrap(verdict.headline(), width), Vec::from_iter(fixes))
    });
    let mut wrapped = Vec::from_iter(wrapped);
    if wrapped.iter().map(|(headline, fixes)| headline.len() + fixes.len()).sum::<usize>() <= height
    {
        return wrapped
            .into_iter()
            .flat_map(|(headline, fixes)| [headline, fixes])
            .flatten()
            .collect();
    }

    let mut room = height.saturating_sub(1).max(1);
    if let Some((first, _)) = wrapped.first_mut() {
        first.truncate(room);
    }
    let mut fits = |lines: &[Line]| room.checked_sub(lines.len()).map(|left| room = left).is_some();
    let shown = wrapped.iter().take_while(|(headline, _)| fits(headline)).count();
    let mut lines = Vec::new();
    for (headline, fixes) in wrapped.into_iter().take(shown) {
        lines.extend(headline);
        if fits(&fixes) {
            lines.extend(fixes);
        }
    }
    let rest = match verdicts.len() - shown {
        0 => String::new(),
        hidden => format!("and {hidden} more: "),
    };
    let key = View::Verdicts as usize + 1;
    let note = format!("{:LABEL$}{rest}press {key} for every verdict and fix", "");
    lines.push(Line(vec![Tone::Faint.of(note)]));
    lines
}

pub(super) fn details(details: &Details, width: usize) -> Vec<Line> {
    let line = |(label, text): &(&str, String)| {
        Line(vec![Tone::Faint.of(format!(" {label:10}")), Tone::Plain.of(text)])
    };
    details.iter().flat_map(|detail| wrap(line(detail), width)).collect()
}
