//! What each client may do, by patterns of client ids.

use std::num::NonZeroU64;
use std::sync::Arc;

use crate::setting::Reloads;
use crate::units;

/// Below this, one ordinary request takes longer than any client waits.
const LEAST_RATE: usize = 1024;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitSettings {
    /// Bytes a second that each matching client id may produce, as in 'batch-*=5MiB' (repeatable)
    #[arg(long, value_name = "PATTERN=RATE", value_delimiter = ',', value_parser = rate_rule, add = Reloads)]
    limit_produce_rate: Vec<Rule>,

    /// Bytes a second that each matching client id may fetch (repeatable)
    #[arg(long, value_name = "PATTERN=RATE", value_delimiter = ',', value_parser = rate_rule, add = Reloads)]
    limit_fetch_rate: Vec<Rule>,

    /// Connections that each matching client id may have open (repeatable)
    #[arg(long, value_name = "PATTERN=N", value_delimiter = ',', value_parser = count_rule, add = Reloads)]
    limit_connections: Vec<Rule>,

    /// Let clients consume, commit offsets and describe, and refuse all else
    #[arg(long, add = Reloads)]
    pub read_only: bool,
}

#[derive(Clone, Debug)]
struct Rule {
    /// `*` stands for any text.
    pattern: String,
    /// `None` exempts the client from a wider rule.
    limit: Option<NonZeroU64>,
}

/// One client's limits. Rates are in bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quota {
    pub produce_rate: Option<NonZeroU64>,
    pub fetch_rate: Option<NonZeroU64>,
    pub connections: Option<NonZeroU64>,
}

impl LimitSettings {
    /// `None` if no client has a limit, so that sessions need not look.
    pub fn by_client(&self) -> Option<Arc<Self>> {
        let lists = [&self.limit_produce_rate, &self.limit_fetch_rate, &self.limit_connections];
        lists.iter().any(|rules| !rules.is_empty()).then(|| Arc::new(self.clone()))
    }

    pub fn quota(&self, client_id: &str) -> Quota {
        Quota {
            produce_rate: limit(&self.limit_produce_rate, client_id),
            fetch_rate: limit(&self.limit_fetch_rate, client_id),
            connections: limit(&self.limit_connections, client_id),
        }
    }
}

/// The most specific rule wins, and the strictest of equals: a TOML table has no order.
fn limit(rules: &[Rule], client_id: &str) -> Option<NonZeroU64> {
    let rank = |rule: &&Rule| {
        let literal = rule.pattern.bytes().filter(|&byte| byte != b'*').count();
        let strictness = rule.limit.map(std::cmp::Reverse);
        (!rule.pattern.contains('*'), literal, strictness)
    };
    rules.iter().filter(|rule| matches(&rule.pattern, client_id)).max_by_key(rank)?.limit
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let find_each = |text| middle.split('*').try_fold(text, after);
    between.and_then(find_each).is_some()
}

fn after<'a>(text: &'a str, piece: &str) -> Option<&'a str> {
    Some(text.split_once(piece)?.1)
}

fn rate_rule(text: &str) -> Result<Rule, String> {
    rule(text, |rate| {
        let bytes = units::size(rate.strip_suffix("/s").unwrap_or(rate))
            .map_err(|_| "write PATTERN=RATE, such as batch-*=5MiB, in bytes a second")?;
        if bytes < LEAST_RATE {
            return Err("use a rate of at least 1KiB, with its unit, or `unlimited`");
        }
        Ok(bytes as u64)
    })
}

fn count_rule(text: &str) -> Result<Rule, String> {
    rule(text, |count| count.parse().map_err(|_| "write PATTERN=N, such as batch-*=20"))
}

/// A limit with no pattern is for every client.
fn rule(text: &str, parse: fn(&str) -> Result<u64, &'static str>) -> Result<Rule, String> {
    let (pattern, limit) = text.rsplit_once('=').unwrap_or(("*", text));
    let limit = match limit.trim() {
        word if word.eq_ignore_ascii_case("unlimited") => None,
        number => Some(NonZeroU64::new(parse(number)?).ok_or("use at least 1, or `unlimited`")?),
    };
    Ok(Rule { pattern: pattern.trim().to_owned(), limit })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text) in [("*", ""), ("a*", "a"), ("*-1", "x-1"), ("a*b*c*d", "a-cb-c-d")] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a*a", "a"), ("a*b*c*d", "a-c-b-d"), ("", "a")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn the_most_specific_rule_wins_in_any_order() {
        let rules = ["9", "batch-*=5", "batch-vip*=unlimited", "batch-vip=7", "*-east-=3"];
        let mut rules = rules.map(|text| count_rule(text).unwrap());
        for _ in 0..2 {
            let limits = ["web", "batch-1", "batch-vip-1", "batch-vip", "batch-x-east-"]
                .map(|id| limit(&rules, id).map(NonZeroU64::get));
            assert_eq!(limits, [Some(9), Some(5), None, Some(7), Some(3)]);
            rules.reverse();
        }
    }

    #[test]
    fn a_rate_that_lacks_its_unit_is_refused() {
        assert_eq!(rate_rule("a=b = 5 MiB/s").unwrap().limit, NonZeroU64::new(5 << 20));
        assert!(rate_rule("batch=5").unwrap_err().contains("with its unit"));
        assert!(rate_rule("batch").unwrap_err().contains("PATTERN=RATE"));
        assert!(count_rule("batch=0").unwrap_err().contains("at least 1"));
    }
}
