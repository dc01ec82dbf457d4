//! The layer of the `--config` file: TOML, whose keys are the flags' names.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::layers::{Layers, Origin, Value};
use super::{definition, nearest_name};
use crate::text;

pub(super) fn offer(path: &Path, bytes: &[u8], layers: &mut Layers) -> Result<()> {
    let name_file = || path.display().to_string();
    let text = text::decode(bytes);
    let file = File(&text);
    let mut seen = BTreeSet::new();
    for (key, value) in &file.table().with_context(name_file)? {
        let (name, arg) = setting_for(key.get_ref(), value.get_ref(), &mut seen)
            .with_context(|| format!("{}: line {}", name_file(), file.line_at(key.span().start)))?;
        let words = file.words(arg, value).with_context(|| format!("{}: key `{key}`", name_file()));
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

/// The file's text, which turns a position into a line number.
struct File<'a>(&'a str);

impl<'a> File<'a> {
    fn table(&self) -> Result<DeTable<'a>> {
        // toml's own message quotes the line, which might hold a secret.
        DeTable::parse(self.0).map(Spanned::into_inner).map_err(|error| {
            let number = self.line_at(error.span().map_or(0, |span| span.start));
            let line = self.0.lines().nth(number - 1).unwrap_or_default();
            anyhow!("line {number} is not TOML: {}{}", error.message(), unseen_cause(line))
        })
    }

    fn line_at(&self, position: usize) -> usize {
        self.0.get(..position).unwrap_or_default().matches('\n').count() + 1
    }

    /// A repeatable flag takes an array, or a table for its `KEY=VALUE` pairs.
    fn words(&self, arg: &Arg, value: &Spanned<DeValue>) -> Result<Vec<String>> {
        let is_repeatable = matches!(arg.get_action(), ArgAction::Append);
        match value.get_ref() {
            DeValue::Array(items) if is_repeatable => {
                items.iter().map(|item| self.word("", item)).collect()
            }
            DeValue::Table(pairs) if is_repeatable => {
                pairs.iter().map(|(key, value)| self.word(&format!("{key}="), value)).collect()
            }
            _ => Ok(vec![self.word("", value)?]),
        }
    }

    fn word(&self, prefix: &str, value: &Spanned<DeValue>) -> Result<String> {
        let word = scalar(value.get_ref()).and_then(|scalar| {
            let word = format!("{prefix}{scalar}");
            ensure!(!text::is_damaged(&word), text::DAMAGED);
            Ok(word)
        });
        word.with_context(|| format!("line {}", self.line_at(value.span().start)))
    }
}

/// What is wrong with a line that may look right in an editor.
fn unseen_cause(line: &str) -> &'static str {
    if text::is_damaged(line) || line.contains('\0') {
        ", and the file must be saved as UTF-8"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        ": replace its no-break spaces with plain ones"
    } else {
        ""
    }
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
