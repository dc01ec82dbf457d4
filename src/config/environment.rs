//! The layers of the `WEIR_*` variables.

use std::ffi::OsString;

use anyhow::{Context, Result};

use super::layers::{Layers, Origin, Value};
use super::{definition, nearest_name};
use crate::net::secrets::Source;

const PREFIX: &str = "WEIR_";

/// No setting: it tells `weir top` and its like where a running weir's admin port is.
pub(crate) const ADMIN_VARIABLE: &str = "WEIR_ADMIN";

/// These have no flag, since any user of the machine can read a command line. Each stands in for
/// the setting with the same name and `-file` at the end.
pub(crate) const SECRETS: [&str; 10] = [
    "WEIR_UPSTREAM_PASSWORD",
    "WEIR_UPSTREAM_OAUTH_TOKEN",
    "WEIR_UPSTREAM_OAUTH_CLIENT_SECRET",
    "WEIR_UPSTREAM_OAUTH_CA_PASSWORD",
    "WEIR_UPSTREAM_CA_PASSWORD",
    "WEIR_UPSTREAM_KEY_PASSWORD",
    "WEIR_UPSTREAM_KEY_ENTRY_PASSWORD",
    "WEIR_UPSTREAM_OAUTH_ASSERTION_KEY_PASSWORD",
    "WEIR_UPSTREAM_PROXY_PASSWORD",
    "WEIR_LISTEN_KEY_PASSWORD",
];

pub(super) type Variables = Vec<(OsString, OsString)>;

/// An unknown variable may be meant for another program, so it only gets a warning.
pub(super) fn offer(variables: &Variables, layers: &mut Layers) -> Result<()> {
    for (variable, value) in ours(variables)? {
        let name = setting_of(variable);
        if definition(&name).is_some() {
            let origin = Origin::Variable(variable.to_owned());
            layers.offer(&name, origin, Ok(Value::word(value.trim())))?;
        } else if !SECRETS.contains(&variable) && variable != ADMIN_VARIABLE {
            let hint =
                nearest_name(&name).map(|name| format!(": did you mean {}?", variable_of(&name)));
            layers
                .warnings
                .push(format!("{variable} is not a setting{}", hint.unwrap_or_default()));
        }
    }
    Ok(())
}

pub(super) fn offer_secrets(variables: &Variables, layers: &mut Layers) -> Result<()> {
    for (variable, value) in ours(variables)? {
        if SECRETS.contains(&variable) {
            let origin = Origin::Variable(variable.to_owned());
            let secret = Value::Secret(Source::fixed(variable, value));
            layers.offer(&(setting_of(variable) + "-file"), origin, Ok(secret))?;
        }
    }
    Ok(())
}

/// The variables that someone has set for weir.
fn ours(variables: &Variables) -> Result<Vec<(&str, &str)>> {
    let mut ours = Vec::new();
    for (variable, value) in variables {
        let Some(variable) = variable.to_str().filter(|name| name.starts_with(PREFIX)) else {
            continue;
        };
        let value = value.to_str().with_context(|| format!("{variable} is not valid UTF-8"))?;
        // Templates leave a variable empty to mean that it is not set.
        if !value.trim().is_empty() && !is_service_link(variable, value) {
            ours.push((variable, value));
        }
    }
    Ok(ours)
}

fn setting_of(variable: &str) -> String {
    variable[PREFIX.len()..].to_ascii_lowercase().replace('_', "-")
}

fn variable_of(name: &str) -> String {
    format!("{PREFIX}{}", name.to_ascii_uppercase().replace('-', "_"))
}

/// Kubernetes sets these for every Service named `weir` or `weir-something`.
fn is_service_link(variable: &str, value: &str) -> bool {
    let is_url = ["tcp://", "udp://", "sctp://"].iter().any(|scheme| value.starts_with(scheme));
    let has_port_number =
        variable.split("_PORT_").skip(1).any(|rest| rest.starts_with(char::is_numeric));
    variable.ends_with("_SERVICE_HOST")
        || variable.contains("_SERVICE_PORT")
        || has_port_number
        || (variable.ends_with("_PORT") && is_url)
}
