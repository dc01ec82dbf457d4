//! Lines and tables of coloured text, fit for a terminal whatever a stranger put in them.

use std::fmt::Write;

use termion::{color, style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Faint,
    Heading,
    Accent,
    Good,
    Warning,
    Bad,
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    text: String,
    tone: Tone,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Line(pub Vec<Span>);

impl Tone {
    /// The only way to make a span, so no control or invisible character gets into one.
    pub fn of(self, text: impl AsRef<str>) -> Span {
        let visible = |c: char| if c.width().unwrap_or(0) > 0 { c } else { '\u{fffd}' };
        Span { text: text.as_ref().chars().map(visible).collect(), tone: self }
    }

    fn begin(self, out: &mut String) {
        let _ = match self {
            Self::Plain => Ok(()),
            Self::Faint => write!(out, "{}", style::Faint),
            Self::Heading => write!(out, "{}", style::Bold),
            Self::Accent => write!(out, "{}", color::Fg(color::Cyan)),
            Self::Good => write!(out, "{}", color::Fg(color::Green)),
            Self::Warning => write!(out, "{}", color::Fg(color::Yellow)),
            Self::Bad => write!(out, "{}", color::Fg(color::Red)),
        };
    }
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn tone(&self) -> Tone {
        self.tone
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    /// Ends in an ellipsis if it had to be cut.
    pub fn cut_to(mut self, width: usize) -> Self {
        if self.text.width() > width {
            let mut used = 0;
            self.text.retain(|c| {
                used += c.width().unwrap_or(0);
                used < width
            });
            self.text.extend((width > 0).then_some('…'));
        }
        self
    }
}

impl Line {
    pub fn width(&self) -> usize {
        self.0.iter().map(Span::width).sum()
    }

    pub fn render(self, mut width: usize, has_colour: bool) -> String {
        let mut out = String::new();
        for span in self.0 {
            let Span { text, tone } = span.cut_to(width);
            width = width.saturating_sub(text.width());
            if has_colour && tone != Tone::Plain {
                tone.begin(&mut out);
                out.extend([&text, AsRef::<str>::as_ref(&style::Reset)]);
            } else {
                out.push_str(&text);
            }
        }
        out.trim_end().to_owned()
    }
}

/// Breaks a line between words. Its first span is a label, and the later lines start after it.
pub(super) fn wrap(line: Line, width: usize) -> Vec<Line> {
    let mut spans = line.0.into_iter();
    let Some(label) = spans.next() else { return Vec::new() };
    let margin = Tone::Plain.of(" ".repeat(label.width()));
    // A wide letter takes two columns.
    let room = width.saturating_sub(label.width()).max(2);
    let (mut lines, mut current, mut used) = (Vec::new(), vec![label], 0);
    for span in spans {
        for word in span.text().split_inclusive(' ') {
            let measure = |text: &str| span.tone().of(text.trim_end_matches(' ')).width();
            // A word that no line has room for is broken wherever a line ends.
            let is_too_long = measure(word) > room;
            for piece in word.split_inclusive(|_: char| is_too_long) {
                if used + measure(piece) > room && piece != " " {
                    lines.push(Line(std::mem::replace(&mut current, vec![margin.clone()])));
                    used = 0;
                }
                let piece = span.tone().of(piece);
                used += piece.width();
                current.push(piece);
            }
        }
    }
    lines.push(Line(current));
    lines
}

pub(super) struct Column<'a, Row> {
    pub title: &'static str,
    is_figure: bool,
    /// Columns with the highest go first when the table is too wide. 0 always stays.
    spare: u8,
    cell: Box<dyn Fn(&Row) -> Span + 'a>,
}

pub(super) fn word<'a, R>(
    title: &'static str,
    spare: u8,
    cell: impl Fn(&R) -> Span + 'a,
) -> Column<'a, R> {
    Column { title, is_figure: false, spare, cell: Box::new(cell) }
}

pub(super) fn figure<'a, R>(
    title: &'static str,
    spare: u8,
    cell: impl Fn(&R) -> Span + 'a,
) -> Column<'a, R> {
    Column { is_figure: true, ..word(title, spare, cell) }
}

/// A column with its cells.
pub(super) struct Filled {
    pub title: &'static str,
    pub is_figure: bool,
    pub spare: u8,
    pub cells: Vec<Span>,
}

pub(super) fn fill<Row>(columns: &[Column<'_, Row>], rows: &[Row]) -> Vec<Filled> {
    let filled = columns.iter().map(|&Column { title, is_figure, spare, ref cell }| Filled {
        title,
        is_figure,
        spare,
        cells: rows.iter().map(cell).collect(),
    });
    filled.collect()
}

/// The heading and then a line for each row.
pub(super) fn lay_out(columns: Vec<Filled>) -> Vec<Line> {
    let rows = columns.first().map_or(0, |column| column.cells.len());
    let mut lines = vec![Line::default(); rows + 1];
    for column in columns {
        let cells = [vec![Tone::Heading.of(column.title)], column.cells].concat();
        let widest = cells.iter().map(Span::width).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            if !line.0.is_empty() {
                line.0.push(Tone::Plain.of(GAP));
            }
            let padding = Tone::Plain.of(" ".repeat(widest - cell.text.width()));
            line.0.extend(if column.is_figure { [padding, cell] } else { [cell, padding] });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_steer_the_terminal() {
        let line = Line(vec![Tone::Plain.of("a\x1b[2J\u{9b}\r\n\u{202e}b")]);
        assert_eq!(line.render(80, true), "a�[2J����b");
    }

    #[test]
    fn wide_letters_are_cut_by_their_width() {
        assert_eq!(Line(vec![Tone::Bad.of("注文係")]).render(4, false), "注…");
    }

    #[test]
    fn words_stand_left_and_figures_right() {
        let cell = |row: &&str| Tone::Plain.of(row);
        let lines = lay_out(fill(&[word("NAME", 0, cell), figure("SIZE", 0, cell)], &["注"]));
        assert!(lines.into_iter().map(|l| l.render(99, false)).eq(["NAME  SIZE", "注      注"]));
    }

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        let line = Line(vec![Tone::Bad.of("> "), Tone::Plain.of(text)]);
        wrap(line, width).into_iter().map(|line| line.render(usize::MAX, false)).collect()
    }

    #[test]
    fn lines_break_between_words_and_start_after_the_label() {
        assert_eq!(wrapped("one two three four", 9), ["> one two", "  three", "  four"]);
    }

    #[test]
    fn a_word_longer_than_a_line_is_broken_by_its_width() {
        assert_eq!(wrapped("a 注文係注文 b", 7), ["> a 注", "  文係", "  注文", "  b"]);
    }
}
