//! The error codes that one connection has been sent, and for which topics.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::lock::lock;

/// Kafka's error codes end near 140. Any beyond this count as -1, its "unknown server error".
const LAST_ERROR_CODE: i16 = 255;
/// Once there are this many counts, new ones go by their code alone.
const MOST_WITH_TOPICS: usize = 16;

/// An API slot, an error code, and the topic that it was for.
pub(crate) type ErrorKey = (usize, i16, Option<String>);

#[derive(Debug, Default)]
pub(crate) struct ErrorCounts(Mutex<BTreeMap<ErrorKey, u64>>);

impl ErrorCounts {
    pub fn count(&self, api_slot: usize, code: i16, topic: Option<String>) {
        let (mut counts, mut key) = (lock(&self.0), (api_slot, bounded(code), topic));
        if counts.len() >= MOST_WITH_TOPICS && !counts.contains_key(&key) {
            key.2 = None;
        }
        *counts.entry(key).or_default() += 1;
    }

    pub fn get(&self) -> BTreeMap<ErrorKey, u64> {
        lock(&self.0).clone()
    }
}

pub(super) fn bounded(code: i16) -> i16 {
    if (1..=LAST_ERROR_CODE).contains(&code) { code } else { -1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_topics_and_codes_is_counted_in_bounded_space() {
        let errors = ErrorCounts::default();
        (0..1000).for_each(|topic| errors.count(0, 3, Some(topic.to_string())));
        errors.count(0, 3, Some("0".into()));
        assert_eq!(errors.get()[&(0, 3, Some("0".into()))], 2);
        assert_eq!(errors.get()[&(0, 3, None)], 1000 - MOST_WITH_TOPICS as u64);

        (i16::MIN..i16::MAX).for_each(|code| errors.count(0, code, Some("t".into())));
        assert_eq!(errors.get().len(), MOST_WITH_TOPICS + 256);
    }
}
