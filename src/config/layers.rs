//! The one rule of precedence: the first layer to set a setting decides it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Arg, FromArgMatches};

use super::{Settings, definition, definitions, names_a_file};
use crate::net::secrets::Source;

/// The layer that a value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Flag,
    Variable(String),
    ConfigFile(PathBuf),
    Properties(PathBuf),
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// As they would follow the flag on a command line. A repeatable flag may have several.
    Words(Vec<String>),
    /// Takes the place of the file that the flag would name, and is never shown.
    Secret(Source),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Given {
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Layers {
    /// By flag name, without the dashes.
    pub given: BTreeMap<String, Given>,
    pub warnings: Vec<String>,
}

impl Layers {
    /// Sets `name`, unless an earlier layer has. A value that loses may be faulty without harm.
    pub fn offer(&mut self, name: &str, origin: Origin, value: Result<Value>) -> Result<()> {
        if let Some(winner) = self.given.get(name) {
            // Someone who edits the config file expects a reload to take the change up.
            if matches!(origin, Origin::ConfigFile(_))
                && !value.is_ok_and(|value| value == winner.value)
            {
                let winner = &winner.origin;
                self.warnings.push(format!(
                    "`{name}` in {origin} has no effect, since {winner} sets it too"
                ));
            }
            return Ok(());
        }
        let given = Given { value: value?, origin };
        // An empty list adds no word to the command line, so it leaves the setting unset.
        if !given.words().is_empty() {
            check(name, &given)?;
            self.given.insert(name.to_owned(), given);
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    /// The file that a setting such as `config` names.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.given.get(name)?.words().pop().map(PathBuf::from)
    }

    /// What the layers so far come to, with the defaults for the rest.
    pub fn settings(&self) -> Result<Settings> {
        Ok(parse(self.given.iter().map(|(name, given)| (name.as_str(), given)).collect())?)
    }
}

impl Value {
    pub fn word(text: impl ToString) -> Self {
        Self::Words(vec![text.to_string()])
    }
}

impl Given {
    fn words(&self) -> Vec<String> {
        match &self.value {
            Value::Words(words) => words.clone(),
            Value::Secret(source) => vec![source.to_string()],
        }
    }

    /// Makes the flag's parser take this value as it is.
    fn fit(&self, arg: Arg) -> Arg {
        match (&self.value, &self.origin) {
            (Value::Secret(source), _) => {
                let source = source.clone();
                arg.value_parser(move |_: &str| Ok::<_, Infallible>(source.clone()))
            }
            // Its lists are split already, and their items may have commas.
            (_, Origin::Properties(_)) => arg.value_delimiter(None),
            _ => arg,
        }
    }
}

fn parse(all: BTreeMap<&str, &Given>) -> Result<Settings, clap::Error> {
    let command =
        definitions().mut_args(|arg| match arg.get_long().and_then(|name| all.get(name)) {
            Some(given) => given.fit(arg),
            None => arg,
        });
    let words = all.iter().flat_map(|(name, given)| {
        given.words().into_iter().map(move |word| format!("--{name}={word}"))
    });
    Settings::from_arg_matches(&command.try_get_matches_from(words)?)
}

/// Parses one setting alone, so that an error can say where its value came from.
fn check(name: &str, given: &Given) -> Result<()> {
    let set_by = format!("`{name}` is set by {}", given.origin);
    if definition(name).is_some_and(names_a_file) {
        given
            .words()
            .iter()
            .try_for_each(|word| check_file_name(word))
            .map_err(|fault| anyhow!("--{name} takes the name of a file, {fault} ({set_by})"))?;
    }

    let Err(error) = parse([(name, given)].into()) else { return Ok(()) };
    if error.kind() == clap::error::ErrorKind::MissingRequiredArgument {
        return Ok(());
    }
    let message = error.to_string();
    let lines = message.lines().take_while(|line| !line.is_empty()).map(str::trim);
    let message = lines.collect::<Vec<_>>().join(" ");
    Err(anyhow!("{} ({set_by})", message.trim_start_matches("error: ")))
}

/// A file's name is shown in many places, so a private key must not pass for one.
fn check_file_name(word: &str) -> Result<(), &'static str> {
    if word.contains('\n') || word.contains("-----BEGIN ") {
        Err("not its contents")
    } else if word.starts_with("--") {
        Err("but another flag follows it")
    } else {
        Ok(())
    }
}

/// Secrets are equal if they are kept in the same place.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Words(ours), Self::Words(theirs)) => ours == theirs,
            (Self::Secret(ours), Self::Secret(theirs)) => ours.to_string() == theirs.to_string(),
            _ => false,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("a flag"),
            Self::Variable(name) => f.write_str(name),
            Self::ConfigFile(path) | Self::Properties(path) => path.display().fmt(f),
        }
    }
}
