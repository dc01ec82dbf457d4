//! What each principal has asked for so far, and the rules that would allow just that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::checker::Use;
use super::rules::Right;
use crate::lock::lock;
use crate::log_limit::LogLimit;
use crate::printable::is_harmless;

/// For all principals together: about 20,000 names.
const MOST_BYTES: usize = 2 * 1024 * 1024;
const BYTES_BESIDE_A_NAME: usize = 64;
const BYTES_OF_A_PRINCIPAL: usize = 256;
const UUID_LENGTH: usize = 36;
/// Kafka's tools add a random number to these.
const TOOL_GROUPS: [&str; 2] = ["console-consumer-", "perf-consumer-"];

#[derive(Debug, Default)]
pub(super) struct Ledger {
    principals: Mutex<BTreeMap<Box<str>, Arc<Needs>>>,
    room: Arc<Room>,
}

#[derive(Debug, Default)]
struct Room {
    used: AtomicUsize,
    has_run_out: AtomicBool,
}

/// One principal's part.
#[derive(Debug, Default)]
pub(super) struct Needs {
    /// With a bit for each [`Use`].
    names: Mutex<HashMap<Box<[u8]>, u8>>,
    room: Arc<Room>,
    /// So that one noisy principal does not hide the refusals of the others.
    pub log: LogLimit<10>,
}

impl Room {
    fn take(&self, bytes: usize) -> bool {
        let add = |used: usize| Some(used + bytes).filter(|&sum| sum <= MOST_BYTES);
        let fits = self.used.fetch_update(Relaxed, Relaxed, add).is_ok();
        self.has_run_out.fetch_or(!fits, Relaxed);
        fits
    }
}

impl Needs {
    pub fn record(&self, usage: Use, name: &[u8]) {
        let (mut names, bit) = (lock(&self.names), 1 << usage as u8);
        if let Some(uses) = names.get_mut(name) {
            *uses |= bit;
        } else if self.room.take(name.len() + BYTES_BESIDE_A_NAME) {
            names.insert(name.into(), bit);
        }
    }

    /// The patterns for each right, and how many names cannot be written as one.
    fn patterns(&self) -> ([BTreeSet<String>; Right::ALL.len()], usize) {
        use Use::{Alter, Cluster, Configs, Group, Read, See, Transaction, Write};
        let (mut patterns, mut left_out) = (<[BTreeSet<_>; _]>::default(), 0);
        let names = lock(&self.names).clone();
        for (name, uses) in names {
            let has = |usage: Use| uses & (1 << usage as u8) != 0;
            let is_implied = |usage| match usage {
                See => has(Read) || has(Write) || has(Alter),
                Configs => has(Alter),
                _ => false,
            };
            for usage in [Write, Read, See, Configs, Alter, Group, Transaction, Cluster] {
                if has(usage) && !is_implied(usage) {
                    let right = usage.least_right();
                    match pattern_for(right, &name) {
                        Some(pattern) => _ = patterns[right as usize].insert(pattern),
                        None => left_out += 1,
                    }
                }
            }
        }
        (patterns, left_out)
    }
}

impl Ledger {
    pub fn of(&self, principal: &str) -> Arc<Needs> {
        let mut principals = lock(&self.principals);
        if let Some(needs) = principals.get(principal) {
            return needs.clone();
        }
        let needs = Arc::new(Needs { room: self.room.clone(), ..Needs::default() });
        if self.room.take(principal.len() + BYTES_OF_A_PRINCIPAL) {
            principals.insert(principal.into(), needs.clone());
        }
        needs
    }

    pub fn to_rules(&self) -> String {
        let mut file =
            "# The rules that the traffic since weir's start would need, refused or not.\n\
                        # Read them before use. They lack what nobody has needed since, so they replace no older file.\n"
                .to_owned();
        if self.room.has_run_out.load(Relaxed) {
            file += "# They are not complete: clients have used more names than weir keeps.\n";
        }
        let (principals, mut left_out) = (lock(&self.principals).clone(), 0);
        for (principal, needs) in principals {
            let (patterns, unwritable) = needs.patterns();
            left_out += unwritable + usize::from(!is_literal(&principal));
            let keys = Right::ALL.into_iter().zip(&patterns).filter(|(_, all)| !all.is_empty());
            let keys: String = keys.map(|(right, all)| key(right, all) + "\n").collect();
            if !keys.is_empty() && is_literal(&principal) {
                file += &format!("\n[[allow]]\nwho = {}\n{keys}", quoted(&principal));
            }
        }
        if left_out > 0 {
            file +=
                &format!("\n# Names left out, since no pattern says them exactly: {left_out}\n");
        }
        file
    }
}

