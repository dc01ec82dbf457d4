//! Watches one connection. It changes nothing, and objects to nothing that it cannot read.

mod fetches;
mod groups;
mod login;
mod membership;
mod post;
mod produces;

use std::collections::VecDeque;
use std::time::Instant;

use super::Name;
use super::notes::{Fault, Notebook, TopicKey};
use crate::printable::printable;
use crate::session::Edits;
use crate::session::filter::{Attached, Follow, Objection, Patch, Reply, Request};
use crate::wire::{Api, ErrorCode, FieldName, Landmark, Message, Subject, Walker, fetch};
use fetches::Fetches;
use groups::Step;
use login::Login;
use membership::Membership;
pub(super) use post::Post;
use produces::Produces;

const PRODUCE_TOPIC_IDS_SINCE: i16 = 13;

#[derive(Debug)]
struct Watch {
    notebook: Notebook,
    /// When the latest request or reply began.
    now: Instant,
    produces: Produces,
    fetches: Fetches,
    login: Login,
    membership: Option<Box<Membership>>,
    /// Requests other than Produce and Fetch whose replies have not begun.
    awaited: VecDeque<Awaited>,
    reply: Passing,
}

/// What a reply does not say for itself.
#[derive(Debug, Default)]
struct Awaited {
    group: Option<Name>,
    step: Option<Step>,
    is_new_producer: bool,
}

/// The reply that is going by.
#[derive(Debug)]
struct Passing {
    api: Api,
    version: i16,
    request: Awaited,
    /// The topic that it has reached.
    topic: TopicKey,
    /// Its first error, and whether that topic has one.
    error: Option<ErrorCode>,
    has_topic_error: bool,
}

impl Watch {
    fn new(notebook: Notebook, now: Instant) -> Self {
        Self {
            notebook,
            now,
            produces: Produces::default(),
            fetches: Fetches::default(),
            login: Login::default(),
            membership: None,
            awaited: VecDeque::new(),
            reply: Passing {
                api: Api::PRODUCE,
                version: 0,
                request: Awaited::default(),
                topic: TopicKey::default(),
                error: None,
                has_topic_error: false,
            },
        }
    }

    /// Whether a later request needs anything that it has seen.
    fn remembers(&self) -> bool {
        self.membership.is_some()
            || self.fetches.has_begun()
            || self.login.is_in_use()
            || self.produces.follows()
    }

    fn admit_other(&mut self, request: &Request<'_>) -> Awaited {
        let api = request.head.api;
        let whole = request.whole().ok().filter(|_| is_read_whole(api));
        let message = whole.and_then(|frame| Message::request(frame).ok());
        let mut awaited = Awaited { group: first_group(request), ..Awaited::default() };
        self.login.see(&request.head, message.as_ref());
        self.notebook.write(self.now, |notes| {
            notes.count(api, 1);
            if api == Api::API_VERSIONS {
                let software = self.notebook.connection.software.get();
                notes.conduct.software = software.map(|it| Name::from(&**it));
            }
            let Some(message) = &message else {
                notes.conduct.has_unread_commit |= groups::is_commit(api);
                return;
            };
            produces::note_transaction(message, notes, self.now);
            awaited.is_new_producer = api == Api::INIT_PRODUCER_ID
                && message.get(FieldName::ProducerId).int().is_none_or(|id| id < 0);
        });
        if let (Some(message), Some(group)) = (&message, &awaited.group) {
            awaited.step = self.admit_to_group(message, group);
        }
        awaited
    }

    #[cold]
    fn note_error(&mut self, code: ErrorCode) {
        let reply = &mut self.reply;
        reply.error.get_or_insert(code);
        reply.has_topic_error = true;
        let (topic, group) = (reply.topic.clone(), reply.request.group.clone());
        let fault = Fault { api: reply.api, code, topic, group };
        self.notebook.write(self.now, |notes| notes.errors.add(&fault, 1, &mut notes.allowance));
    }

    /// Takes the landmarks of a reply that is neither Produce nor Fetch.
    fn see_other(&mut self, landmark: Landmark<'_>) {
        let reply = &mut self.reply;
        let list = |topic: &TopicKey, partitions: usize| {
            self.notebook.write(self.now, |notes| {
                if let Some(listed) = notes.listed.entry(topic, &mut notes.allowance) {
                    *listed = partitions as u64;
                }
            });
        };
        match landmark {
            Landmark::TopicId(id) if reply.topic.bytes.is_empty() => reply.topic.set(&id, true),
            Landmark::Group(group) => reply.request.group = Some(name(group)),
            Landmark::List { name: FieldName::Partitions, count: count @ 1.. }
                if reply.api == Api::METADATA && !reply.has_topic_error =>
            {
                list(&reply.topic, count);
            }
            Landmark::Entry { about: Some(Subject::Topic | Subject::Resource) } => {
                if matches!(reply.api, Api::CREATE_TOPICS | Api::DELETE_TOPICS) {
                    list(&reply.topic, 0);
                }
                reply.topic.bytes.clear();
                reply.has_topic_error = false;
            }
            Landmark::Partition { index, error } if error != 0 => {
                reply.request.step.iter_mut().for_each(|step| step.refuse(&reply.topic, index));
            }
            _ => {}
        }
    }
}

