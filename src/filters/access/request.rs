//! Decides on a request that is whole: which of its parts go on, and what answers the others.

use std::collections::HashSet;
use std::ops::Range;

use super::checker::{Checker, Permission, Use};
use super::reply::Amendments;
use super::ruling::{Parts, Terms};
use crate::flow::Account;
use crate::metrics::CloseReason;
use crate::session::Close;
use crate::session::filter::LocalReply;
use crate::wire::{Api, ErrorCode, FieldName, Message, Subject, Value, Writer};

const MESSAGE: &str = "weir's access rules do not allow this";
/// What the answer to a few refused names may take without being charged.
const FREE_BYTES: usize = 2048;
const BYTES_BESIDE_A_NAME: usize = 48;
/// The broker writes a share group's rejected records to the topic in this setting (KIP-1191).
const DEAD_LETTER_TOPIC: &[u8] = b"errors.deadletterqueue.topic.name";

#[derive(Debug)]
pub(super) enum Decision {
    Answer(LocalReply),
    Forward(Forwarding),
}

#[derive(Debug, Default)]
pub(super) struct Forwarding {
    pub edits: Vec<(Range<usize>, Vec<u8>)>,
    pub amendments: Option<Box<Amendments>>,
    pub has_refusals: bool,
    /// The broker's fetch session will lack what was cut.
    pub spoils_session: bool,
}

/// `must_forward` keeps a request going to the broker although all of its parts are refused.
pub(super) fn decide(
    request: &Message<'_>,
    terms: Terms,
    must_forward: bool,
    checker: &mut Checker,
) -> Result<Decision, Close> {
    if let Err(code) = check_whole(request, terms, checker) {
        return refuse(request, code, checker);
    }
    let mut forwarding = Forwarding::default();
    let mut amendments = Amendments::new(request, terms.has_listing);
    if let Some(parts) = terms.parts {
        let list = request.get(parts.asked);
        let mut refused = refused_parts(request, parts, &mut amendments.asked, checker);
        if request.api == Api::ADD_PARTITIONS_TO_TXN && !refused.is_empty() {
            refused = with_the_rest_not_attempted(list, &refused);
        }
        if !refused.is_empty() {
            let failed = refused.iter().map(|&(entry, code)| (entry, code, message(code)));
            let frame = request.partial_error_reply(parts.answered, failed, most_bytes(checker));
            let kept = list.entries().count() - refused.len();
            if kept == 0 && !must_forward {
                return Ok(Decision::Answer(charged(frame, checker)?));
            }
            amendments.refusals = Some((parts.answered, charged(frame, checker)?));
            forwarding.edits.push((list.count_span(), count(request, kept)));
            forwarding.edits.extend(refused.iter().map(|(entry, _)| (entry.span(), Vec::new())));
            forwarding.has_refusals = true;
        }
    }
    let remembered = amendments.asked.iter().map(|key| key.len() + BYTES_BESIDE_A_NAME).sum();
    amendments.memory = charge(remembered, checker)?;
    if terms.has_listing || forwarding.has_refusals {
        forwarding.amendments = Some(amendments.into());
    }
    Ok(Decision::Forward(forwarding))
}

pub(super) fn refuse(
    request: &Message<'_>,
    code: ErrorCode,
    checker: &Checker,
) -> Result<Decision, Close> {
    let frame = request.error_reply(code, message(code), most_bytes(checker));
    Ok(Decision::Answer(charged(frame, checker)?))
}

pub(super) fn count(message: &Message<'_>, count: usize) -> Vec<u8> {
    let mut writer = Writer::new(message.api.is_flexible(message.version));
    writer.count(count);
    writer.into_bytes()
}

fn check_whole(request: &Message<'_>, terms: Terms, checker: &mut Checker) -> Permission {
    let body = request.body();
    match (request.api, body.name_of(Subject::Transaction).map(|id| id.bytes())) {
        (_, None) | (Api::PRODUCE, Some(None | Some([]))) => {}
        (Api::INIT_PRODUCER_ID, Some(None)) => checker.check_idempotence()?,
        (_, Some(id)) => checker.check(Use::Transaction, id.unwrap_or_default())?,
    }
    if let Some(group) = body.name_of(Subject::Group) {
        checker.check(Use::Group, text(group))?;
    }
    if body.name_of(Subject::Resource).is_some() {
        check_entry(request, body, Use::See, checker)?;
    }
    // Every topic is checked, so that one try shows all that the client needs.
    let mut permission = Ok(());
    for &(path, usage) in terms.all_of {
        for_each_at(body, path, &mut |topic| {
            permission = permission.and(check_topic(topic, usage, checker));
        });
    }
    permission
}

fn for_each_at<'a>(value: Value<'a>, path: &[FieldName], visit: &mut dyn FnMut(Value<'a>)) {
    match path.split_first() {
        _ if value.is_list() => value.entries().for_each(|entry| for_each_at(entry, path, visit)),
        Some((&name, rest)) => for_each_at(value.get(name), rest, visit),
        None if value.subject().is_some() => visit(value),
        None => {}
    }
}

