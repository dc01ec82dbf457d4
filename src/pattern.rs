//! Settings of the form `PATTERN=VALUE`, which apply to the clients that match.

/// Begins a pattern of principals. Any other is one of client ids.
const OF_PRINCIPALS: &str = "principal:";

/// The name by which a rule knows a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    ClientId,
    Principal,
}

#[derive(Clone, Debug)]
pub(crate) struct ClientRule<T> {
    /// `*` stands for any text.
    pattern: String,
    pub value: T,
}

impl<T: Copy> ClientRule<T> {
    /// A value with no pattern is for every client.
    pub fn parse(text: &str, value: impl Fn(&str) -> Result<T, String>) -> Result<Self, String> {
        let (pattern, rest) = text.rsplit_once('=').unwrap_or(("*", text));
        Ok(Self { pattern: pattern.trim().to_owned(), value: value(rest.trim())? })
    }

    pub fn may_apply_by(&self, basis: Basis) -> bool {
        basis == Basis::ClientId || self.pattern.starts_with(OF_PRINCIPALS)
    }

    /// A rule for the principal wins, then the most specific, and then the strictest: a TOML
    /// table has no order.
    pub fn best<S: Ord>(
        rules: &[Self],
        client_id: &str,
        principal: Option<&str>,
        strictness: fn(T) -> S,
    ) -> Option<(Basis, T)> {
        let matching = rules.iter().filter_map(|rule| {
            match rule.pattern.strip_prefix(OF_PRINCIPALS).zip(principal) {
                Some((pattern, name)) => matches(pattern, name).then_some((Basis::Principal, rule)),
                None => matches(&rule.pattern, client_id).then_some((Basis::ClientId, rule)),
            }
        });
        let rank = |&(basis, rule): &(Basis, &Self)| {
            let literal = rule.pattern.bytes().filter(|&byte| byte != b'*').count();
            let is_exact = !rule.pattern.contains('*');
            (basis == Basis::Principal, is_exact, literal, strictness(rule.value))
        };
        matching.max_by_key(rank).map(|(basis, rule)| (basis, rule.value))
    }
}

/// Whether `text` fits a pattern in which `*` stands for any text.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let find_each = |text| middle.split('*').try_fold(text, after);
    between.and_then(find_each).is_some()
}

fn after<'a>(text: &'a str, piece: &str) -> Option<&'a str> {
    Some(text.split_once(piece)?.1)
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
}
