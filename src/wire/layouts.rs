//! The shapes of the replies that weir follows as they stream.
//!
//! Each starts after the correlation id and stops at the tail, where broker addresses may stand.

use super::Api;
use Field::{Array, Fixed, Integers, Marked, Records, Tags, Text, TopicName, TopicNameOrEmpty};

#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Fixed(u8),
    /// Fixed-size fields that are reported as a landmark.
    Marked(Mark),
    Text,
    TopicName,
    /// The same, but one that is too long is passed over and reported as empty.
    TopicNameOrEmpty,
    Records,
    /// An array of 32-bit numbers.
    Integers,
    Array(&'static [Step]),
    Tags,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mark {
    Throttle,
    Error,
    Session,
    TopicId,
    /// A Metadata topic's error, name and id.
    ListedTopic,
    Partition,
    /// A request's partition, which has no error.
    Index,
    Bounds,
    PreferredReplica,
}

/// A field, and the first and last versions that have it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(super) field: Field,
    pub first: i16,
    pub last: i16,
}

const fn between(first: i16, last: i16, field: Field) -> Step {
    Step { field, first, last }
}

const fn since(first: i16, field: Field) -> Step {
    between(first, i16::MAX, field)
}

const fn always(field: Field) -> Step {
    since(0, field)
}

#[rustfmt::skip]
const PRODUCE: &[Step] = &[
    always(Tags),
    always(Array(&[
        between(0, 12, TopicNameOrEmpty),
        since(13, Marked(Mark::TopicId)),
        always(Array(&[
            always(Marked(Mark::Partition)),
            always(Fixed(8)),   // base offset
            since(2, Fixed(8)), // log append time
            since(5, Fixed(8)), // log start offset
            since(8, Array(&[always(Fixed(4)), always(Text), always(Tags)])), // record errors
            since(8, Text),     // error message
            always(Tags),
        ])),
        always(Tags),
    ])),
    since(1, Marked(Mark::Throttle)),
];

/// From the start of the body.
#[rustfmt::skip]
pub(crate) const PRODUCE_REQUEST: &[Step] = &[
    since(3, Text),   // transactional id
    always(Fixed(6)), // acks, timeout
    always(Array(&[
        between(0, 12, TopicName),
        since(13, Marked(Mark::TopicId)),
        always(Array(&[always(Marked(Mark::Index)), always(Records), always(Tags)])),
        always(Tags),
    ])),
];

#[rustfmt::skip]
const FETCH: &[Step] = &[
    always(Tags),
    since(1, Marked(Mark::Throttle)),
    since(7, Marked(Mark::Error)),
    since(7, Marked(Mark::Session)),
    always(Array(&[
        between(0, 12, TopicName),
        since(13, Marked(Mark::TopicId)),
        always(Array(&[
            always(Marked(Mark::Partition)),
            always(Marked(Mark::Bounds)),
            since(4, Array(&[always(Fixed(16)), always(Tags)])), // aborted transactions
            since(11, Marked(Mark::PreferredReplica)),
            always(Records),
            always(Tags),
        ])),
        always(Tags),
    ])),
];

#[rustfmt::skip]
const SHARE_FETCH: &[Step] = &[
    always(Tags),
    always(Marked(Mark::Throttle)),
    always(Marked(Mark::Error)),
    always(Text),
    since(1, Fixed(4)), // acquisition lock timeout
    always(Array(&[
        always(Marked(Mark::TopicId)),
        always(Array(&[
            always(Marked(Mark::Partition)),
            always(Text),
            always(Fixed(2)), always(Text), // acknowledgement error
            always(Fixed(8)), always(Tags), // current leader
            always(Records),
            always(Array(&[always(Fixed(18)), always(Tags)])), // acquired records
            always(Tags),
        ])),
        always(Tags),
    ])),
];

#[rustfmt::skip]
const SHARE_ACKNOWLEDGE: &[Step] = &[
    always(Tags),
    always(Marked(Mark::Throttle)),
    always(Marked(Mark::Error)),
    always(Text),
    since(2, Fixed(4)), // acquisition lock timeout
    always(Array(&[
        always(Marked(Mark::TopicId)),
        always(Array(&[
            always(Marked(Mark::Partition)),
            always(Text),
            always(Fixed(8)), always(Tags), // current leader
            always(Tags),
        ])),
        always(Tags),
    ])),
];

/// A Metadata reply, from the end of its cluster id.
#[rustfmt::skip]
pub(super) const METADATA_TOPICS: &[Step] = &[
    since(1, Fixed(4)), // controller
    always(Array(&[
        always(Marked(Mark::ListedTopic)),
        since(1, Fixed(1)), // is internal
        always(Array(&[
            always(Fixed(10)),  // error, index and leader
            since(7, Fixed(4)), // leader epoch
            always(Integers), always(Integers), since(5, Integers), // replicas: all, in sync, offline
            always(Tags),
        ])),
        since(8, Fixed(4)), // authorized operations
        always(Tags),
    ])),
];

/// No layout nests deeper: reply, topics, partitions, and an array in a partition.
pub(super) const DEEPEST: usize = 4;

pub(super) fn of(api: Api) -> Option<&'static [Step]> {
    match api {
        Api::PRODUCE => Some(PRODUCE),
        Api::FETCH => Some(FETCH),
        Api::SHARE_FETCH => Some(SHARE_FETCH),
        Api::SHARE_ACKNOWLEDGE => Some(SHARE_ACKNOWLEDGE),
        _ => None,
    }
}

/// Where a reply's tail keeps its broker addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoints {
    InTagZero,
    BeforeTags,
}

impl Endpoints {
    pub fn of(api: Api, version: i16) -> Option<Self> {
        match (api, version) {
            (Api::PRODUCE, 10..) | (Api::FETCH, 16..) => Some(Self::InTagZero),
            (Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE, _) => Some(Self::BeforeTags),
            _ => None,
        }
    }
}
