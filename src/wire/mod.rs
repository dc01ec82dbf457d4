//! Kafka's wire format, read without trusting a single length or count.

mod api;
pub(crate) mod fetch;
pub(crate) mod layouts;
mod reader;
mod request;
mod walk;
mod writer;

pub(crate) use api::Api;
pub(crate) use reader::{Malformed, ReadError, Reader};
pub(crate) use request::RequestHead;
pub(crate) use walk::{Landmark, Walker};
pub(crate) use writer::Writer;

/// Every frame starts with its length, which does not count these bytes.
pub(crate) const LENGTH_BYTES: usize = 4;
/// A reply's length and correlation id.
pub(crate) const REPLY_HEAD_BYTES: usize = 8;

/// What a peer that does not speak Kafka is speaking instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Foreign {
    Tls,
    Http,
}

impl Foreign {
    /// Recognises the bytes that stand where a frame's length should.
    pub fn recognise(start: [u8; LENGTH_BYTES]) -> Option<Self> {
        match &start {
            [0x15 | 0x16, 0x03, 0x00..=0x04, _] => Some(Self::Tls),
            b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"CONN" | b"PATC"
            | b"PRI " | b"HTTP" => Some(Self::Http),
            _ => None,
        }
    }
}

/// What is wrong with the start of a reply, as a sentence whose subject is the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotAReply {
    #[error("answered with a TLS alert, so it expects TLS: add --upstream-tls")]
    Tls,
    #[error("answered with HTTP, so it is no Kafka broker: check the port in --upstream")]
    Http,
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
        (None, length @ 0..=LONGEST_REPLY) => Ok(LENGTH_BYTES + length as usize),
        (None, length) => Err(NotAReply::Length(length)),
    }
}
