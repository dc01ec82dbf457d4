//! `weir top`: who is slow and why, from a running weir's `/status`.

mod activity;
mod errors;
mod figures;
mod findings;
mod locate;
mod mistakes;
mod screen;
mod source;
mod view;

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use tokio::time::sleep;

use super::run::block_on;
use super::{Failure, print};
use crate::address::HostPort;
use crate::units;
use activity::{Activity, Order};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct TopFlags {
    /// weir's admin port [default: found from WEIR_* variables, or this container's `weir run`]
    #[arg(value_name = "ADDR", value_parser = locate::address)]
    admin: Option<HostPort>,

    /// The period that rates are taken over
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Duration,

    /// The order of the connections
    #[arg(long, value_name = "ORDER", default_value = "bytes", ignore_case = true)]
    sort: Order,

    /// Print one plain table and exit, as happens when the output is not a terminal
    #[arg(long)]
    once: bool,
}

pub(super) fn run(flags: TopFlags) -> Result<(), Failure> {
    let admin = flags.admin.clone().map_or_else(locate::own_weir, Ok).map_err(Failure::Settings)?;
    let watch = async {
        let mut activity = Activity::new(source::status(&admin).await?);
        if stdout().is_terminal() && !flags.once {
            return screen::watch(activity, admin, &flags).await;
        }
        sleep(flags.interval).await;
        activity.advance(source::status(&admin).await?);
        print(&view::plain(&activity, flags.sort))
    };
    block_on(Some(1), async { watch.await.map_err(Failure::Other) })
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Some(units::duration(text)?).filter(|time| time.as_millis() >= 100);
    interval.ok_or_else(|| "use at least 100ms".to_owned())
}
