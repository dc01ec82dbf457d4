//! Kafka's wire format, read without trusting a single length or count.

mod api;
mod error_code;
pub(crate) mod fetch;
mod foreign;
mod generated;
pub(crate) mod layouts;
mod membership;
mod reader;
mod refusal;
mod request;
mod walk;
mod writer;

pub(crate) use api::Api;
pub(crate) use error_code::ErrorCode;
pub(crate) use foreign::Foreign;
pub(crate) use membership::member_epoch;
pub(crate) use reader::{Malformed, ReadError, Reader};
pub(crate) use refusal::refusal;
pub(crate) use request::RequestHead;
pub(crate) use walk::{Landmark, Walker};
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
