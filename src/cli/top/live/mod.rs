//! The live view: takes over the terminal, redraws it, and answers keys.

mod draw;
mod prose;
mod screen;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, stdin, stdout};
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::backend::TermionBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use termion::event::Key;
use termion::input::TermRead;
use termion::raw::IntoRawMode;
use termion::screen::IntoAlternateScreen;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, Sender};
use tokio::time::sleep;

pub(super) use self::screen::Screen;
use super::source;
use crate::address::HostPort;
use crate::admin::status::Status;

/// For a terminal that does not say, as under `kubectl exec` at first.
const USUAL_SIZE: (u16, u16) = (80, 24);

enum Event {
    Status(Box<Result<Status>>),
    Key(Key),
    Resized,
    Stop,
}

pub(super) async fn watch(mut screen: Screen, admin: HostPort, interval: Duration) -> Result<()> {
    let (events, mut inbox) = mpsc::channel(16);
    tokio::spawn(poll(admin, interval, events.clone()));
    forward(SignalKind::window_change(), || Event::Resized, events.clone())?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        forward(kind, || Event::Stop, events.clone())?;
    }
    // Each wrapper puts the terminal back as it is dropped.
    let output = stdout().into_raw_mode().and_then(IntoAlternateScreen::into_alternate_screen);
    let backend = TermionBackend::new(output.context("cannot use this terminal: try --once")?);
    // The viewport is sized here, since ratatui would draw nothing on a terminal of no size.
    let options = TerminalOptions { viewport: Viewport::Fixed(Rect::ZERO) };
    let mut terminal = Terminal::with_options(backend, options)?;
    std::thread::spawn(move || {
        let mut keys = stdin().keys().map_while(Result::ok);
        keys.try_for_each(|key| events.blocking_send(Event::Key(key)).ok())
    });

    screen.has_colour = std::env::var_os("NO_COLOR").is_none();
    while !screen.has_quit {
        let area = whole_terminal();
        if terminal.get_frame().area() != area {
            terminal.resize(area)?;
        }
        terminal.draw(|frame| screen.draw(frame))?;
        match inbox.recv().await {
            None | Some(Event::Stop) => break,
            Some(Event::Key(key)) => screen.press(key),
            Some(Event::Resized) => {}
            Some(Event::Status(status)) => screen.receive(*status),
        }
    }
    Ok(())
}

fn whole_terminal() -> Rect {
    let size = termion::terminal_size().ok().filter(|&(columns, rows)| columns > 1 && rows > 1);
    let (columns, rows) = size.unwrap_or(USUAL_SIZE);
    Rect::new(0, 0, columns, rows)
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
