//! Which traffic a fault is for.

use crate::cluster::TopicNames;
use crate::pattern::matches;
use crate::wire::{Api, Landmark, Message};

/// All that is set must match. Names are patterns in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Selector {
    /// Empty for every API.
    pub apis: Vec<Api>,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub client: Option<String>,
    pub broker: Option<i32>,
}

impl Selector {
    /// The part that can be told from a request's head.
    pub fn fits_head(&self, api: Api, client: &str, broker: impl FnOnce() -> Option<i32>) -> bool {
        (self.apis.is_empty() || self.apis.contains(&api))
            && self.client.as_ref().is_none_or(|pattern| matches(pattern, client))
            && (self.broker.is_none() || self.broker == broker())
    }

    pub fn needs_body(&self) -> bool {
        self.topic.is_some() || self.group.is_some()
    }

    pub fn fits_body(&self, request: &Message<'_>, names: &TopicNames) -> bool {
        let (mut has_topic, mut has_group) = (self.topic.is_none(), self.group.is_none());
        let walked = request.walk(|landmark, _| {
            has_topic = has_topic || self.is_its_topic(landmark, names);
            if let (Landmark::Group(name), Some(pattern)) = (landmark, &self.group) {
                has_group |= matches(pattern, &String::from_utf8_lossy(name));
            }
        });
        walked.is_ok() && has_topic && has_group
    }

    pub fn is_its_topic(&self, landmark: Landmark<'_>, names: &TopicNames) -> bool {
        self.topic.as_ref().is_some_and(|pattern| match landmark {
            Landmark::Topic(name) => matches(pattern, &String::from_utf8_lossy(name)),
            Landmark::TopicId(id) => matches(pattern, &names.label(id).text()),
            _ => false,
        })
    }
}
