//! The layer of the `--config` file: TOML, whose keys are the flags' names.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction};
use toml::Spanned;
use toml::de::DeValue;

use super::layers::{Layers, Origin, Value};
use super::{definition, nearest_name};
use crate::text;
use crate::toml_file::TomlFile;

pub(super) fn offer(path: &Path, bytes: &[u8], layers: &mut Layers) -> Result<()> {
    let name_file = || path.display().to_string();
    let text = text::decode(bytes);
    let file = TomlFile(&text);
    let mut seen = BTreeSet::new();
    for (key, value) in &file.table().with_context(name_file)? {
        let (name, arg) = setting_for(key.get_ref(), value.get_ref(), &mut seen)
            .with_context(|| format!("{}: line {}", name_file(), file.line_of(key)))?;
        let words =
            words(&file, arg, value).with_context(|| format!("{}: key `{key}`", name_file()));
        layers.offer(&name, Origin::ConfigFile(path.to_owned()), words.map(Value::Words))?;
    }
    Ok(())
}

fn setting_for(
    key: &str,
    value: &DeValue,
    seen: &mut BTreeSet<String>,
) -> Result<(String, &'static Arg)> {
    let name = key.replace('_', "-");
    ensure!(name != "config", "a config file cannot name another: remove `config`");
    ensure!(seen.insert(name.clone()), "key `{key}` is set twice, with `-` and with `_`: keep one");
    if let Some(arg) = definition(&name) {
        return Ok((name, arg));
    }
    match nearest_name(&name.to_lowercase()).filter(|_| !value.is_table()) {
        Some(nearest) => bail!("unknown key `{key}`: did you mean `{nearest}`?"),
        None => {
            bail!("unknown key `{key}`: keys are the flags of `weir run --help`, with no sections")
        }
    }
}

/// A repeatable flag takes an array, or a table for its `KEY=VALUE` pairs.
fn words(file: &TomlFile<'_>, arg: &Arg, value: &Spanned<DeValue>) -> Result<Vec<String>> {
    let is_repeatable = matches!(arg.get_action(), ArgAction::Append);
    match value.get_ref() {
        DeValue::Array(items) if is_repeatable => {
            items.iter().map(|item| word(file, "", item)).collect()
        }
        DeValue::Table(pairs) if is_repeatable => {
            pairs.iter().map(|(key, value)| word(file, &format!("{key}="), value)).collect()
        }
        _ => Ok(vec![word(file, "", value)?]),
    }
}

fn word(file: &TomlFile<'_>, prefix: &str, value: &Spanned<DeValue>) -> Result<String> {
    let word = scalar(value.get_ref()).and_then(|scalar| {
        let word = format!("{prefix}{scalar}");
        ensure!(!text::is_damaged(&word), text::DAMAGED);
        Ok(word)
    });
    word.with_context(|| format!("line {}", file.line_of(value)))
}

fn scalar(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix())?.to_string(),
        DeValue::Float(number) => number.as_str().parse::<f64>()?.to_string(),
        DeValue::Boolean(switch) => switch.to_string(),
        other => bail!("found {}, where a string, a number or a boolean belongs", other.type_str()),
    })
}
