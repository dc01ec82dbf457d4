//! Any request and any reply under access rules: no denied name goes on, in either direction.

use std::sync::{Arc, LazyLock};

use super::choices::Choices;
use crate::harness::{Flags, Link, split};
use crate::session::{Shared, Side};
use crate::wire::{Api, FieldName, Landmark, Message, Writer};

/// A name is allowed if it begins with one of these.
const ALLOWED: std::ops::RangeInclusive<u8> = b'a'..=b'm';
/// Long enough for weir to give up on learning a topic id.
const LOOKUP_MILLIS: u64 = 6000;

static WEIR: LazyLock<(Arc<Shared>, tempfile::NamedTempFile)> = LazyLock::new(|| {
    let patterns = Vec::from_iter(ALLOWED.map(|letter| format!("{}*", char::from(letter))));
    let keys = ["write", "read", "manage", "groups", "transactions"];
    let rule = keys.map(|key| format!("{key} = {patterns:?}\n")).concat();
    let file = tempfile::NamedTempFile::new().expect("a file can be made");
    std::fs::write(&file, format!("[[allow]]\nwho = '*'\n{rule}")).expect("it can be written");
    let flags = format!("--access-rules {} --fetch-tuning none", file.path().display());
    (Flags::new(&flags).shared("weir"), file)
});

pub fn access(input: &[u8]) {
    let mut choices = Choices(input);
    let (api, version) = (Api::in_slot(choices.below(Api::SLOTS)), choices.below(20) as i16);
    let (piece, mut request, mut reply) =
        (choices.byte(), Writer::frame(false), Writer::frame(false));
    request.i16(api.0).i16(version).i32(7).i16(-1).raw(choices.bytes());
    reply.i32(7).raw(choices.rest());
    check_access(&request.into_frame(0), &reply.into_frame(0), usize::from(piece) + 1);
}

/// `reply` stands for whatever the broker might answer. Returns whether the client was answered.
pub(crate) fn check_access(request: &[u8], reply: &[u8], piece: usize) -> bool {
    let mut link = Link::to(&WEIR.0);
    request.chunks(piece).for_each(|bytes| link.arrive(Side::Client, bytes));
    link.wait(LOOKUP_MILLIS);
    let Ok(asked) = Message::request(request) else { return false };
    let (api, mut version) = (asked.api, asked.version);

    if let Some(&forwarded) = split(link.bytes_from(Side::Client)).first() {
        let forwarded = Message::request(forwarded).expect("what weir forwards is well formed");
        assert_eq!(
            denied_names(&forwarded, may_reach_the_broker),
            [&[0; 0]; 0],
            "{api} v{version}"
        );
        if api == Api::FETCH {
            let topics = forwarded.get(FieldName::Topics).entries();
            for topic in topics.filter(|it| it.get(FieldName::Partitions).entries().count() > 0) {
                let first = topic.get(FieldName::Topic).bytes().and_then(<[u8]>::first);
                assert!(first.is_some_and(|it| ALLOWED.contains(it)), "Fetch v{version}");
            }
        }
        version = forwarded.version;
        if version != asked.version || Message::reply(api, version, reply).is_err() {
            return false;
        }
        reply.chunks(piece).for_each(|bytes| link.arrive(Side::Broker, bytes));
        link.wait(LOOKUP_MILLIS);
    }
    let Some(&answer) = split(link.bytes_from(Side::Broker)).first() else { return false };
    let answer = Message::reply(api, version, answer).expect("what weir answers is well formed");
    if has_listing(api) {
        let own = denied_names(&asked, |_, _| false);
        let learnt = denied_names(&answer, |_, _| false);
        // A cursor that weir made begins with a tilde, and a node's one sink is no list.
        let is_known = |name: &&[u8]| own.contains(name) || name.starts_with(b"~");
        let has_topology = api == Api::STREAMS_GROUP_DESCRIBE && version > 0;
        assert!(has_topology || learnt.iter().all(is_known), "{api} v{version}: {learnt:?}");
    }
    true
}

/// The names that the rules do not allow, but for those under a list that is `excused`.
fn denied_names<'a>(
    message: &Message<'a>,
    excused: fn(Api, &[FieldName]) -> bool,
) -> Vec<&'a [u8]> {
    let (mut lists, mut left, mut denied) = (Vec::new(), Vec::new(), Vec::new());
    let _ = message.walk(|landmark, _| match landmark {
        Landmark::List { name, count: count @ 1.. } => {
            lists.push(name);
            left.push(count);
        }
        Landmark::Entry { .. } => {
            left.last_mut().into_iter().for_each(|count| *count -= 1);
            left.pop_if(|count| *count == 0).into_iter().for_each(|_| _ = lists.pop());
        }
        Landmark::Topic(name @ [first, ..])
        | Landmark::Group(name @ [first, ..])
        | Landmark::Transaction(name @ [first, ..])
            if !ALLOWED.contains(first) && !excused(message.api, &lists) =>
        {
            denied.push(name);
        }
        _ => {}
    });
    denied
}

/// These names make the broker do nothing, or are refused in its reply.
fn may_reach_the_broker(api: Api, lists: &[FieldName]) -> bool {
    use FieldName::{Groups, Topics};
    match api {
        Api::OFFSET_FETCH | Api::DESCRIBE_SHARE_GROUP_OFFSETS => lists == [Groups, Topics],
        // Its partitions are checked apart, since it may name a topic with none.
        Api::FETCH => true,
        // It creates nothing, and the reply is checked.
        Api::METADATA => true,
        Api::DESCRIBE_TOPIC_PARTITIONS => lists.is_empty(),
        Api::STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE => !lists.is_empty(),
        _ => false,
    }
}

/// A true broker answers the other APIs with no names but those that it was sent.
#[rustfmt::skip]
fn has_listing(api: Api) -> bool {
    matches!(
        api,
        Api::METADATA | Api::DESCRIBE_TOPIC_PARTITIONS | Api::LIST_GROUPS | Api::LIST_TRANSACTIONS
        | Api::OFFSET_FETCH | Api::DESCRIBE_SHARE_GROUP_OFFSETS | Api::DESCRIBE_TRANSACTIONS
        | Api::CONSUMER_GROUP_DESCRIBE | Api::SHARE_GROUP_DESCRIBE | Api::STREAMS_GROUP_DESCRIBE
        | Api::STREAMS_GROUP_HEARTBEAT
    )
}
