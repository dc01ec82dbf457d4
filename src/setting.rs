//! What a setting can declare about itself beside its flag, with `#[arg(add = ...)]`.
//!
//! ```text
//! /// Let clients consume, and refuse all else
//! #[arg(long, add = Reloads)]
//! read_only: bool,
//! ```
//!
//! A `bool` is a switch that `=false` turns off. Give it `default_value = "true"` to start it on.

use std::ffi::OsStr;
use std::str::FromStr;

use clap::builder::{ArgExt, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Command, Error};

use crate::address::Seeds;

/// A change in the config file takes effect without a restart. The code that uses such a setting
/// must take it from the rules, which each reload builds anew.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reloads;

impl ArgExt for Reloads {}

/// The value may have a secret in it, as a URL may. The function gives what is safe to show, built
/// from the parts that it could parse, or `None` to hide it all.
///
/// Such a setting must be a `String` to clap, whose errors quote the value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MayHoldSecret(pub fn(&str) -> Option<String>);

impl ArgExt for MayHoldSecret {}

/// Parses a list of brokers. People paste URLs and connection strings there, so a wrong value that
/// has room for a password is refused without being quoted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeedsParser;

impl TypedValueParser for SeedsParser {
    type Value = Seeds;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Seeds, Error> {
        Seeds::from_str.parse_ref(command, arg, value).map_err(|error| {
            let fix = "--upstream takes only HOST:PORT,HOST:PORT: give any login with \
                       --upstream-sasl, --upstream-username and --upstream-password-file\n";
            let has_login = value.as_encoded_bytes().iter().any(|byte| b"@=".contains(byte));
            if has_login { Error::raw(ErrorKind::ValueValidation, fix) } else { error }
        })
    }
}
