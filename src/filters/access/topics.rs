//! The two requests that describe topics: one can create them, and the other names the next page.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::checker::{Checker, Use};
use crate::lock::lock;
use crate::session::Edits;
use crate::wire::{FieldName, Message, Value, Writer};

/// No topic's name has it.
const MARK: &str = "~";
const MOST_CURSORS: usize = 256;

/// Whether a Metadata request could create a topic that the client may not. The broker has one
/// flag for all of them.
pub(super) fn would_create(request: &Message<'_>, checker: &Checker) -> bool {
    let flag = request.get(FieldName::AllowAutoTopicCreation).int();
    let topics = request.get(FieldName::Topics).entries();
    let mut names = topics.filter_map(|topic| Some((topic, topic.get(FieldName::Name).bytes()?)));
    flag != Some(0)
        && names.any(|(topic, name)| {
            // Before the flag, a request whose topics were all cut would ask for every topic.
            let is_cut = !checker.allows(Use::See, name)
                && topic.topic_id().is_none_or(|id| id == [0; 16])
                && flag.is_some();
            !is_cut && !checker.allows(Use::Alter, name)
        })
}

/// Stands in for the name of a hidden topic at which a page of DescribeTopicPartitions ends. The
/// client may ask for the next page on any connection.
#[derive(Debug, Default)]
pub(super) struct Cursors(Mutex<VecDeque<(String, Box<[u8]>)>>);

impl Cursors {
    pub fn hide(&self, reply: &Message<'_>, checker: &Checker, edits: &mut Edits) {
        let field = reply.get(FieldName::NextCursor).get(FieldName::TopicName);
        let Some(name) = field.bytes().filter(|name| !checker.allows(Use::See, name)) else {
            return;
        };
        let (mut cursors, stand_in) = (lock(&self.0), format!("{MARK}{:x}", fastrand::u64(..)));
        edits.replace(field.span(), string(stand_in.as_bytes()));
        cursors.truncate(MOST_CURSORS - 1);
        cursors.push_front((stand_in, name.into()));
    }

    /// The field with a stand-in, and its true contents. `Err` for one that weir has forgotten.
    pub fn reveal<'a>(&self, request: &Message<'a>) -> Result<Option<(Value<'a>, Vec<u8>)>, ()> {
        let field = request.get(FieldName::Cursor).get(FieldName::TopicName);
        let Some(given) = field.bytes().filter(|it| it.starts_with(MARK.as_bytes())) else {
            return Ok(None);
        };
        let cursors = lock(&self.0);
        let (_, name) = cursors.iter().find(|(it, _)| it.as_bytes() == given).ok_or(())?;
        Ok(Some((field, string(name))))
    }
}

fn string(text: &[u8]) -> Vec<u8> {
    let mut writer = Writer::new(true);
    writer.string(text);
    writer.into_bytes()
}
