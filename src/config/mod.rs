//! Every setting is defined once, as a flag. Its variable and its key follow from the flag's name.

mod effective;
mod environment;
mod file;
mod log;
pub(crate) mod properties;
mod reloading;
mod security;
mod server;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

pub(crate) use effective::{Effective, Shown};
pub(crate) use environment::Variables;
pub(crate) use log::{LogFormat, LogSettings};
pub(crate) use reloading::{Inputs, is_reloadable};
use security::SecuritySettings;
pub(crate) use server::{DrainSettings, ServerSettings};

use crate::cluster::ClusterSettings;
use crate::fetch::FetchSettings;
use crate::flow::{FlowSettings, LimitSettings};
use crate::net::DialSettings;
use crate::net::secrets::Files;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Settings {
    /// Read settings from this TOML file. Flags and WEIR_* variables come before it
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
    pub limits: LimitSettings,
    #[command(flatten)]
    pub drain: DrainSettings,
    #[command(flatten)]
    pub fetch: FetchSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

#[cfg(any(test, fuzzing))]
impl Settings {
    /// A file's settings alone, with none of the files that they name.
    pub fn from_toml(bytes: &[u8]) -> Result<Self> {
        parse(&file::parse(bytes, "weir.toml".as_ref())?)
    }
}

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Flag,
    Variable(String),
    File(PathBuf),
}

/// A setting as someone wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Given {
    pub values: Vec<String>,
    pub source: Source,
}

/// By flag name, without the dashes.
type Layer = BTreeMap<String, Given>;

#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub settings: Settings,
    pub given: Layer,
    /// To be logged once the log is set up.
    pub warnings: Vec<String>,
}

/// Adds every setting's flag to `command`.
pub(crate) fn with_flags(command: Command) -> Command {
    Settings::augment_args(command).args_override_self(true).mut_args(two_way_switch)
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

/// Lays `flags`, as a command from [`with_flags`] matched them, over the variables and the file.
fn load(flags: &ArgMatches, variables: &Variables, files: &mut Files) -> Result<Loaded> {
    let (mut given, mut warnings) = environment::read(variables)?;
    given.extend(flag_layer(flags));
    if let Some(path) = given.get("config").and_then(|given| given.values.last()) {
        for (name, from_file) in file::read(path.as_ref())? {
            match given.get(&name) {
                None => _ = given.insert(name, from_file),
                Some(first) if first.values == from_file.values => {}
                Some(Given { source, .. }) => warnings.push(format!(
                    "`{name}` in {} has no effect, since {source} sets it too",
                    from_file.source
                )),
            }
        }
    }
    for (name, one) in &given {
        check(name, one)?;
    }
    let mut settings = parse(&given)?;
    warnings.extend(security::complete(&mut settings, variables, files)?);
    Ok(Loaded { settings, given, warnings })
}

fn parse(given: &Layer) -> Result<Settings> {
    let words = given.iter().flat_map(|(name, given)| words(name, given));
    Ok(Settings::from_arg_matches(&definitions().try_get_matches_from(words)?)?)
}

fn definitions() -> Command {
    with_flags(Command::new("weir")).no_binary_name(true).disable_help_flag(true)
}

/// The setting whose flag is `--name`.
fn definition(name: &str) -> Option<&'static Arg> {
    static DEFINITIONS: LazyLock<Command> = LazyLock::new(definitions);
    DEFINITIONS.get_arguments().find(|arg| arg.get_long() == Some(name))
}

fn flag_layer(flags: &ArgMatches) -> Layer {
    let given = |arg: &Arg| {
        let id = arg.get_id().as_str();
        flags.value_source(id).filter(|source| *source == ValueSource::CommandLine)?;
        let values = flags.get_raw(id)?.map(|value| value.to_string_lossy().into_owned());
        Some((arg.get_long()?.to_owned(), Given { values: values.collect(), source: Source::Flag }))
    };
    definitions().get_arguments().filter_map(given).collect()
}

fn words(name: &str, given: &Given) -> impl Iterator<Item = String> {
    given.values.iter().map(move |value| format!("--{name}={value}"))
}

/// Parses one setting alone, so that an error can say where its value came from.
fn check(name: &str, given: &Given) -> Result<()> {
    let Err(error) = definitions().try_get_matches_from(words(name, given)) else { return Ok(()) };
    if error.kind() == clap::error::ErrorKind::MissingRequiredArgument {
        return Ok(());
    }
    let message = error.to_string();
    let lines = message.lines().take_while(|line| !line.is_empty()).map(str::trim);
    let message = lines.collect::<Vec<_>>().join(" ");
    Err(anyhow!("{} (`{name}` is set by {})", message.trim_start_matches("error: "), given.source))
}

/// The flag whose name is nearest to a misspelt one.
fn nearest_name(name: &str) -> Option<String> {
    let definitions = definitions();
    let names = definitions.get_arguments().filter_map(Arg::get_long);
    let scored = names.map(|known| (strsim::jaro_winkler(name, known), known));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| nearest.to_owned())
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("a flag"),
            Self::Variable(name) => f.write_str(name),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
