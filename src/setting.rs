//! What a setting can declare about itself beside its flag, with `#[arg(add = ...)]`.
//!
//! ```text
//! /// Let clients consume, and refuse all else
//! #[arg(long, add = Reloads)]
//! read_only: bool,
//! ```
//!
//! A `bool` is a switch that `=false` turns off. Give it `default_value = "true"` to start it on.

use clap::builder::ArgExt;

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