/// The rule that gives one right, on one line, if a pattern can say it.
pub(super) fn rule_for(principal: &str, right: Right, name: &[u8]) -> Option<String> {
    let patterns = BTreeSet::from([pattern_for(right, name)?]);
    let who = quoted(Some(principal).filter(|it| is_literal(it))?);
    Some(format!("[[allow]] with who = {who} and {}", key(right, &patterns)))
}

fn key(right: Right, patterns: &BTreeSet<String>) -> String {
    const WIDEST: usize = 80;
    if right == Right::Cluster {
        return "cluster = true".to_owned();
    }
    let all = Vec::from_iter(patterns.iter().map(|pattern| quoted(pattern)));
    match all.join(", ") {
        line if line.len() <= WIDEST || all.len() == 1 => format!("{} = [{line}]", right.label()),
        _ => format!("{} = [\n    {},\n]", right.label(), all.join(",\n    ")),
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A client that could put a `*` into the file would choose its own rights.
fn is_literal(name: &str) -> bool {
    !name.is_empty() && name == name.trim() && name.chars().all(|c| c != '*' && is_harmless(c))
}

/// Groups and transactional ids often have a part that is new at every start.
fn pattern_for(right: Right, name: &[u8]) -> Option<String> {
    if right == Right::Cluster {
        return Some(String::new());
    }
    let name = str::from_utf8(name).ok().filter(|name| is_literal(name))?;
    if Right::TO_TOPICS.contains(&right) {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        return name.chars().all(is_legal).then(|| name.to_owned());
    }
    let is_uuid = |at: &usize| {
        name.get(*at..at + UUID_LENGTH).is_some_and(|it| uuid::Uuid::try_parse(it).is_ok())
    };
    let is_numbered =
        |stem: &&str| name.strip_prefix(stem).is_some_and(|n| n.parse::<u32>().is_ok());
    let stem = TOOL_GROUPS.into_iter().find(is_numbered);
    // A stem of a letter or two would cover the names of others.
    let stem = stem.or_else(|| name.get(..(4..name.len()).find(is_uuid)?));
    Some(stem.map_or_else(|| name.to_owned(), |stem| format!("{stem}*")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_has_the_least_rights_and_no_star_of_a_clients() {
        let ledger = Ledger::default();
        let needs = ledger.of("shop");
        for (usage, name) in [
            (Use::See, "orders"),
            (Use::Write, "orders"),
            (Use::See, "prices"),
            (Use::Group, "console-consumer-81"),
            (Use::Group, "a\"b"),
            (Use::Transaction, "shop-6f1c0e0e-5b1a-4c0e-9c55-0a8f6f3d2b11-1"),
            (Use::Group, "*"),
            (Use::Read, "x\ncluster = true"),
        ] {
            needs.record(usage, name.as_bytes());
        }
        ledger.of("*").record(Use::Cluster, b"");
        let expected = "[[allow]]\nwho = \"shop\"\nwrite = [\"orders\"]\ndescribe = [\"prices\"]\n\
                        groups = ['a\"b', \"console-consumer-*\"]\ntransactions = [\"shop-*\"]\n\n\
                        # Names left out, since no pattern says them exactly: 3\n";
        assert!(ledger.to_rules().ends_with(expected), "{}", ledger.to_rules());
    }

    #[test]
    fn a_flood_of_names_fills_no_more_than_its_room_and_the_file_says_so() {
        let ledger = Ledger::default();
        let needs = ledger.of("shop");
        (0..40_000).for_each(|number| needs.record(Use::Read, number.to_string().as_bytes()));
        assert!(lock(&needs.names).len() < MOST_BYTES / BYTES_BESIDE_A_NAME);
        assert!(ledger.to_rules().contains("not complete"));
    }
}
