//! Counts the errors and throttles in replies, and learns topics' names from them.

use crate::cluster::{Broker, TopicLabel, TopicNames};
use crate::registry::ConnectionMetrics;
use crate::wire::{Api, Landmark, fetch};

const PRODUCE_TOPIC_IDS_SINCE: i16 = 13;

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// The name or id of the topic that the reply has reached. The buffer is reused, so a reply
    /// with no errors allocates nothing.
    topic: Vec<u8>,
    is_id: bool,
}

impl Tally {
    pub fn begin_reply(&mut self, api: Api, version: i16) {
        self.topic.clear();
        self.is_id = match api {
            Api::PRODUCE => version >= PRODUCE_TOPIC_IDS_SINCE,
            Api::FETCH => version >= fetch::TOPIC_IDS_SINCE,
            _ => true,
        };
    }

    #[inline(always)]
    pub fn count(
        &mut self,
        landmark: &Landmark<'_>,
        api: Api,
        broker: &Broker,
        connection: &ConnectionMetrics,
        names: &TopicNames,
    ) {
        match *landmark {
            Landmark::Topic(key) => key.clone_into(&mut self.topic),
            Landmark::Error { code } | Landmark::Partition { error: code, .. } if code != 0 => {
                broker.metrics.count_error(api.slot(), code);
                connection.errors.count(api.slot(), code, self.topic_text(names));
            }
            Landmark::Throttle { millis: millis @ 1.. } => {
                broker.metrics.throttled_replies.add(1);
                broker.metrics.throttled_millis.add(millis as u64);
            }
            _ => {}
        }
    }

    /// Takes the landmarks of a Metadata reply.
    pub fn learn(
        &mut self,
        landmark: &Landmark<'_>,
        connection: &ConnectionMetrics,
        names: &TopicNames,
    ) {
        let count = |name: &[u8], code| {
            let topic = (!name.is_empty()).then(|| TopicLabel::named(name).text());
            connection.errors.count(Api::METADATA.slot(), code, topic);
        };
        match *landmark {
            Landmark::NameAndId(name, id) => names.learn(id, name),
            Landmark::RefusedTopic { name, code } => count(name, code),
            // The full walk, which a filter that follows the reply gets, gives the same in parts.
            Landmark::Topic(name) => name.clone_into(&mut self.topic),
            Landmark::TopicId(id) => names.learn(id, &self.topic),
            Landmark::Error { code } if code != 0 && !self.topic.is_empty() => {
                count(&self.topic, code)
            }
            Landmark::List { .. } => self.topic.clear(),
            _ => {}
        }
    }

    /// `None` before the reply's first topic.
    fn topic_text(&self, names: &TopicNames) -> Option<String> {
        let label = match self.topic.as_slice() {
            [] => return None,
            id if self.is_id => names.label(id.try_into().ok()?),
            name => TopicLabel::named(name),
        };
        Some(label.text())
    }
}
