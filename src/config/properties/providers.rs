//! Kafka's built-in config providers, which fill in `${env:NAME}`, `${file:PATH:KEY}` and
//! `${dir:PATH:FILE}`.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::Result;
use regex_lite::Regex;

use super::syntax::{self, Line};
use crate::text;

/// Reads a file that a properties file names.
pub(in crate::config) type Read<'a> = dyn FnMut(&Path) -> Result<Vec<u8>> + 'a;

#[derive(Clone, Copy)]
enum Kind {
    Variable,
    File,
    Directory,
    /// A Java class of someone else's.
    Foreign,
}

#[derive(Default)]
pub(super) struct Providers {
    kinds: BTreeMap<String, Kind>,
    /// By the rest of the line's name, such as `env.param.allowlist.pattern`.
    parameters: BTreeMap<String, String>,
}

impl Providers {
    /// The usual names work undeclared, since Kafka Connect declares them in another file.
    pub fn declared_in(lines: &[Line]) -> Self {
        use Kind::*;
        let usual =
            [("env", Variable), ("file", File), ("dir", Directory), ("directory", Directory)];
        let mut kinds = BTreeMap::from(usual.map(|(name, kind)| (name.to_owned(), kind)));
        let mut parameters = BTreeMap::new();
        for line in lines {
            let Some(name) = line.name.strip_prefix("config.providers.") else { continue };
            let value = syntax::unescape(&line.raw).unwrap_or_default();
            let Some(alias) = name.strip_suffix(".class") else {
                parameters.insert(name.to_owned(), value);
                continue;
            };
            let kind = match syntax::unquote(&value)
                .strip_prefix("org.apache.kafka.common.config.provider.")
            {
                Some("EnvVarConfigProvider") => Variable,
                Some("FileConfigProvider") => File,
                Some("DirectoryConfigProvider") => Directory,
                _ => Foreign,
            };
            kinds.insert(alias.to_owned(), kind);
        }
        Self { kinds, parameters }
    }

    /// What cannot be filled in stays, and is refused only if weir comes to use the value.
    pub fn fill_in(&self, value: &str, read: &mut Read<'_>) -> String {
        syntax::fill_in(value, |inside| self.look_up(inside, read))
    }

    pub fn are_named_in(&self, value: &str) -> bool {
        let mut aliases = value.split("${").skip(1).filter_map(|rest| rest.split_once(':'));
        aliases.any(|(alias, _)| self.kinds.contains_key(&syntax::canonical(alias)))
    }

    fn look_up(&self, inside: &str, read: &mut Read<'_>) -> Option<String> {
        let (alias, rest) = inside.split_once(':')?;
        let alias = syntax::canonical(alias);
        let parameter = |name: &str| self.parameters.get(&format!("{alias}.param.{name}"));
        let mut text_of = |path: &Path| {
            let is_allowed = parameter("allowed.paths").is_none_or(|list| is_within(path, list));
            Some(text::decode(&is_allowed.then(|| read(path))?.ok()?).into_owned())
        };
        match self.kinds.get(&alias)? {
            Kind::Variable => {
                let fits = |pattern| {
                    Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|it| it.is_match(rest))
                };
                parameter("allowlist.pattern").is_none_or(fits).then(|| std::env::var(rest).ok())?
            }
            Kind::File => {
                let (path, key) = rest.split_once(':')?;
                let lines = syntax::lines(&text_of(path.as_ref())?);
                syntax::unescape(&lines.iter().rfind(|line| line.written == key)?.raw)
            }
            Kind::Directory => {
                let (folder, file) =
                    rest.split_once(':').filter(|(_, file)| !file.contains('/'))?;
                Some(
                    text_of(&Path::new(folder).join(file))?
                        .trim_end_matches(['\r', '\n'])
                        .to_owned(),
                )
            }
            Kind::Foreign => None,
        }
    }
}

fn is_within(path: &Path, folders: &str) -> bool {
    !path.components().any(|part| part == Component::ParentDir)
        && folders.split(',').any(|folder| path.starts_with(folder.trim()))
}
