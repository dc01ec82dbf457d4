//! The command line.

mod log;
mod run;

use std::process::ExitCode;

use clap::Command;

use crate::config;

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
    let run = config::with_flags(Command::new("run")).about("Run the proxy").after_help(
        "Each flag is also a variable and a config key: --max-connections, \
         WEIR_MAX_CONNECTIONS, max-connections.",
    );
    Command::new("weir")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run)
}
