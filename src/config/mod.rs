//! Every setting is defined once, as a flag. Its variable and its key follow from the flag's name.
//!
//! Flags, variables, the config file and a client's properties file are layers, in that order.
//! `inputs` reads them, and `layers` decides between them.

mod effective;
mod environment;
mod file;
mod inputs;
mod layers;
mod log;
mod properties;
mod security;
mod server;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, Command};

pub(crate) use effective::{Effective, Shown};
use environment::Variables;
pub(crate) use environment::{ADMIN_VARIABLE, SECRETS as SECRET_VARIABLES};
pub(crate) use inputs::{Inputs, Loaded};
pub(crate) use log::{LogFormat, LogSettings};
use security::SecuritySettings;
pub(crate) use server::{DrainSettings, ServerSettings};

use crate::cluster::ClusterSettings;
use crate::filters::FilterSettings;
use crate::flow::FlowSettings;
use crate::net::DialSettings;
use crate::setting::Reloads;

/// What a new user needs, which `--help` lists before the topics.
const FIRST: [&str; 4] = ["upstream", "upstream-properties", "listen", "config"];

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Settings {
    /// Read settings from this TOML file. Flags and WEIR_* variables override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterSettings,
    #[command(flatten)]
    pub dial: DialSettings,
    #[command(flatten)]
    pub security: SecuritySettings,
    #[command(flatten)]
    pub server: ServerSettings,
    #[command(flatten)]
    pub flow: FlowSettings,
    #[command(flatten)]
    pub filters: FilterSettings,
    #[command(flatten)]
    pub drain: DrainSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

/// Adds every setting's flag to `command`.
pub(crate) fn with_flags(command: Command) -> Command {
    Settings::augment_args(command)
        .args_override_self(true)
        .mut_args(two_way_switch)
        .mut_args(take_pasted_pem)
        .mut_args(list_first)
}

/// Whether the setting of this name is declared with [`Reloads`].
pub(crate) fn is_reloadable(name: &str) -> bool {
    definition(name).is_some_and(|arg| arg.get::<Reloads>().is_some())
}

fn names_a_file(arg: &Arg) -> bool {
    arg.get_value_names().is_some_and(|names| names == ["FILE"])
}

/// PEM begins with dashes, so clap would take a pasted key for an unknown flag, and quote it.
fn take_pasted_pem(arg: Arg) -> Arg {
    if names_a_file(&arg) { arg.allow_hyphen_values(true) } else { arg }
}

fn list_first(arg: Arg) -> Arg {
    match FIRST.iter().position(|&name| arg.get_long() == Some(name)) {
        Some(position) => arg.help_heading(None).display_order(position),
        None => arg,
    }
}

/// Lets a switch take `=false`, so that a flag can undo what a file or the default turns on.
fn two_way_switch(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let starts_on = arg.get_default_values().iter().any(|value| value == "true");
    arg.action(ArgAction::Set)
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .num_args(0..=1)
        .require_equals(true)
        .default_value(starts_on.to_string())
        .default_missing_value("true")
        .hide_default_value(!starts_on)
        .hide_possible_values(true)
}

fn definitions() -> Command {
    with_flags(Command::new("weir")).no_binary_name(true).disable_help_flag(true)
}

/// The setting whose flag is `--name`.
fn definition(name: &str) -> Option<&'static Arg> {
    static DEFINITIONS: LazyLock<Command> = LazyLock::new(definitions);
    DEFINITIONS.get_arguments().find(|arg| arg.get_long() == Some(name))
}

/// The flag whose name is nearest to a misspelt one.
fn nearest_name(name: &str) -> Option<String> {
    let definitions = definitions();
    let names = definitions.get_arguments().filter_map(Arg::get_long);
    let scored = names.map(|known| (strsim::jaro_winkler(name, known), known));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| nearest.to_owned())
}
