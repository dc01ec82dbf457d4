//! What a walker reports.

use super::fetch::Bounds;
use super::{BatchHead, FieldName, Subject};

/// Something worth knowing that a [`Walker`](super::Walker) passed.
///
/// They come in the order of the wire, but an error always follows the name that it is about.
/// A name that is null is not reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landmark<'a> {
    /// A topic's name. In an ACL it may be a prefix or `*`, as may a group or a transactional id.
    /// [`Walker::new`](super::Walker::new) gives a topic's id this way too.
    Topic(&'a [u8]),
    TopicId([u8; 16]),
    /// A topic in a Metadata reply, from [`Walker::topic_ids`](super::Walker::topic_ids) alone.
    /// The id is zero before v10.
    NameAndId(&'a [u8], [u8; 16]),
    /// The same for a topic with an error. The name is empty if it was asked for by id.
    RefusedTopic {
        name: &'a [u8],
        code: i16,
    },
    Group(&'a [u8]),
    Transaction(&'a [u8]),
    /// A resource of another type, such as a broker, or a key in a FindCoordinator reply, whose
    /// type only the request gives.
    Resource(&'a [u8]),
    /// A name of over 512 bytes, which is passed over so that no caller need hold it.
    LongName(Subject),
    /// `error` is the code that directly follows the index, and otherwise 0. A partition's other
    /// codes come as [`Landmark::Error`]. A Produce reply may report only those that failed.
    Partition {
        index: i32,
        error: i16,
    },
    /// A code, perhaps 0. It is about the innermost entry that has not ended, or else the message.
    Error {
        code: i16,
    },
    Throttle {
        millis: i32,
    },
    Broker {
        id: i32,
        host: &'a [u8],
        port: i32,
    },
    /// The start of a list. Its span is the count's.
    List {
        name: FieldName,
        count: usize,
    },
    /// The end of an entry in the innermost list. Its span is the whole entry's.
    Entry {
        about: Option<Subject>,
    },
    /// The start of a partition's records. Its span is the length's.
    Records {
        length: usize,
    },
    /// The head of a whole batch among them, unless it is of a format before Kafka 0.11.
    Batch(BatchHead),
    /// As many of the records as are at hand, which [`Walker::new`](super::Walker::new) gives in
    /// place of batches.
    RecordBytes(&'a [u8]),
    /// A Fetch reply's session.
    Session {
        id: i32,
    },
    Bounds(Bounds),
    /// The client should read this partition from another broker (KIP-392).
    Redirect,
}

impl Landmark<'_> {
    /// Notes that `patch` has replaced its last bytes. Only a partition's head is read anew.
    pub fn patch(&mut self, patch: &[u8]) {
        if let (Self::Partition { index, error }, &[a, b, c, d, high, low]) = (self, patch) {
            (*index, *error) = (i32::from_be_bytes([a, b, c, d]), i16::from_be_bytes([high, low]));
        }
    }
}
