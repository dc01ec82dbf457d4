//! `weir tap`: a running weir's requests and replies as they pass, from its `/tap`.

mod line;
mod source;

use std::io::{self, IsTerminal, Write, stderr, stdout};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::run::block_on;
use super::{Failure, locate};
use crate::address::HostPort;
use crate::admin::exchange::Selection;
use source::{Item, Source};

pub(super) const EXAMPLES: &str = "\
No key, value, header or credential is ever shown.

Examples:
  weir tap --errors
  weir tap --client 'billing-*' --api Produce
  weir tap --json --topic orders | jq 'select(.seconds > 0.1)'";

#[derive(Clone, Debug, clap::Args)]
pub(super) struct TapFlags {
    /// weir's admin port [default: found from WEIR_* variables, or this container's `weir run`]
    #[arg(value_name = "ADDR", value_parser = locate::address)]
    admin: Option<HostPort>,

    /// Print a JSON object on each line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    selection: Selection,
}

pub(super) fn run(flags: &TapFlags) -> Result<(), Failure> {
    let admin = flags.admin.clone().map_or_else(locate::own_weir, Ok).map_err(Failure::Settings)?;
    block_on(Some(1), async { watch(&admin, flags).await.map_err(Failure::Other) })
}

async fn watch(admin: &HostPort, flags: &TapFlags) -> Result<()> {
    let mut source = Source::open(admin, &flags.selection).await?;
    let has_colour = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let mut text = String::new();
    if !flags.json {
        text = line::heading().render(usize::MAX, has_colour) + "\n";
    }
    while write(&mut text)? {
        for item in source.next().await? {
            match item {
                Item::Exchange(exchange) if flags.json => {
                    text += &serde_json::to_string(&exchange)?
                }
                Item::Exchange(exchange) => {
                    text += &line::of(&exchange).render(usize::MAX, has_colour);
                }
                Item::Gap(gap) => {
                    if write(&mut text)? {
                        let advice = "ask for less, or read faster";
                        let _ = writeln!(stderr(), "weir tap lost {} lines: {advice}", gap.lost);
                    }
                    continue;
                }
            }
            text.push('\n');
        }
    }
    Ok(())
}

/// Empties `text`, and returns whether anybody still reads the output.
fn write(text: &mut String) -> Result<bool> {
    match stdout().write_all(std::mem::take(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        outcome => outcome.map(|()| !is_pipe_closed()).context("cannot write the output"),
    }
}

/// `weir tap | head` must end even if no further line comes for a write to fail on.
fn is_pipe_closed() -> bool {
    let output = stdout();
    let mut watched = [PollFd::new(&output, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
