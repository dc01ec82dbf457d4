//! The topic that a streaming reply has reached, kept to label the errors in its partitions.

use crate::metrics::{TopicLabel, TopicNames};
use crate::wire::{Api, fetch};

const PRODUCE_TOPIC_IDS_SINCE: i16 = 13;

#[derive(Debug, Default)]
pub(super) struct ReplyTopic {
    /// Its name or id. The buffer is reused, so a reply with no errors allocates nothing.
    key: Vec<u8>,
    is_id: bool,
}

impl ReplyTopic {
    pub fn begin_reply(&mut self, api: Api, version: i16) {
        self.key.clear();
        self.is_id = match api {
            Api::PRODUCE => version >= PRODUCE_TOPIC_IDS_SINCE,
            Api::FETCH => version >= fetch::TOPIC_IDS_SINCE,
            _ => true,
        };
    }

    pub fn set(&mut self, key: &[u8]) {
        key.clone_into(&mut self.key);
    }

    /// `None` before the reply's first topic.
    pub fn text(&self, names: &TopicNames) -> Option<String> {
        let label = match self.key.as_slice() {
            [] => return None,
            id if self.is_id => names.label(id.try_into().ok()?),
            name => TopicLabel::named(name),
        };
        Some(label.text())
    }
}
