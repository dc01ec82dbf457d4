//! Numbered client ids that share one row.
//!
//! Java numbers its producers, so an application that makes one for every message would fill the
//! table with `producer-1`, `producer-2` and so on. The doctor names those as `producer-*`.

use std::collections::HashSet;

use crate::cli::top::activity::Activity;

/// A client with a connection this old is not one of a stream of short-lived producers.
const SETTLED_SECONDS: f64 = 10.0;

pub(super) struct Families<'a> {
    patterns: Vec<&'a str>,
    settled: HashSet<&'a str>,
}

impl<'a> Families<'a> {
    pub fn of(activity: &'a Activity) -> Self {
        let churn = activity.status.findings.iter().filter(|found| found.rule == "producer-churn");
        let old = activity.connections.iter().filter(|c| c.now.age_seconds >= SETTLED_SECONDS);
        Self {
            patterns: churn.filter_map(|finding| finding.client_id.as_deref()).collect(),
            settled: old.map(|connection| connection.client()).collect(),
        }
    }

    /// The name of the row that a client id belongs in.
    pub fn row_of(&self, id: &'a str) -> &'a str {
        let matches = |pattern: &&str| {
            let number = pattern.strip_suffix('*').and_then(|stem| id.strip_prefix(stem));
            // The number may be a UUID, which can start with letters.
            let is_letter = |c: char| matches!(c, 'a'..='f' | 'A'..='F');
            number.is_some_and(|n| n.trim_start_matches(is_letter).starts_with(char::is_numeric))
        };
        self.patterns
            .iter()
            .copied()
            .find(matches)
            .filter(|_| !self.settled.contains(id))
            .unwrap_or(id)
    }
}
