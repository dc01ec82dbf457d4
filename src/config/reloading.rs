//! Loading the settings again, and telling what that changed.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;
use clap::ArgMatches;

use super::{Loaded, Variables, definition, load};
use crate::metrics::lock;
use crate::net::secrets::Files;
use crate::setting::Reloads;

/// Whether the setting of this name is declared with [`Reloads`].
pub(crate) fn is_reloadable(name: &str) -> bool {
    definition(name).is_some_and(|arg| arg.get::<Reloads>().is_some())
}

/// The flags and variables that this process was given. Only the file can change.
pub(crate) struct Inputs {
    flags: ArgMatches,
    variables: Variables,
    /// The properties file as it was first read. It sets nothing reloadable, and may be a pipe.
    properties: Mutex<Files>,
}

impl Inputs {
    pub fn new(flags: &ArgMatches) -> Self {
        let variables = std::env::vars_os().collect();
        Self { flags: flags.clone(), variables, properties: Mutex::default() }
    }

    pub fn load(&self) -> Result<Loaded> {
        load(&self.flags, &self.variables, &mut lock(&self.properties))
    }
}

impl Loaded {
    /// The names of the settings that `other` spells otherwise, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let names: BTreeSet<_> = self.given.keys().chain(other.given.keys()).collect();
        let values = |loaded: &'a Self, name| loaded.given.get(name).map(|given| &given.values);
        names
            .into_iter()
            .filter(move |&name| values(self, name) != values(other, name))
            .map(String::as_str)
    }
}
