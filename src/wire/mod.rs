//! Kafka's wire format, read without trusting a single length or count.
//!
//! Tables in `generated` describe every request and reply that clients use, at every version.
//! There are two ways to read by them, and neither allocates.
//!
//! **A frame that streams** is followed by a [`Walker`], which reports [`Landmark`]s: topics,
//! partitions, groups, transactional ids, error codes, batches' heads and so on.
//!
//! ```ignore
//! let mut walker = Walker::request(api, version, size)?;   // or Walker::reply
//! let walked = walker.walk_spans(arrived, |landmark, span| match landmark {
//!     Landmark::Topic(name) => ...,
//!     Landmark::Batch(head) => records += head.records,
//!     _ => {}
//! })?;
//! // Offer arrived[walked..] again with what follows, until walker.is_at_tail(). The next
//! // walker.opaque() bytes may go by unseen, if walker.skip() is told.
//! ```
//!
//! **A frame that is whole** is a [`Message`], whose fields go by their names in Kafka's schemas.
//!
//! ```ignore
//! use FieldName::*;
//! let commit = Message::request(frame)?;                   // or Message::reply
//! let group = commit.get(GroupId).bytes();
//! for topic in commit.get(Topics).entries() {
//!     for partition in topic.get(Partitions).entries() {
//!         let offset = partition.get(CommittedOffset).int();
//!     }
//! }
//! commit.walk(|landmark, span| ...)?;
//! let refusal = commit.error_reply(ErrorCode::GROUP_AUTHORIZATION_FAILED, None, most)?;
//! ```
//!
//! To edit, put new bytes at a value's or a landmark's span.

mod api;
mod batch;
mod error_code;
mod error_reply;
pub(crate) mod fetch;
mod foreign;
mod generated;
mod landmark;
pub(crate) mod layouts;
mod membership;
mod message;
mod own_request;
mod plan;
mod reader;
mod refusal;
mod request;
mod schema;
#[cfg(test)]
pub(crate) mod tests;
mod versions;
mod walk;
mod writer;

pub(crate) use api::Api;
pub(crate) use batch::{BatchHead, CODECS};
pub(crate) use error_code::ErrorCode;
pub(crate) use foreign::Foreign;
pub(crate) use generated::FieldName;
pub(crate) use landmark::Landmark;
pub(crate) use membership::member_epoch;
pub(crate) use message::{Message, Value};
pub(crate) use own_request::OwnRequest;
pub(crate) use reader::{Malformed, ReadError, Reader};
pub(crate) use refusal::refusal;
pub(crate) use request::RequestHead;
pub(crate) use schema::Subject;
pub(crate) use versions::{ApiRange, ApiVersions};
pub(crate) use walk::Walker;
pub(crate) use writer::Writer;

/// Every frame starts with its length, which does not count these bytes.
pub(crate) const LENGTH_BYTES: usize = 4;
/// A reply's length and correlation id.
pub(crate) const REPLY_HEAD_BYTES: usize = 8;

/// What is wrong with the start of a reply, as a sentence whose subject is the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotAReply {
    #[error("answered with a TLS alert, so it expects TLS: add --upstream-tls")]
    Tls,
    #[error("answered with HTTP, so it is no Kafka broker: check the port in --upstream")]
    Http,
    #[error("answered with {0}, so it is no Kafka broker: check the port in --upstream")]
    Named(&'static str),
    #[error("sent a reply with the impossible length {0}: check that it is a Kafka broker")]
    Length(i32),
}

/// The size of the whole frame that `prefix` begins.
pub(crate) fn reply_size(prefix: [u8; LENGTH_BYTES]) -> Result<usize, NotAReply> {
    /// Far above any broker's limits, and below what any text reads as from `@` on.
    const LONGEST_REPLY: i32 = 1 << 30;
    match (Foreign::recognise(prefix), i32::from_be_bytes(prefix)) {
        (Some(Foreign::Tls), _) => Err(NotAReply::Tls),
        (Some(Foreign::Http), _) => Err(NotAReply::Http),
        (_, length @ 0..=LONGEST_REPLY) => Ok(LENGTH_BYTES + length as usize),
        (Some(Foreign::Named(name)), _) => Err(NotAReply::Named(name)),
        (_, length) => Err(NotAReply::Length(length)),
    }
}
