//! Topics' names, for requests that carry only their ids.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::lock::lock;
use crate::printable::printable;

/// Names of topics that nobody fetches are dropped once this many have gathered.
const SPARE_NAMES: usize = 4096;
const LONGEST_TOPIC_NAME: usize = 249;

#[derive(Debug, Default)]
pub(crate) struct TopicLabel {
    id: [u8; 16],
    name: OnceLock<Box<str>>,
}

impl TopicLabel {
    pub fn named(name: &[u8]) -> Arc<Self> {
        Arc::new(Self { name: legible(name).into(), ..Self::default() })
    }

    /// The name, or until that is known the id as Kafka's tools print it.
    pub fn text(&self) -> String {
        self.name
            .get()
            .map_or_else(|| BASE64_URL_SAFE_NO_PAD.encode(self.id), |name| name.to_string())
    }
}

/// Newer fetches carry only a topic's id. Its name is learnt from Metadata replies as they pass.
#[derive(Debug, Default)]
pub(crate) struct TopicNames(Mutex<Names>);

#[derive(Debug, Default)]
struct Names {
    by_id: HashMap<[u8; 16], Arc<TopicLabel>>,
    added_since_purge: usize,
}

impl TopicNames {
    pub fn learn(&self, id: [u8; 16], name: &[u8]) {
        if !name.is_empty() && id != [0; 16] {
            self.label(id).name.get_or_init(|| legible(name));
        }
    }

    pub fn label(&self, id: [u8; 16]) -> Arc<TopicLabel> {
        let names = &mut *lock(&self.0);
        if names.added_since_purge == SPARE_NAMES {
            names.by_id.retain(|_, label| Arc::strong_count(label) > 1);
            names.added_since_purge = 0;
        }
        let add = || {
            names.added_since_purge += 1;
            Arc::new(TopicLabel { id, name: OnceLock::new() })
        };
        names.by_id.entry(id).or_insert_with(add).clone()
    }
}

/// Two long topic names may differ only past the length of other labels.
fn legible(name: &[u8]) -> Box<str> {
    let is_legal = name.len() <= LONGEST_TOPIC_NAME && name.iter().all(u8::is_ascii_graphic);
    if is_legal { String::from_utf8_lossy(name).into() } else { printable(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_in_use_outlast_a_flood_of_others() {
        let names = TopicNames::default();
        let in_use = names.label([0xff; 16]);
        assert_eq!(in_use.text(), "_____________________w");
        for number in 1..=3 * SPARE_NAMES as u128 {
            names.learn(number.to_be_bytes(), b"other");
        }
        names.learn([0xff; 16], b"orders");
        assert_eq!(in_use.text(), "orders");
        assert!(lock(&names.0).by_id.len() <= SPARE_NAMES + 1);
    }
}
