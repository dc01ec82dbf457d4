//! Lays the screen out: the summary, the verdicts, the tabs, a view and the keys.

use clap::ValueEnum;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{self, Text};
use ratatui::widgets::{Block, Borders, TableState};

use super::prose::{self, styled, styled_line};
use super::screen::Screen;
use super::table::{HEADER, table};
use crate::cli::text::{Line, Tone};
use crate::cli::top::summary;
use crate::cli::top::verdict::verdicts;
use crate::cli::top::views::{self, Look, Sheet, View};

/// From this width on, cells have gauges, sparklines and units in full.
const WIDE: u16 = 110;
/// The summary's two lines, a blank one on each side of the verdicts, the tabs and the keys.
const FIXED_LINES: usize = 6;
/// Details that were asked for leave the table this many rows.
const FEWEST_ROWS: usize = 3;

impl Screen {
    pub(super) fn draw(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let look = if area.width < WIDE { Look::Narrow } else { Look::Wide };
        let selected = self.cursor.selected.as_deref();
        let sheet = self.view.sheet(&self.activity, &self.choice, look, selected);

        let activity = &self.activity;
        let mut head = vec![summary::title(activity, width), summary::totals(activity, width)];
        head.push(Line::default());
        if let Some(sheet) = &sheet {
            head.extend(self.verdicts_above(sheet, width, height.saturating_sub(FIXED_LINES)));
            head.push(Line::default());
        }
        let parts = [Length(head.len() as u16), Length(1), Fill(1), Length(1)];
        let [top, tabs, body, bottom] = area.layout(&Layout::vertical(parts));
        frame.render_widget(lines(&head), top);
        frame.render_widget(self.tabs(width), tabs);
        let position = match sheet {
            Some(sheet) => self.draw_sheet(sheet, frame, body),
            None => self.draw_verdicts(frame, body),
        };
        self.draw_footer(&position, frame, bottom);

        if !self.has_colour {
            frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset));
        }
    }

    /// They get half of `height`, or whatever the table does not need.
    fn verdicts_above(&self, sheet: &Sheet, width: usize, height: usize) -> Vec<Line> {
        let verdicts = verdicts(&self.activity);
        if verdicts.is_empty() {
            return vec![summary::all_clear(&self.activity)];
        }
        let mut needed = usize::from(HEADER) + sheet.keys.len().max(1);
        if self.wants_details == Some(true) {
            needed += prose::details(&sheet.details, width).len() + 2;
        }
        let least = if self.wants_details == Some(true) { height / 4 } else { height / 2 };
        prose::verdicts(&verdicts, width, height.saturating_sub(needed).max(least))
    }

    fn tabs(&self, width: usize) -> Block<'static> {
        let views = View::value_variants();
        let has_room = views.iter().map(|view| view.title().len() + 4).sum::<usize>() <= width;
        let tabs = views.iter().zip(1..).flat_map(|(&view, key)| {
            let is_chosen = view == self.view;
            let title =
                if has_room || is_chosen { format!("{} ", view.title()) } else { "".into() };
            let [key, title] = [format!(" {key} "), title].map(text::Span::from);
            if is_chosen {
                [key, title].map(|span| span.cyan().reversed().bold())
            } else {
                [key.cyan(), title]
            }
        });
        rule().title(text::Line::from_iter(tabs).not_dim())
    }

    /// Returns where the selection is, if there are more rows than are shown.
    fn draw_sheet(&mut self, sheet: Sheet, frame: &mut Frame<'_>, area: Rect) -> String {
        let Sheet { columns, keys, selected, details } = sheet;
        let (width, rows) = (usize::from(area.width), keys.len());
        let room = usize::from(area.height.saturating_sub(HEADER));
        let details = prose::details(&details, width);
        // The details have a rule above them, and a blank line below.
        let needed = details.len() + 2;
        self.shows_details = rows > 0 && self.wants_details.unwrap_or(rows + needed <= room);
        let most = room.saturating_sub(rows.min(FEWEST_ROWS));
        let taken = if self.shows_details { needed.min(most) } else { 0 };
        let [above, below] = area.layout(&Layout::vertical([Fill(1), Length(taken as u16)]));
        frame.render_widget(rule(), below);
        frame.render_widget(lines(&details), rule().inner(below));

        let room = (room - taken).max(1);
        let first = self.cursor.skipped.min(rows.saturating_sub(room));
        let first = first.clamp((selected + 1).saturating_sub(room), selected);
        let mut state = TableState::new().with_selected(selected - first);
        let shown = first..rows.min(first + room);
        frame.render_stateful_widget(table(columns, shown, width), above, &mut state);
        if rows == 0 {
            let [_, rest] = above.layout(&Layout::vertical([Length(HEADER), Fill(1)]));
            let [_, rest] = rest.layout(&Layout::horizontal([Length(1), Fill(1)]));
            frame.render_widget(lines(&[self.view.when_empty(&self.activity, &self.choice)]), rest);
        }
        (self.cursor.keys, self.cursor.skipped) = (keys, first);
        if rows > room { format!("{} of {rows}", selected + 1) } else { String::new() }
    }

    /// Returns how many lines lie below the screen, if any do.
    fn draw_verdicts(&mut self, frame: &mut Frame<'_>, area: Rect) -> String {
        let (width, room) = (usize::from(area.width), usize::from(area.height));
        let mut all = Vec::new();
        for verdict in views::all_verdicts(&self.activity, &self.choice) {
            all.push(Line::default());
            all.extend(verdict.lines().flat_map(|line| crate::cli::text::wrap(line, width)));
        }
        if all.is_empty() {
            all = vec![Line::default(), self.view.when_empty(&self.activity, &self.choice)];
        }
        let skipped = self.cursor.skipped.min(all.len().saturating_sub(room));
        self.cursor.skipped = skipped;
        frame.render_widget(lines(&all[skipped..all.len().min(skipped + room)]), area);
        match all.len().saturating_sub(skipped + room) {
            0 => String::new(),
            below => format!("↓ {below}"),
        }
    }

    fn draw_footer(&self, position: &str, frame: &mut Frame<'_>, area: Rect) {
        let filter = &self.choice.filter;
        let key =
            |key: &str, what: &str| [Tone::Accent.of(key), Tone::Faint.of(format!(" {what}  "))];
        let mut line = Line::default();
        if self.is_typing {
            line.0.extend([Tone::Heading.of("/"), Tone::Accent.of(format!("{filter}▏ "))]);
            line.0.extend([key("enter", "keep"), key("esc", "clear")].concat());
        } else if let Some(trouble) = &self.trouble {
            line.0.push(Tone::Bad.of(trouble));
        } else {
            if filter.is_empty() {
                line.0.extend(key("/", "filter"));
            } else {
                line.0.extend([Tone::Heading.of("/"), Tone::Accent.of(format!("{filter}  "))]);
                line.0.extend(key("esc", "clear"));
            }
            let order = self.view.order(self.choice.order).and_then(|o| o.to_possible_value());
            line.0.extend(order.iter().flat_map(|o| key("s", &format!("sort: {}", o.get_name()))));
            if self.view == View::Verdicts {
                line.0.extend(key("↑↓", "scroll"));
            } else {
                line.0.extend([key("↑↓", "select"), key("enter", "details")].concat());
            }
            line.0.extend(key("q", "quit"));
        }
        let position = styled(&Tone::Faint.of(position));
        let [keys, end] =
            area.layout(&Layout::horizontal([Fill(1), Length(position.width() as u16)]));
        frame.render_widget(styled_line(&line), keys);
        frame.render_widget(position, end);
    }
}

fn lines(lines: &[Line]) -> Text<'static> {
    lines.iter().map(styled_line).collect()
}

fn rule() -> Block<'static> {
    Block::new().borders(Borders::TOP).border_style(Style::new().dim())
}
