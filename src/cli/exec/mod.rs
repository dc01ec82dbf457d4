//! `weir exec`: a weir that lives as long as one command.

mod child;
mod outcome;
mod ports;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use clap::{ArgMatches, Args, Command};
use tokio::time::{Instant, sleep};
use tracing::level_filters::LevelFilter;
use tracing::warn;

use super::run::block_on;
use super::{Failure, log};
use crate::config::{Inputs, LogSettings};
use crate::server::{Control, Reloader, Server, Urgency};
use crate::units;
use child::Launch;
use signals::Signals;

const EXAMPLES: &str = "\
The command finds weir's address in KAFKA_BOOTSTRAP_SERVERS, and wherever an argument says {weir}.
weir exits with the command's code.

Examples:
  weir exec --upstream localhost:9092 --strict -- pytest
  weir exec --upstream-properties prod.properties --read-only -- kcat -b {weir} -L";

const LOOK_AGAIN: Duration = Duration::from_millis(2);

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = None)]
pub(super) struct ExecFlags {
    /// Fail a command that passed, if the doctor has found something wrong with it
    #[arg(long, display_order = 4)]
    strict: bool,

    /// How long to keep trying the brokers before giving up without running the command
    #[arg(long, value_name = "DURATION", default_value = "10s", display_order = 4)]
    #[arg(value_parser = units::duration)]
    ready_timeout: Duration,

    /// The program to run, and its arguments
    #[arg(value_name = "COMMAND", last = true, required = true)]
    command: Vec<OsString>,
}

/// Adds to a command that has the flags of `run`, three of which have other defaults here.
pub(super) fn describe(command: Command) -> Command {
    let free = |what| format!("{what} [default: chosen by the system, unless --listen is set]");
    ExecFlags::augment_args(command)
        .after_help(EXAMPLES)
        .mut_arg("listen", |arg| {
            arg.hide_default_value(true).help("Where clients bootstrap [default: a free port]")
        })
        .mut_arg("broker_ports", |arg| arg.help(free("The ports that stand for brokers")))
        .mut_arg("admin_listen", |arg| arg.help(free("Where the admin port is, or `off`")))
}

pub(super) fn run(flags: &ExecFlags, settings: &ArgMatches) -> Result<ExitCode, Failure> {
    let launch = Launch::new(&flags.command);
    let inputs = Inputs::new(settings);
    let loaded = inputs.load().map_err(Failure::Settings)?;

    // Standard error is the command's, so only warnings go there unless the user asks for more.
    let wants_info = loaded.is_set("log-level");
    let quiet = move |level| match level {
        LevelFilter::INFO if !wants_info => LevelFilter::WARN,
        chosen => chosen,
    };
    let log_level = quiet(loaded.settings.log.log_level);
    let (log, set_log_level) = log::start(&LogSettings { log_level, ..loaded.settings.log });
    loaded.warnings().iter().for_each(|warning| warn!("{warning}"));

    let mut signals = Signals::listen().map_err(Failure::Other)?;
    let (code, status) = block_on(loaded.settings.server.threads, async {
        let (settings, reserved) = ports::choose(&loaded).map_err(Failure::Other)?;
        let server = Server::new(&settings).map_err(Failure::Settings)?;
        let set_log_level = Box::new(move |level| set_log_level(quiet(level)));
        let reloader =
            Reloader::without_signal(inputs, loaded, set_log_level).map_err(Failure::Other)?;
        let (control, serving) = server.embed(reloader, reserved).map_err(Failure::Other)?;
        tokio::pin!(serving);

        let command = async {
            tokio::select! {
                ready = until_ready(&control, flags.ready_timeout) => ready?,
                signal = signals.next_stop() => return Ok(Err(signals::exit_code(signal))),
            }
            let bootstrap = settings.cluster.bootstrap(settings.server.listen);
            Ok(launch.run(&bootstrap, control.admin_address(), &mut signals).await)
        };
        let ran = tokio::select! {
            ran = command => ran.map_err(Failure::Other)?,
            () = &mut serving => return Err(Failure::Other(anyhow!("weir stopped unasked"))),
        };
        let code = match ran {
            Ok(code) => code,
            Err(never_started) => return Ok((never_started, None)),
        };

        // The command's last requests may be on their way still, and its children may be too.
        control.stop(Urgency::WaitForClients);
        let hurry = async {
            loop {
                signals.next_stop().await;
                control.stop(Urgency::Now);
            }
        };
        tokio::select! {
            () = serving => {}
            () = control.until_nothing_is_at_stake() => {}
            () = hurry => {}
        }
        Ok((code, Some(control.last_status())))
    })?;
    // The log's last lines come before the report.
    drop(log);
    Ok(status.map_or(code, |status| outcome::conclude(code, &status, flags.strict)).into())
}

/// A first try that is still under way is heard out, so that a failure always has its reason.
async fn until_ready(control: &Control, patience: Duration) -> anyhow::Result<()> {
    let began = Instant::now();
    loop {
        match control.readiness() {
            Some(Ok(())) => return Ok(()),
            Some(Err(why)) if began.elapsed() >= patience => {
                return Err(anyhow!("weir is not ready, so the command was not run: {why}"));
            }
            _ => sleep(LOOK_AGAIN).await,
        }
    }
}
