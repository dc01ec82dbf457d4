//! `weir top`: who is slow and why, from a running weir's `/status`.

mod activity;
mod errors;
mod figures;
mod findings;
#[cfg(feature = "live-top")]
mod live;
mod mistakes;
mod plain;
#[cfg(test)]
mod scene;
mod summary;
mod tracked;
mod verdict;
#[cfg_attr(not(feature = "live-top"), expect(dead_code, reason = "some is for the live view"))]
mod views;

#[cfg(feature = "live-top")]
use std::io::{IsTerminal, stdout};
use std::time::Duration;

use tokio::time::sleep;

use super::run::block_on;
use super::{Failure, locate, print, source};
use crate::address::HostPort;
use crate::units;
use activity::Activity;
use views::{Choice, Order, View};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct TopFlags {
    /// weir's admin port [default: found from WEIR_* variables, or this container's `weir run`]
    #[arg(value_name = "ADDR", value_parser = locate::address)]
    admin: Option<HostPort>,

    /// What to list [default: clients in a terminal; brokers and connections in a plain table]
    #[arg(long, value_name = "VIEW", ignore_case = true)]
    view: Option<View>,

    /// List only the rows that have this text in a name, in any case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// The order of the rows
    #[arg(long, value_name = "ORDER", default_value = "bytes", ignore_case = true)]
    sort: Order,

    /// The period that rates are taken over
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Duration,

    /// Print one plain table and exit, as happens when the output is not a terminal
    #[arg(long)]
    once: bool,
}

pub(super) fn run(flags: TopFlags) -> Result<(), Failure> {
    let admin = flags.admin.map_or_else(locate::own_weir, Ok).map_err(Failure::Settings)?;
    let choice = Choice { order: flags.sort, filter: flags.filter.unwrap_or_default() };
    let watch = async {
        let mut activity = Activity::new(source::status(&admin).await?);
        #[cfg(feature = "live-top")]
        if stdout().is_terminal() && !flags.once {
            let screen = live::Screen::new(activity, flags.view.unwrap_or(View::Clients), choice);
            return live::watch(screen, admin, flags.interval).await;
        }
        sleep(flags.interval).await;
        activity.advance(source::status(&admin).await?);
        print(&plain::report(&activity, flags.view, &choice))
    };
    block_on(Some(1), async { watch.await.map_err(Failure::Other) })
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Some(units::duration(text)?).filter(|time| time.as_millis() >= 100);
    interval.ok_or_else(|| "use at least 100ms".to_owned())
}
