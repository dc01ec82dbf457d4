//! Settings from `WEIR_*` variables.

use std::ffi::OsString;

use anyhow::{Context, Result};

use super::security::is_secret_variable;
use super::{Given, Layer, Source, definitions, nearest_name};

const PREFIX: &str = "WEIR_";

pub(crate) type Variables = Vec<(OsString, OsString)>;

/// Returns warnings too: an unknown variable may be meant for something else, so it is no error.
pub(super) fn read(variables: &Variables) -> Result<(Layer, Vec<String>)> {
    let definitions = definitions();
    let (mut layer, mut warnings) = (Layer::new(), Vec::new());
    for (variable, value) in variables {
        let Some(variable) = variable.to_str().filter(|name| name.starts_with(PREFIX)) else {
            continue;
        };
        let value = value.to_str().with_context(|| format!("{variable} is not valid UTF-8"))?;
        // Templates leave a variable empty to mean that it is not set.
        if value.trim().is_empty()
            || is_service_link(variable, value)
            || is_secret_variable(variable)
        {
            continue;
        }
        let name = variable[PREFIX.len()..].to_ascii_lowercase().replace('_', "-");
        if definitions.get_arguments().any(|arg| arg.get_long() == Some(&name)) {
            let source = Source::Variable(variable.to_owned());
            layer.insert(name, Given { values: vec![value.trim().to_owned()], source });
        } else {
            let hint =
                nearest_name(&name).map(|name| format!(": did you mean {}?", variable_of(&name)));
            warnings.push(format!("{variable} is not a setting{}", hint.unwrap_or_default()));
        }
    }
    Ok((layer, warnings))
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
