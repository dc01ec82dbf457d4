//! Fails a request, or only the selected topics in it.

use std::ops::Range;

use super::plan::{OnReply, Plan};
use crate::session::Edits;
use crate::wire::{Api, ErrorCode, FieldName, Landmark, Message, ReadError, Subject, Writer};

const TEXT: Option<&str> = Some("a fault that weir was told to inject");
/// The client chooses how long an error reply is.
const LONGEST_REPLY: usize = 1024 * 1024;
/// The reply to the rest of a Fetch is held to be merged, so it is kept small.
const MOST_FETCHED: i64 = 256 * 1024;
const NO_SESSION: i32 = -1;

pub(super) enum Failure {
    /// The broker sees none of the request.
    Whole(Vec<u8>),
    /// It sees the other topics, and the failed ones are added to its reply.
    Part(Plan),
}

/// Entries for a reply's list of topics.
#[derive(Debug)]
pub(super) struct FailedTopics {
    list: FieldName,
    count: usize,
    bytes: Vec<u8>,
}

/// A message's first list of topics.
struct Topics {
    name: FieldName,
    count_span: Range<usize>,
    /// Each entry, and whether it is selected.
    entries: Vec<(Range<usize>, bool)>,
}

/// Fails the topics that are selected, or with none selected the whole request. Returns `None`
/// if that takes too long a reply.
pub(super) fn fail(
    frame: &[u8],
    request: &Message<'_>,
    code: ErrorCode,
    is_selected: impl Fn(Landmark<'_>) -> bool,
) -> Option<Failure> {
    let Message { api, version, .. } = *request;
    let topics = Topics::of(request, is_selected).filter(|topics| topics.count(true) > 0);
    let Some(topics) = topics else {
        return request.error_reply(code, TEXT, LONGEST_REPLY).map(Failure::Whole);
    };
    let selected = apply(frame, topics.keeping(true, request));
    let error = Message::request(&selected).ok()?.error_reply(code, TEXT, LONGEST_REPLY)?;

    // Only the broker can give a Metadata reply its brokers. In v0 an empty list means all topics.
    let has_rest = topics.count(false) > 0 || (api == Api::METADATA && version > 0);
    // A reply in a session need not name the other topics, and this one ends the session.
    let epoch = request.get(FieldName::SessionEpoch);
    let is_in_session = api == Api::SHARE_FETCH || epoch.int().is_some_and(|epoch| epoch > 0);
    let failed = Topics::of(&Message::reply(api, version, &error).ok()?, |_| false);
    let Some(failed) = failed.filter(|_| has_rest && !is_in_session) else {
        return Some(Failure::Whole(error));
    };

    let mut edits = topics.keeping(false, request);
    let max_bytes = request.get(FieldName::MaxBytes);
    if let Some(most) = max_bytes.int() {
        edits.push((max_bytes.span(), (most.min(MOST_FETCHED) as i32).to_be_bytes().into()));
    }
    // The client would take the failed topics to be in a session that the broker opened.
    if epoch.int().is_some() {
        edits.push((epoch.span(), NO_SESSION.to_be_bytes().into()));
    }
    let bytes = error.get(failed.count_span.end..failed.entries.last()?.0.end)?.to_vec();
    let failed = FailedTopics { list: failed.name, count: failed.entries.len(), bytes };
    Some(Failure::Part(Plan { edits, reply: OnReply::Merge(failed) }))
}

impl FailedTopics {
    pub fn add_to(&self, reply: &Message<'_>, edits: &mut Edits) -> Result<(), ReadError> {
        let mut found = None;
        reply.walk(|landmark, span| match landmark {
            Landmark::List { name, count } if name == self.list => {
                found.get_or_insert((span, count));
            }
            _ => {}
        })?;
        if let Some((span, count)) = found {
            edits.replace(
                span,
                [count_bytes(reply, count + self.count), self.bytes.clone()].concat(),
            );
        }
        Ok(())
    }
}

impl Topics {
    fn of(message: &Message<'_>, is_selected: impl Fn(Landmark<'_>) -> bool) -> Option<Self> {
        let (mut lists, mut topics, mut selected) = (Vec::new(), None::<Self>, false);
        let walked = message.walk(|landmark, span| match (landmark, &mut topics) {
            (Landmark::List { name, .. }, None) => lists.push((name, span)),
            (Landmark::Entry { about: Some(Subject::Topic) }, None) => {
                let list = lists.iter().find(|(_, count)| count.end == span.start).cloned();
                let entries = vec![(span, std::mem::take(&mut selected))];
                topics = list.map(|(name, count_span)| Self { name, count_span, entries });
            }
            (Landmark::Entry { about: Some(Subject::Topic) }, Some(topics)) => {
                if topics.entries.last().is_some_and(|(last, _)| last.end == span.start) {
                    topics.entries.push((span, std::mem::take(&mut selected)));
                }
            }
            _ => selected = selected || is_selected(landmark),
        });
        walked.ok().and(topics)
    }

    fn count(&self, selected: bool) -> usize {
        self.entries.iter().filter(|entry| entry.1 == selected).count()
    }

    /// The edits, in the order of their spans, that leave only the selected entries or the others.
    fn keeping(&self, selected: bool, message: &Message<'_>) -> Vec<(Range<usize>, Vec<u8>)> {
        let count = (self.count_span.clone(), count_bytes(message, self.count(selected)));
        let dropped = self.entries.iter().filter(|entry| entry.1 != selected);
        [count].into_iter().chain(dropped.map(|(span, _)| (span.clone(), Vec::new()))).collect()
    }
}

fn count_bytes(message: &Message<'_>, count: usize) -> Vec<u8> {
    let mut writer = Writer::new(message.api.is_flexible(message.version));
    writer.count(count);
    writer.into_bytes()
}

fn apply(frame: &[u8], edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    let (mut writer, mut done) = (Writer::new(false), 0);
    for (span, bytes) in edits {
        writer.raw(frame.get(done..span.start).unwrap_or_default()).raw(&bytes);
        done = span.end;
    }
    writer.raw(frame.get(done..).unwrap_or_default());
    writer.into_frame(0)
}
