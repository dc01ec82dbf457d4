//! What the user has chosen to see, and the keys that change it.

use anyhow::Result;
use clap::ValueEnum;
use termion::event::Key;

use crate::admin::status::Status;
use crate::cli::top::activity::Activity;
use crate::cli::top::views::{Choice, View};

const PAGE: isize = 10;

pub(in crate::cli::top) struct Screen {
    pub(super) activity: Activity,
    pub(super) view: View,
    pub(super) choice: Choice,
    pub(super) cursor: Cursor,
    /// Keys go to the filter.
    pub(super) is_typing: bool,
    /// `None` until the user says, which shows the details wherever they fit.
    pub(super) wants_details: Option<bool>,
    pub(super) shows_details: bool,
    /// Why the view is out of date.
    pub(super) trouble: Option<String>,
    pub(super) has_colour: bool,
    pub(super) has_quit: bool,
}

#[derive(Default)]
pub(super) struct Cursor {
    /// The key of the selected row, so that the selection follows it as the order changes.
    /// `None` selects whichever row is first.
    pub selected: Option<String>,
    /// The keys of the rows, as they were last drawn.
    pub keys: Vec<String>,
    /// The rows, or the lines of verdicts, that have been scrolled past.
    pub skipped: usize,
}

impl Screen {
    pub fn new(activity: Activity, view: View, choice: Choice) -> Self {
        Self {
            activity,
            view,
            choice,
            cursor: Cursor::default(),
            is_typing: false,
            wants_details: None,
            shows_details: false,
            trouble: None,
            has_colour: true,
            has_quit: false,
        }
    }

    pub(super) fn receive(&mut self, status: Result<Status>) {
        let outcome = status.map(|status| self.activity.advance(status));
        self.trouble = outcome.err().map(|error| format!("out of date: {error}"));
    }

    pub(super) fn press(&mut self, key: Key) {
        let views = View::value_variants();
        match key {
            Key::Ctrl('c') => self.has_quit = true,
            Key::Esc if self.is_typing || !self.choice.filter.is_empty() => {
                self.is_typing = false;
                self.edit_filter(String::clear);
            }
            Key::Char('\n') if self.is_typing => self.is_typing = false,
            Key::Backspace | Key::Ctrl('h') if self.is_typing => {
                self.edit_filter(|filter| _ = filter.pop());
            }
            Key::Char(letter) if self.is_typing && !letter.is_control() => {
                self.edit_filter(|filter| filter.push(letter));
            }
            Key::Char('q') | Key::Esc => self.has_quit = true,
            Key::Char('/') => self.is_typing = true,
            Key::Char('\n') => self.wants_details = Some(!self.shows_details),
            Key::Char('s') => self.next_order(),
            Key::Char(digit @ '1'..='9') => self.show(views.get(digit as usize - '1' as usize)),
            Key::Char('\t') | Key::Right => {
                self.show(views.iter().cycle().nth(self.view as usize + 1));
            }
            Key::BackTab | Key::Left => {
                self.show(views.iter().cycle().nth(self.view as usize + views.len() - 1));
            }
            Key::Down | Key::Char('j') => self.scroll(1),
            Key::Up | Key::Char('k') => self.scroll(-1),
            Key::PageDown | Key::Char(' ') => self.scroll(PAGE),
            Key::PageUp => self.scroll(-PAGE),
            Key::End => self.scroll(isize::MAX),
            Key::Home => self.cursor = Cursor::default(),
            _ => {}
        }
    }

    fn show(&mut self, view: Option<&View>) {
        if let Some(&view) = view {
            (self.view, self.cursor) = (view, Cursor::default());
        }
    }

    fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.choice.filter);
        self.cursor = Cursor::default();
    }

    fn next_order(&mut self) {
        let Some(now) = self.view.order(self.choice.order) else { return };
        let mut from_now = self.view.orders().iter().cycle().skip_while(|&&order| order != now);
        self.choice.order = from_now.nth(1).copied().unwrap_or(now);
        self.cursor = Cursor::default();
    }

    fn scroll(&mut self, by: isize) {
        let Cursor { selected, keys, skipped } = &mut self.cursor;
        if self.view == View::Verdicts {
            *skipped = skipped.saturating_add_signed(by);
        } else {
            let now = keys.iter().position(|key| Some(key) == selected.as_ref()).unwrap_or(0);
            *selected = keys.get(now.saturating_add_signed(by)).or(keys.last()).cloned();
        }
    }
}
