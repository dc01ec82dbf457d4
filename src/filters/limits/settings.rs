//! What each client may do, by patterns of client ids and principals.

use std::cmp::Reverse;
use std::num::NonZeroU64;

use crate::pattern::{Basis, ClientRule};
use crate::setting::Reloads;
use crate::units;

/// Below this, one ordinary request takes longer than any client waits.
const LEAST_RATE: usize = 1024;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitSettings {
    /// Bytes a second that each matching client id may produce, as in 'batch-*=5MiB'.
    /// In every limit, 'principal:NAME' matches a principal instead (repeatable)
    #[arg(long, value_name = "PATTERN=RATE", value_delimiter = ',', value_parser = rate_rule, add = Reloads)]
    limit_produce_rate: Vec<Rule>,

    /// Bytes a second that each matching client id may fetch (repeatable)
    #[arg(long, value_name = "PATTERN=RATE", value_delimiter = ',', value_parser = rate_rule, add = Reloads)]
    limit_fetch_rate: Vec<Rule>,

    /// Connections that each matching client id may have open (repeatable)
    #[arg(long, value_name = "PATTERN=N", value_delimiter = ',', value_parser = count_rule, add = Reloads)]
    limit_connections: Vec<Rule>,

    /// Producers that each matching client id may start in a second. More are delayed (repeatable)
    #[arg(long, value_name = "PATTERN=N", value_delimiter = ',', value_parser = pace_rule, add = Reloads)]
    limit_new_producers: Vec<Rule>,

    /// Connections that each matching client id may open in a second. More are delayed (repeatable)
    #[arg(long, value_name = "PATTERN=N", value_delimiter = ',', value_parser = pace_rule, add = Reloads)]
    limit_new_connections: Vec<Rule>,
}

/// `None` exempts the client from a wider rule.
type Rule = ClientRule<Option<NonZeroU64>>;

/// What a client may use only so much of in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Metered {
    ProducedBytes,
    FetchedBytes,
    NewProducers,
    NewConnections,
}

impl Metered {
    pub const ALL: [Self; 4] =
        [Self::ProducedBytes, Self::FetchedBytes, Self::NewProducers, Self::NewConnections];
}

/// One client's limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Quota {
    /// By [`Metered`].
    pub rates: [Option<NonZeroU64>; Metered::ALL.len()],
    pub connections: Option<NonZeroU64>,
}

impl Quota {
    pub fn rate(&self, what: Metered) -> Option<NonZeroU64> {
        self.rates[what as usize]
    }
}

impl LimitSettings {
    pub(super) fn has_any(&self, basis: Basis) -> bool {
        let rates = Metered::ALL.into_iter().flat_map(|what| self.rate_rules(what));
        rates.chain(&self.limit_connections).any(|rule| rule.may_apply_by(basis))
    }

    /// Those of a client's limits that it has by `basis`.
    pub(super) fn quota(&self, basis: Basis, client_id: &str, principal: Option<&str>) -> Quota {
        let limit = |rules: &[Rule]| {
            let best = ClientRule::best(rules, client_id, principal, |it| it.map(Reverse));
            best.filter(|&(its_basis, _)| its_basis == basis)?.1
        };
        Quota {
            rates: Metered::ALL.map(|what| limit(self.rate_rules(what))),
            connections: limit(&self.limit_connections),
        }
    }

    fn rate_rules(&self, what: Metered) -> &[Rule] {
        match what {
            Metered::ProducedBytes => &self.limit_produce_rate,
            Metered::FetchedBytes => &self.limit_fetch_rate,
            Metered::NewProducers => &self.limit_new_producers,
            Metered::NewConnections => &self.limit_new_connections,
        }
    }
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

fn pace_rule(text: &str) -> Result<Rule, String> {
    rule(text, |count| {
        let count = count.strip_suffix("/s").unwrap_or(count).parse();
        count.map_err(|_| "write PATTERN=N with a whole number a second, such as web-*=5")
    })
}

fn rule(text: &str, parse: fn(&str) -> Result<u64, &'static str>) -> Result<Rule, String> {
    ClientRule::parse(text, |limit| match limit {
        word if word.eq_ignore_ascii_case("unlimited") => Ok(None),
        number => {
            Ok(Some(NonZeroU64::new(parse(number)?).ok_or("use at least 1, or `unlimited`")?))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(rules: &[Rule], client_id: &str) -> Option<NonZeroU64> {
        ClientRule::best(rules, client_id, None, |limit| limit.map(Reverse))?.1
    }

    #[test]
    fn a_rule_for_the_principal_wins_and_no_client_id_can_claim_it() {
        let rules = ["web=5", "principal:vip*=7", "9"].map(|text| count_rule(text).unwrap());
        let best = |id, principal| {
            let (basis, limit) = ClientRule::best(&rules, id, Some(principal), |it| it).unwrap();
            (basis, limit.unwrap().get())
        };
        assert_eq!(best("web", "vip-1"), (Basis::Principal, 7));
        assert_eq!(best("web", "other"), (Basis::ClientId, 5));
        assert_eq!(best("principal:vip", "other"), (Basis::ClientId, 9));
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
        assert_eq!(rate_rule("a=b = 5 MiB/s").unwrap().value, NonZeroU64::new(5 << 20));
        assert!(rate_rule("batch=5").unwrap_err().contains("with its unit"));
        assert!(rate_rule("batch").unwrap_err().contains("PATTERN=RATE"));
        assert!(count_rule("batch=0").unwrap_err().contains("at least 1"));
    }
}
