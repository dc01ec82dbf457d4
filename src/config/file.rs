//! Settings from a TOML file, whose keys are the flags' names.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction};
use toml::{Table, Value};

use super::{Given, Layer, Source, definitions, nearest_name};

pub(super) fn read(path: &Path) -> Result<Layer> {
    let bytes =
        std::fs::read(path).with_context(|| format!("cannot read --config {}", path.display()))?;
    parse(&bytes, path).with_context(|| path.display().to_string())
}

pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Layer> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text
        .context("the file is not UTF-8 text: save it as UTF-8")?
        .trim_start_matches('\u{feff}');
    // toml's own message quotes the line, which might hold something that was meant to be secret.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {} is not TOML: {}", before.matches('\n').count() + 1, error.message())
    })?;

    let (definitions, mut layer) = (definitions(), Layer::new());
    for (key, value) in table {
        let name = key.replace('_', "-");
        ensure!(name != "config", "a config file cannot name another: remove `config`");
        let Some(arg) = definitions.get_arguments().find(|arg| arg.get_long() == Some(&name))
        else {
            match nearest_name(&name.to_lowercase()).filter(|_| !value.is_table()) {
                Some(nearest) => bail!("unknown key `{key}`: did you mean `{nearest}`?"),
                None => bail!(
                    "unknown key `{key}`: keys are the flags of `weir run --help`, with no sections"
                ),
            }
        };
        let values = values(arg, value).with_context(|| format!("key `{key}`"))?;
        let earlier = layer.insert(name, Given { values, source: Source::File(path.to_owned()) });
        ensure!(earlier.is_none(), "key `{key}` is set twice, with `-` and with `_`: keep one");
    }
    Ok(layer)
}

/// A repeatable flag takes an array, or a table for its `KEY=VALUE` pairs.
fn values(arg: &Arg, value: Value) -> Result<Vec<String>> {
    let is_repeatable = matches!(arg.get_action(), ArgAction::Append);
    match value {
        Value::Array(items) if is_repeatable => items.into_iter().map(scalar).collect(),
        Value::Table(pairs) if is_repeatable => {
            pairs.into_iter().map(|(key, value)| Ok(format!("{key}={}", scalar(value)?))).collect()
        }
        value => Ok(vec![scalar(value)?]),
    }
}

fn scalar(value: Value) -> Result<String> {
    Ok(match value {
        Value::String(text) => text,
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(switch) => switch.to_string(),
        other => bail!("found {}, where a string, a number or a boolean belongs", other.type_str()),
    })
}
