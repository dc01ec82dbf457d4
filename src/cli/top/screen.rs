//! The live view: takes over the terminal, redraws it, and answers keys.

use std::io::{self, Write, stdin, stdout};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use termion::cursor::{Goto, HideCursor};
use termion::event::Key;
use termion::input::TermRead;
use termion::raw::IntoRawMode;
use termion::screen::IntoAlternateScreen;
use termion::{clear, terminal_size};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, Sender};
use tokio::time::sleep;

use super::activity::{Activity, Order};
use super::view::{self, Frame};
use super::{TopFlags, source};
use crate::address::HostPort;
use crate::admin::status::Status;
use crate::cli::text::{Line, Tone};

/// For a terminal that does not say, as under `kubectl exec` at first.
const USUAL_SIZE: (u16, u16) = (80, 24);
const PAGE: usize = 10;

enum Event {
    Status(Box<Result<Status>>),
    Key(Key),
    Resized,
    Stop,
}

struct Screen {
    activity: Activity,
    order: Order,
    skipped: usize,
    /// Why the view is out of date.
    trouble: Option<String>,
    has_colour: bool,
}

pub(super) async fn watch(activity: Activity, admin: HostPort, flags: &TopFlags) -> Result<()> {
    let (events, mut inbox) = mpsc::channel(16);
    tokio::spawn(poll(admin, flags.interval, events.clone()));
    forward(SignalKind::window_change(), || Event::Resized, events.clone())?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        forward(kind, || Event::Stop, events.clone())?;
    }
    // Each wrapper puts the terminal back as it is dropped.
    let terminal = stdout().into_raw_mode().and_then(IntoAlternateScreen::into_alternate_screen);
    let mut terminal = HideCursor::from(terminal.context("cannot use this terminal: try --once")?);
    std::thread::spawn(move || {
        let mut keys = stdin().keys().map_while(Result::ok);
        keys.try_for_each(|key| events.blocking_send(Event::Key(key)).ok())
    });

    let has_colour = std::env::var_os("NO_COLOR").is_none();
    let mut screen = Screen { activity, order: flags.sort, skipped: 0, trouble: None, has_colour };
    loop {
        screen.draw(&mut terminal)?;
        match inbox.recv().await {
            None | Some(Event::Stop | Event::Key(Key::Char('q') | Key::Ctrl('c') | Key::Esc)) => {
                return Ok(());
            }
            Some(Event::Key(key)) => screen.press(key),
            Some(Event::Resized) => {}
            Some(Event::Status(status)) => {
                let outcome = status.map(|status| screen.activity.advance(status));
                screen.trouble = outcome.err().map(|error| format!("out of date: {error}"));
            }
        }
    }
}

async fn poll(admin: HostPort, interval: Duration, events: Sender<Event>) {
    while !events.is_closed() {
        sleep(interval).await;
        let _ = events.send(Event::Status(Box::new(source::status(&admin).await))).await;
    }
}

fn forward(kind: SignalKind, event: fn() -> Event, events: Sender<Event>) -> io::Result<()> {
    let mut signals = signal(kind)?;
    tokio::spawn(async move {
        while signals.recv().await.is_some() && events.send(event()).await.is_ok() {}
    });
    Ok(())
}

impl Screen {
    fn press(&mut self, key: Key) {
        match key {
            Key::Char('s') => {
                let orders = Order::value_variants();
                (self.order, self.skipped) = (orders[(self.order as usize + 1) % orders.len()], 0);
            }
            Key::Down | Key::Char('j') => self.skipped += 1,
            Key::PageDown | Key::Char(' ') => self.skipped += PAGE,
            Key::Up | Key::Char('k') => self.skipped = self.skipped.saturating_sub(1),
            Key::PageUp => self.skipped = self.skipped.saturating_sub(PAGE),
            Key::Home => self.skipped = 0,
            _ => {}
        }
    }

    fn draw(&mut self, terminal: &mut impl Write) -> io::Result<()> {
        let size = terminal_size().ok().filter(|&(columns, rows)| columns > 1 && rows > 1);
        let (columns, rows) = size.unwrap_or(USUAL_SIZE);
        // The last column is left empty: clearing a line that fills it would erase a letter.
        let (width, height) = (usize::from(columns) - 1, usize::from(rows) - 1);
        self.skipped = self.skipped.min(self.activity.connections.len().saturating_sub(1));
        let frame = Frame { width, height, skipped: self.skipped, has_pictures: true };
        let mut lines = view::lines(&self.activity, self.order, frame);
        lines.resize(height, Line::default());
        lines.push(self.footer());

        let mut picture = Vec::new();
        for (row, line) in (1..=rows).zip(lines) {
            let text = line.render(width, self.has_colour);
            write!(picture, "{}{text}{}", Goto(1, row), clear::UntilNewline)?;
        }
        terminal.write_all(&picture)?;
        terminal.flush()
    }

    fn footer(&self) -> Line {
        if let Some(trouble) = &self.trouble {
            return Line(vec![Tone::Bad.of(trouble)]);
        }
        let order = self.order.to_possible_value().unwrap_or_default();
        let sort = format!(" sort: {}  ", order.get_name());
        let keys = [("s", &*sort), ("↑↓", " scroll  "), ("q", " quit")];
        Line(keys.map(|(key, what)| [Tone::Heading.of(key), Tone::Faint.of(what)]).concat())
    }
}
