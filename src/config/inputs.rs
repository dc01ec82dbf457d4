//! Reads the layers in their order, at start and again for each reload.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use clap::ArgMatches;
use clap::parser::ValueSource;

use super::layers::{Layers, Origin, Value};
use super::{Settings, Variables, definitions, environment, file, properties, security};
use crate::lock::lock;
use crate::net::secrets::Files;

/// The flags and variables that this process was given. Only the config file can change.
pub(crate) struct Inputs {
    flags: ArgMatches,
    variables: Variables,
    /// A client's files as they were first read. They set nothing reloadable, and may be pipes.
    properties: Mutex<Files>,
}

#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub settings: Settings,
    pub(super) layers: Layers,
}

impl Inputs {
    /// `flags` are the matches of a command from [`super::with_flags`].
    pub fn new(flags: &ArgMatches) -> Self {
        Self::with_variables(flags, std::env::vars_os().collect())
    }

    pub(super) fn with_variables(flags: &ArgMatches, variables: Variables) -> Self {
        Self { flags: flags.clone(), variables, properties: Mutex::default() }
    }

    pub fn load(&self) -> Result<Loaded> {
        let mut layers = Layers::default();
        self.offer_flags(&mut layers)?;
        environment::offer(&self.variables, &mut layers)?;
        if let Some(path) = layers.path("config") {
            let bytes = Files::default().read(&path).context("--config")?;
            file::offer(&path, &bytes, &mut layers)?;
        }
        // A secret's file comes before its variable, whichever layer above names the file.
        environment::offer_secrets(&self.variables, &mut layers)?;
        let read = &mut |path: &Path| lock(&self.properties).read(path);
        if let Some(path) = layers.path("upstream-properties") {
            properties::offer(&path, read, &mut layers)?;
        }
        properties::offer_jaas(read, &mut layers)?;
        let settings = layers.settings()?;
        security::check(&settings)?;
        Ok(Loaded { settings, layers })
    }

    fn offer_flags(&self, layers: &mut Layers) -> Result<()> {
        for arg in definitions().get_arguments() {
            let id = arg.get_id().as_str();
            if self.flags.value_source(id) == Some(ValueSource::CommandLine)
                && let (Some(name), Some(raw)) = (arg.get_long(), self.flags.get_raw(id))
            {
                let words = raw.map(|word| word.to_str().map(str::to_owned));
                let words = words.collect::<Option<_>>();
                let words = words.with_context(|| format!("--{name} is not valid UTF-8"));
                layers.offer(name, Origin::Flag, words.map(Value::Words))?;
            }
        }
        Ok(())
    }
}

impl Loaded {
    /// To be logged once the log is set up.
    pub fn warnings(&self) -> &[String] {
        &self.layers.warnings
    }

    /// Whether any layer gives this setting, so that it is not left to its default.
    pub fn is_set(&self, name: &str) -> bool {
        self.layers.has(name)
    }

    /// Whether the config file decides any setting.
    pub fn uses_config_file(&self) -> bool {
        self.layers.given.values().any(|given| matches!(given.origin, Origin::ConfigFile(_)))
    }

    /// The names of the settings that `other` spells differently, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let (ours, theirs) = (&self.layers.given, &other.layers.given);
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let differs = move |name: &&String| {
            ours.get(*name).map(|given| &given.value) != theirs.get(*name).map(|given| &given.value)
        };
        names.into_iter().filter(differs).map(String::as_str)
    }
}

/// The settings follow from the layers.
impl PartialEq for Loaded {
    fn eq(&self, other: &Self) -> bool {
        self.layers == other.layers
    }
}

/// One file's settings alone. No file that it names is opened.
#[cfg(any(test, fuzzing))]
impl Loaded {
    pub fn from_toml(bytes: &[u8]) -> Result<Self> {
        let mut layers = Layers::default();
        file::offer("weir.toml".as_ref(), bytes, &mut layers)?;
        Ok(Self { settings: layers.settings()?, layers })
    }

    pub fn from_properties(bytes: &[u8]) -> Result<Self> {
        let mut layers = Layers::default();
        let mut only = Some(bytes.to_vec());
        properties::offer("".as_ref(), &mut |_| only.take().context("no such file"), &mut layers)?;
        Ok(Self { settings: layers.settings()?, layers })
    }
}
