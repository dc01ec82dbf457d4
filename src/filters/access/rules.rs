//! The `--access-rules` file, and the rights that it gives a principal.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::metrics::labels;
use crate::pattern::matches;
use crate::printable::printable;
use crate::text;
use crate::toml_file::TomlFile;

const SECTION: &str = "allow";
const WHO: &str = "who";

labels! {
    /// Each is a key of the file.
    Right {
        Write = "write",
        Read = "read",
        /// Any other right to a topic lets a client see it too, but not its configuration.
        Describe = "describe",
        Manage = "manage",
        Groups = "groups",
        Transactions = "transactions",
        Cluster = "cluster",
    }
}

impl Right {
    pub const TO_TOPICS: [Self; 4] = [Self::Write, Self::Read, Self::Describe, Self::Manage];
}

#[derive(Debug, Default)]
pub(super) struct Rules(Vec<Arc<Rule>>);

#[derive(Debug, Default, PartialEq)]
struct Rule {
    who: Vec<String>,
    /// By [`Right`]. The cluster has no name, so its right is the pattern `*`.
    patterns: [Vec<String>; Right::ALL.len()],
}

/// The rules that are about one principal.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Rights(Vec<Arc<Rule>>);

impl Rights {
    pub fn has(&self, right: Right, name: &str) -> bool {
        self.patterns(right).any(|pattern| matches(pattern, name))
    }

    pub fn has_any(&self, right: Right) -> bool {
        self.patterns(right).next().is_some()
    }

    fn patterns(&self, right: Right) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(move |rule| &rule.patterns[right as usize])
    }
}

impl Rules {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        let (file, mut rules) = (TomlFile(&text), Vec::new());
        for (key, value) in &file.table()? {
            let sections = value.get_ref().as_array().filter(|_| key.get_ref() == SECTION);
            let misplaced =
                |line| anyhow!("line {line}: begin each rule with a line [[{SECTION}]]");
            for section in sections.ok_or_else(|| misplaced(file.line_of(key)))? {
                let line = file.line_of(section);
                let table = section.get_ref().as_table().ok_or_else(|| misplaced(line))?;
                let rule = Rule::parse(&file, table)?;
                ensure!(
                    !rule.who.is_empty(),
                    "line {line}: the rule is for nobody: add {WHO} = \"NAME\", or \"*\" for everyone"
                );
                rules.push(Arc::new(rule));
            }
        }
        Ok(Self(rules))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn rights_of(&self, principal: &str) -> Rights {
        let is_for = |rule: &&Arc<Rule>| rule.who.iter().any(|who| matches(who, principal));
        Rights(self.0.iter().filter(is_for).cloned().collect())
    }
}

impl Rule {
    fn parse(file: &TomlFile<'_>, table: &DeTable<'_>) -> Result<Self> {
        let mut rule = Self::default();
        for (key, value) in table {
            let (line, key) = (format!("line {}", file.line_of(key)), &**key.get_ref());
            match Right::ALL.into_iter().find(|right| right.label() == key) {
                Some(Right::Cluster) => {
                    let is_on = value.get_ref().as_bool();
                    if is_on.context("write cluster = true, with no quotes").context(line)? {
                        rule.patterns[Right::Cluster as usize].push("*".to_owned());
                    }
                }
                Some(right) => {
                    let is_topic = Right::TO_TOPICS.contains(&right);
                    rule.patterns[right as usize] = patterns(file, value, is_topic)?;
                }
                None if key == WHO => rule.who = patterns(file, value, false)?,
                None => return Err(unknown_key(key).context(line)),
            }
        }
        Ok(rule)
    }
}

/// Takes a list, or one pattern alone.
fn patterns(file: &TomlFile<'_>, value: &Spanned<DeValue>, is_topic: bool) -> Result<Vec<String>> {
    let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list);
    let read = |item: &Spanned<DeValue>| {
        pattern(item.get_ref(), is_topic).with_context(|| format!("line {}", file.line_of(item)))
    };
    items.iter().map(read).collect()
}

fn pattern(value: &DeValue, is_topic: bool) -> Result<String> {
    let pattern = value.as_str().context("write names in quotes, as in [\"orders\", \"tmp-*\"]")?;
    ensure!(!text::is_damaged(pattern), text::DAMAGED);
    ensure!(!pattern.is_empty(), "a name is empty: remove it, or write \"*\" for all");
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-*".contains(c);
    if let Some(illegal) = pattern.chars().find(|&c| is_topic && !is_legal(c)) {
        bail!(
            "no topic's name has {illegal:?}: give each name its own quotes, and use * for any \
             text, since a pattern is no regular expression"
        );
    }
    ensure!(pattern == pattern.trim(), "a name begins or ends with a space: remove the space");
    Ok(pattern.to_owned())
}

fn unknown_key(key: &str) -> anyhow::Error {
    let known: Vec<_> = [WHO].into_iter().chain(Right::ALL.map(Right::label)).collect();
    let likeness = |known: &&str| strsim::jaro_winkler(&key.to_lowercase(), known);
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let key = printable(key.as_bytes());
    match nearest.filter(|nearest| likeness(nearest) > 0.8) {
        Some(nearest) => anyhow!("unknown key `{key}`: did you mean `{nearest}`?"),
        None => anyhow!("unknown key `{key}`: a rule has {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_principal_has_the_rights_of_every_rule_that_names_it() {
        let file = "[[allow]]\nwho = 'shop-*'\nwrite = ['orders.*']\ncluster = false\n\
                    [[allow]]\nwho = ['admin', 'shop-1']\nwrite = 'audit'\ncluster = true";
        let rules = Rules::parse(file.as_bytes()).unwrap();
        let has = |who, right, name| rules.rights_of(who).has(right, name);
        assert!(has("shop-1", Right::Write, "orders.eu") && has("shop-1", Right::Write, "audit"));
        assert!(has("admin", Right::Cluster, "") && !has("shop-2", Right::Cluster, ""));
        assert!(!has("shop-1", Right::Write, "orders-eu") && !has("shop-1", Right::Read, "audit"));
        assert!(!has("shop", Right::Write, "orders.eu"));
    }

    #[test]
    fn a_mistake_gets_its_line_and_its_fix() {
        for (rest, expected) in [
            (&b"wirte = []"[..], "line 3: unknown key `wirte`: did you mean `write`?"),
            (b"topics = []", "line 3: unknown key `topics`: a rule has who, write"),
            (b"read = [\n'a',\n'a, b']", "line 5: no topic's name has ','"),
            (b"read = ['a\\..*']", "line 3: no topic's name has '\\\\'"),
            (b"read = [1]", "line 3: write names in quotes"),
            (b"groups = ['']", "line 3: a name is empty"),
            (b"groups = ['caf\xe9']", "line 3: it has a byte that is not UTF-8"),
            (b"cluster = 'true'", "line 3: write cluster = true"),
            (b"read = [orders]", "line 3 is not TOML"),
            (b"[[allow]]\nread = []", "line 3: the rule is for nobody"),
            (b"[[deny]]", "line 3: begin each rule with a line [[allow]]"),
        ] {
            let error = Rules::parse(&[b"[[allow]]\nwho = 'a'\n", rest].concat()).unwrap_err();
            assert!(format!("{error:#}").starts_with(expected), "{error:#}");
        }
        assert!(Rules::parse(b"[allow]").unwrap_err().to_string().contains("[[allow]]"));
    }
}
