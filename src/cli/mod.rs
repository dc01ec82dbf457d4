//! The command line.

mod check;
mod doctor;
mod exec;
mod fault;
mod locate;
mod log;
mod run;
mod show_config;
mod source;
mod tap;
#[cfg_attr(not(feature = "live-top"), expect(dead_code, reason = "some is for top's live view"))]
mod text;
mod top;
mod users;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use clap_complete::Shell;

use crate::config;
use doctor::DoctorFlags;
use exec::ExecFlags;
use fault::FaultFlags;
use tap::TapFlags;
use top::TopFlags;
use users::UsersFlags;

const ABOUT: &str = "\
weir is a proxy that runs beside your Kafka clients, with no change to their code. It:
  - takes TLS, passwords and tokens out of your applications
  - keeps one busy client or one slow broker from holding up the rest
  - shows whether the application or a broker is the slow one
  - gives each client its own login, and only its own topics
  - lets you limit a client's rate, or look at production read-only";

const EXAMPLES: &str = "\
Examples:
  weir check --upstream kafka-1:9092   Try every broker, and show which port each will get
  weir run --upstream kafka-1:9092     Serve clients on 127.0.0.1:19092
  weir run --upstream-properties FILE  The same, with the TLS and login of a client's file
  weir exec --upstream HOST -- pytest  Run one command, with a weir of its own
  weir doctor                          See what your applications do wrong, and the fix
  weir top                             See who is slow, and why";

const RUN_EXAMPLES: &str = "\
Each flag is also a variable and a config key: --max-connections, WEIR_MAX_CONNECTIONS,
max-connections.

Examples:
  Beside an application:
    weir run --upstream kafka-1:9092,kafka-2:9092
  With the TLS and SASL settings that a client already has:
    weir run --upstream-properties client.properties
  Holding batch jobs to 5 MiB/s each:
    weir run --upstream kafka-1:9092 --limit-produce-rate 'batch-*=5MiB'
  Looking at production safely:
    weir run --upstream kafka-1:9092 --read-only";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(weir completions bash)
  weir completions zsh > ~/.zfunc/_weir
  weir completions fish > ~/.config/fish/completions/weir.fish";

/// Why a command failed, which decides the exit code.
#[derive(Debug)]
enum Failure {
    /// Exits with 2, as clap does for a wrong flag.
    Settings(anyhow::Error),
    Other(anyhow::Error),
}

/// Runs the `weir` command with this process's arguments and environment.
pub fn main() -> ExitCode {
    let matches = command().get_matches();
    let outcome = match matches.subcommand() {
        Some(("run", flags)) => run::run(flags),
        Some(("check", flags)) => check::run(flags, flags.get_flag("offline")),
        Some(("exec", flags)) => {
            match exec::run(&ExecFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit()), flags)
            {
                Ok(code) => return code,
                Err(failure) => Err(failure),
            }
        }
        Some(("fault", flags)) => {
            fault::run(&FaultFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit()))
        }
        Some(("doctor", flags)) => {
            doctor::run(DoctorFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit()))
        }
        Some(("config", flags)) => show_config::run(flags),
        Some(("top", flags)) => {
            top::run(TopFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit()))
        }
        Some(("tap", flags)) => {
            tap::run(&TapFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit()))
        }
        Some(("users", flags)) => {
            let flags = UsersFlags::from_arg_matches(flags).unwrap_or_else(|e| e.exit());
            users::run(flags).map_err(Failure::Other)
        }
        Some(("completions", flags)) => completions(flags).map_err(Failure::Other),
        _ => unreachable!("clap requires a known subcommand"),
    };
    let (error, code) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Settings(error)) => (error, 2),
        Err(Failure::Other(error)) => (error, 1),
    };
    eprintln!("error: {error:#}");
    ExitCode::from(code)
}

fn command() -> Command {
    // Each copy of the settings takes 100 KiB, which the process would keep.
    let with_settings = |name| Command::new(name).defer(config::with_flags);
    let shell = Arg::new("shell").value_name("SHELL").required(true);
    Command::new("weir")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            with_settings("run")
                .about("Run the proxy, then point bootstrap.servers at --listen")
                .after_help(RUN_EXAMPLES),
            Command::new("exec")
                .defer(|command| exec::describe(config::with_flags(command)))
                .about("Run a command through a weir of its own, on free ports"),
            FaultFlags::augment_args(Command::new("fault"))
                .about("Add, list or clear the faults that a running weir injects")
                .after_help(fault::EXAMPLES),
            Command::new("check")
                .defer(|command| config::with_flags(command).arg(offline()))
                .about("Try the settings of `run` against every broker"),
            with_settings("config").about("Print each setting of `run`, and where it comes from"),
            DoctorFlags::augment_args(Command::new("doctor"))
                .about("Name what is wrong with the applications of a running weir, and the fix"),
            TopFlags::augment_args(Command::new("top"))
                .about("Show a running weir's clients and brokers, and what holds them up"),
            TapFlags::augment_args(Command::new("tap"))
                .about("Print a line for each request that passes through a running weir")
                .after_help(tap::EXAMPLES),
            UsersFlags::augment_args(Command::new("users"))
                .about("Add and remove the users who may log in at weir")
                .after_help(users::EXAMPLES),
            Command::new("completions")
                .about("Print a completion script for a shell")
                .arg(shell.value_parser(value_parser!(Shell)))
                .after_help(COMPLETION_EXAMPLES),
        ])
}

fn offline() -> Arg {
    Arg::new("offline")
        .long("offline")
        .action(ArgAction::SetTrue)
        .help_heading(None)
        .help("Only validate the settings, and connect to nothing")
}

fn completions(flags: &ArgMatches) -> Result<()> {
    let shell = *flags.get_one::<Shell>("shell").context("name a shell")?;
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "weir", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// A closed pipe is not an error, so that `weir config | head` succeeds.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the output"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_commands_are_well_formed() {
        super::command().debug_assert();
    }
}
