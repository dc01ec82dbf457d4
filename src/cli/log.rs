//! Sends the log to standard error, from a thread of its own.

use std::io::{IsTerminal, stderr};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::reload;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::{LogFormat, LogSettings};

/// Lines beyond this are dropped: a stuck log reader must not stall the data path.
const MOST_WAITING_LINES: usize = 1024;

/// Returns a guard that writes the waiting lines when dropped, and a way to change the level.
pub(super) fn start(settings: &LogSettings) -> (WorkerGuard, Box<dyn Fn(LevelFilter)>) {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MOST_WAITING_LINES)
        .thread_name("weir-log")
        .finish(stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let has_colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match settings.log_format {
        LogFormat::Text => lines.with_ansi(has_colour).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Only weir's own lines: a library's debug output might show a credential.
    let only_weir = |level| Targets::new().with_target("weir", level);
    let (filter, handle) = reload::Layer::new(only_weir(settings.log_level));
    tracing_subscriber::registry().with(lines).with(filter).init();
    // It fails only once the subscriber is gone, which is never.
    (guard, Box::new(move |level| _ = handle.reload(only_weir(level))))
}
