//! Makes a reply answer the request that the client sent, and name nothing that it may not see.

use std::collections::HashSet;

use super::checker::{Checker, Use};
use super::request::{count, key_of};
use crate::flow::Account;
use crate::session::Edits;
use crate::session::filter::LocalReply;
use crate::wire::{Api, ErrorCode, FieldName, Message, ReadError, Subject, Value, Writer};

/// What is to be done to one reply.
#[derive(Debug)]
pub(super) struct Amendments {
    pub api: Api,
    /// Of the client's request, and of the reply that it gets.
    pub version: i16,
    /// Of the reply as it reaches this filter.
    pub received_version: i16,
    pub has_listing: bool,
    /// A reply for the parts that were cut out of the request, and the list that answers them.
    pub refusals: Option<(FieldName, LocalReply)>,
    /// Topics that the request named, which get an error where others would be left out.
    pub asked: HashSet<Box<[u8]>>,
    pub memory: Option<Account>,
}

impl Amendments {
    pub fn new(request: &Message<'_>, has_listing: bool) -> Self {
        let &Message { api, version, .. } = request;
        let (received_version, asked) = (version, HashSet::new());
        Self { api, version, received_version, has_listing, refusals: None, asked, memory: None }
    }

    /// `frame` may be only the reply's start, unless that has a listing.
    pub fn apply(
        &self,
        frame: &[u8],
        checker: &mut Checker,
        edits: &mut Edits,
    ) -> Result<(), ReadError> {
        let extended = self.refusals.as_ref().map(|&(list, _)| list);
        let mut left_out = 0;
        if self.has_listing {
            let reply = Message::reply(self.api, self.received_version, frame)?;
            let mut pruning = Pruning { reply, asked: &self.asked, checker, edits };
            left_out = pruning.prune(reply.body(), extended);
        }
        let Some((list, refusals)) = &self.refusals else { return Ok(()) };
        let refusals = Message::reply(self.api, self.version, &refusals.frame)?;
        let added = refusals.get(*list);
        let (span, listed) =
            match Message::reply_count(*list, (self.api, self.received_version), frame) {
                // Only an error's message makes the start this long, and then no entry counts.
                Err(ReadError::Short) => return Ok(()),
                found => found?,
            };
        let mut bytes = count(&refusals, listed - left_out + added.entries().count());
        bytes.extend(added.raw().get(added.count_span().len()..).unwrap_or_default());
        edits.replace(span, bytes);
        Ok(())
    }
}

enum Sight {
    Shown,
    /// It names nothing itself, but its own lists may.
    Looked,
    Hidden(ErrorCode),
}

struct Pruning<'a> {
    reply: Message<'a>,
    asked: &'a HashSet<Box<[u8]>>,
    checker: &'a mut Checker,
    edits: &'a mut Edits,
}

impl Pruning<'_> {
    /// The count of the list that is to be `extended` is left to the caller, which is told how
    /// many of its entries have gone.
    fn prune(&mut self, value: Value<'_>, extended: Option<FieldName>) -> usize {
        let mut gone_from_extended = 0;
        for field in value.fields() {
            if !field.is_list() {
                self.prune(field, None);
                continue;
            }
            let (listed, gone) = self.prune_entries(field);
            if extended.is_some_and(|name| field.is_named(name)) {
                gone_from_extended = gone;
            } else if gone > 0 {
                self.edits.replace(field.count_span(), count(&self.reply, listed - gone));
            }
        }
        gone_from_extended
    }

    /// Returns how many entries the list has, and how many of those are left out.
    fn prune_entries(&mut self, list: Value<'_>) -> (usize, usize) {
        let (mut listed, mut gone) = (0, 0);
        for entry in list.entries().filter(|_| list.subject() != Some(Subject::Partition)) {
            listed += 1;
            match self.sight(entry) {
                Sight::Shown => {}
                Sight::Looked => _ = self.prune(entry, None),
                Sight::Hidden(code) => {
                    let failure = self.failure(entry, code);
                    gone += usize::from(failure.is_none());
                    self.edits.replace(entry.span(), failure.unwrap_or_default());
                }
            }
        }
        (listed, gone)
    }

    fn sight(&mut self, entry: Value<'_>) -> Sight {
        let hidden = Sight::Hidden(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        let (subject, usage) = match entry.subject() {
            Some(Subject::Topic) => return self.sight_of_topic(entry),
            Some(Subject::Group) => (Subject::Group, Use::Group),
            Some(Subject::Transaction) => (Subject::Transaction, Use::Transaction),
            _ => return Sight::Looked,
        };
        let name = entry.name_of(subject).and_then(|name| name.bytes()).unwrap_or_default();
        if self.checker.allows(usage, name) { Sight::Looked } else { hidden }
    }

    fn sight_of_topic(&mut self, topic: Value<'_>) -> Sight {
        let is_seen = match topic.name_of(Subject::Topic).map(|name| name.bytes()) {
            Some(None) => return Sight::Looked,
            Some(Some(name)) => self.checker.allows(Use::See, name),
            None => match self.checker.name_of(topic.topic_id().unwrap_or_default()) {
                Some(name) => self.checker.allows(Use::See, &name),
                None if self.reply.api == Api::OFFSET_FETCH && self.checker.is_enforcing => {
                    return Sight::Hidden(ErrorCode::UNKNOWN_TOPIC_ID);
                }
                // An assignment comes only once, and a bare id gives nothing away.
                None => true,
            },
        };
        if is_seen && self.reply.api == Api::METADATA {
            self.checker.shared.cluster.catalog.learn(topic);
        }
        match is_seen {
            true if topic.get(FieldName::SourceTopics).is_list() => Sight::Looked,
            true => Sight::Shown,
            false => Sight::Hidden(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
        }
    }

    /// What stands in the place of a hidden entry, if the request named it.
    fn failure(&self, entry: Value<'_>, code: ErrorCode) -> Option<Vec<u8>> {
        if self.asked.is_empty() {
            return None;
        } else if self.reply.api != Api::METADATA {
            self.asked.get(&key_of(entry))?;
            return self.reply.failed_entry(entry, code);
        }
        // It was asked for by id, so its name is null.
        let id = entry.topic_id().filter(|id| self.asked.contains(&id[..]))?;
        let (mut writer, is_internal, no_operations) = (Writer::new(true), 0, i32::MIN);
        writer.i16(code.0).null_string().raw(&id).raw(&[is_internal]).count(0);
        writer.i32(no_operations).no_tags();
        Some(writer.into_bytes())
    }
}