/// Adds to `asked` the topics that can only be refused in the reply.
fn refused_parts<'a>(
    request: &Message<'a>,
    parts: Parts,
    asked: &mut HashSet<Box<[u8]>>,
    checker: &mut Checker,
) -> Vec<(Value<'a>, ErrorCode)> {
    let mut refused = Vec::new();
    for entry in request.get(parts.asked).entries() {
        let id = entry.topic_id().filter(|id| request.api == Api::METADATA && *id != [0; 16]);
        if let Some(id) = id {
            // The reply is what names an id, so this must not wait for the name.
            asked.insert(id.into());
        } else if let Err(code) = check_entry(request, entry, parts.usage, checker) {
            refused.push((entry, code));
        } else if entry.subject() == Some(Subject::Group) {
            let topics = entry.get(FieldName::Topics).entries();
            let denied = topics.filter(|&topic| check_topic(topic, Use::See, checker).is_err());
            asked.extend(denied.map(key_of));
        }
    }
    refused
}

fn check_entry(
    request: &Message<'_>,
    entry: Value<'_>,
    usage: Use,
    checker: &mut Checker,
) -> Permission {
    let name = |subject| entry.name_of(subject).map(text).unwrap_or_default();
    match entry.subject() {
        Some(Subject::Group) => checker.check(Use::Group, name(Subject::Group)),
        Some(Subject::Transaction) => checker.check(Use::Transaction, name(Subject::Transaction)),
        Some(Subject::Topic) => check_topic(entry, usage, checker),
        _ => match resource_use(request, entry, usage) {
            Use::Cluster => checker.check(Use::Cluster, b""),
            usage => {
                checker.check(usage, name(Subject::Resource))?;
                check_settings(entry, checker)
            }
        },
    }
}

/// The numbers are those of Kafka's `CoordinatorType` and `ConfigResource.Type`.
fn resource_use(request: &Message<'_>, entry: Value<'_>, of_topics: Use) -> Use {
    let coordinator = request.get(FieldName::KeyType).int().unwrap_or(0);
    match (request.api, coordinator, entry.get(FieldName::ResourceType).int()) {
        (Api::FIND_COORDINATOR, 0, _) | (_, _, Some(32)) => Use::Group,
        (Api::FIND_COORDINATOR, 1, _) => Use::Transaction,
        (_, _, Some(2)) => of_topics,
        _ => Use::Cluster,
    }
}

fn check_settings(resource: Value<'_>, checker: &mut Checker) -> Permission {
    let settings = resource.get(FieldName::Configs).entries();
    let naming = settings.filter(|it| text(it.get(FieldName::Name)) == DEAD_LETTER_TOPIC);
    let topics = naming.map(|setting| text(setting.get(FieldName::Value)).trim_ascii());
    topics.filter(|topic| !topic.is_empty()).try_for_each(|topic| checker.check(Use::Write, topic))
}

/// An entry with both a name and an id needs the right to each: brokers differ in which they use.
fn check_topic(topic: Value<'_>, usage: Use, checker: &mut Checker) -> Permission {
    let name = topic.name_of(Subject::Topic).and_then(|name| name.bytes());
    match topic.topic_id().filter(|id| name.is_none() || *id != [0; 16]) {
        Some(id) => {
            name.filter(|name| !name.is_empty()).map_or(Ok(()), |it| checker.check(usage, it))?;
            checker.check_id(usage, id)
        }
        None => checker.check(usage, name.unwrap_or_default()),
    }
}

/// A topic's name, or else its id.
pub(super) fn key_of(topic: Value<'_>) -> Box<[u8]> {
    let name = topic.name_of(Subject::Topic).and_then(|name| name.bytes());
    name.map_or_else(|| topic.topic_id().unwrap_or_default().into(), Into::into)
}

fn text(value: Value<'_>) -> &[u8] {
    value.bytes().unwrap_or_default()
}

/// A transaction takes all of the partitions or none.
fn with_the_rest_not_attempted<'a>(
    list: Value<'a>,
    refused: &[(Value<'a>, ErrorCode)],
) -> Vec<(Value<'a>, ErrorCode)> {
    let mut refused = refused.iter().copied().peekable();
    let judge = |entry: Value<'a>| {
        let own = refused.next_if(|(next, _)| next.span() == entry.span());
        own.unwrap_or((entry, ErrorCode::OPERATION_NOT_ATTEMPTED))
    };
    list.entries().map(judge).collect()
}

fn message(code: ErrorCode) -> Option<&'static str> {
    let is_refusal = matches!(
        code,
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
            | ErrorCode::GROUP_AUTHORIZATION_FAILED
            | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
            | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED
    );
    is_refusal.then_some(MESSAGE)
}

/// The client chooses how long a refusal is, and need never read it.
fn most_bytes(checker: &Checker) -> usize {
    FREE_BYTES.max(checker.shared.memory.optional.capacity() / 4)
}

fn charged(frame: Option<Vec<u8>>, checker: &Checker) -> Result<LocalReply, Close> {
    let frame = frame.ok_or_else(no_memory)?;
    Ok(LocalReply { _memory: charge(frame.len(), checker)?, frame })
}

fn charge(bytes: usize, checker: &Checker) -> Result<Option<Account>, Close> {
    if bytes <= FREE_BYTES {
        return Ok(None);
    }
    let memory = &checker.shared.memory;
    let mut account = Account::new(memory.optional.clone());
    let is_paid = memory.may_hold_frames() && account.try_take(bytes);
    is_paid.then_some(Some(account)).ok_or_else(no_memory)
}

fn no_memory() -> Close {
    let cause = "the client asked for what the access rules do not allow, \
                 and weir has no memory to spare for a reply that says so";
    Close::new(CloseReason::Refused, cause)
}