impl Attached for Watch {
    fn admit(&mut self, request: &Request<'_>, _: &mut Edits) -> Result<Follow, Objection> {
        self.now = request.now;
        match request.head.api {
            Api::PRODUCE => {
                let is_followed = self.produces.admit(request, &self.notebook);
                return Ok(Follow { request: is_followed, ..Follow::REPLY });
            }
            Api::FETCH => self.fetches.admit(request, &self.notebook),
            // Its reply is long, and an error there is only how the two agree on a version.
            Api::API_VERSIONS => {
                self.admit_other(request);
                return Ok(Follow::NOTHING);
            }
            _ => {
                let awaited = self.admit_other(request);
                self.awaited.push_back(awaited);
            }
        }
        Ok(Follow::REPLY)
    }

    fn request_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        self.produces.follow(landmark, &self.notebook, self.now);
        Ok(None)
    }

    fn begin_reply(&mut self, reply: &Reply, _: bool) {
        self.now = reply.now;
        let passing = &mut self.reply;
        (passing.api, passing.version) = (reply.api, reply.version);
        (passing.error, passing.has_topic_error) = (None, false);
        passing.topic.bytes.clear();
        if !matches!(reply.api, Api::PRODUCE | Api::FETCH) {
            passing.request = self.awaited.pop_front().unwrap_or_default();
            if self.awaited.is_empty() {
                self.awaited = VecDeque::new();
            }
        }
    }

    fn reply_landmark(&mut self, landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        let Passing { api, version, .. } = self.reply;
        match api {
            Api::PRODUCE => {}
            Api::FETCH | Api::SHARE_FETCH => {
                self.fetches.see(landmark, &self.reply.topic, &self.notebook, self.now);
            }
            _ => self.see_other(*landmark),
        }
        match *landmark {
            Landmark::Topic(topic) => self.reply.topic.set(topic, has_ids_as_names(api, version)),
            Landmark::Error { code } | Landmark::Partition { error: code, .. } if code != 0 => {
                self.note_error(ErrorCode(code));
            }
            Landmark::Throttle { millis: millis @ 1.. } => {
                let millis = millis as u64;
                self.notebook.write(self.now, |notes| notes.conduct.throttled_millis += millis);
            }
            _ => {}
        }
        Ok(None)
    }

    fn edit_reply(&mut self, frame: &[u8], _: &mut Edits) -> Result<(), Objection> {
        if let Ok(message) = Message::reply(self.reply.api, self.reply.version, frame) {
            self.read_group_reply(&message);
        }
        Ok(())
    }

    fn end_reply(&mut self) {
        let Passing { api, error, .. } = self.reply;
        if api == Api::PRODUCE {
            return;
        } else if matches!(api, Api::FETCH | Api::SHARE_FETCH) {
            self.fetches.end_reply(api, &self.reply.topic, &self.notebook, self.now);
        }
        let Awaited { group, step, is_new_producer } = std::mem::take(&mut self.reply.request);
        if let Some((group, step)) = group.zip(step) {
            self.end_group_step(&group, step, error);
        } else if is_new_producer && error.is_none() {
            self.notebook.write(self.now, |notes| notes.conduct.new_producer_ids += 1);
        } else if matches!(api, Api::SASL_HANDSHAKE | Api::SASL_AUTHENTICATE) {
            self.notebook.write(self.now, |notes| self.login.end(error, &mut notes.conduct));
        }
    }
}

/// Whether the doctor needs fields of the request that are no landmarks.
fn is_read_whole(api: Api) -> bool {
    groups::is_commit(api)
        || groups::is_about_membership(api)
        || matches!(
            api,
            Api::SASL_AUTHENTICATE
                | Api::INIT_PRODUCER_ID
                | Api::ADD_PARTITIONS_TO_TXN
                | Api::ADD_OFFSETS_TO_TXN
                | Api::END_TXN
        )
}

/// The walk over replies that may end with addresses gives a topic's id as if it were its name.
fn has_ids_as_names(api: Api, version: i16) -> bool {
    match api {
        Api::PRODUCE => version >= PRODUCE_TOPIC_IDS_SINCE,
        Api::FETCH => version >= fetch::TOPIC_IDS_SINCE,
        _ => matches!(api, Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE),
    }
}

fn first_group(request: &Request<'_>) -> Option<Name> {
    /// Wherever a request names a group, it does so among its first fields.
    const START: usize = 2048;
    let mut walker = Walker::request(request.head.api, request.head.version, request.size)?;
    let mut group = None;
    let _ = walker.walk(request.arrived.get(..START).unwrap_or(request.arrived), |landmark, _| {
        if let (Landmark::Group(id), None) = (landmark, &group) {
            group = Some(name(id));
        }
    });
    group
}

fn name(bytes: &[u8]) -> Name {
    printable(bytes).into()
}
