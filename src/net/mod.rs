//! Getting a connection to a peer, ready for Kafka's frames.

mod accept;
mod call;
mod dial;
pub(crate) mod race;
mod stream;
pub(crate) mod tcp;

pub(crate) use accept::Acceptor;
pub(crate) use call::{CallError, call};
pub(crate) use dial::{DialError, DialSettings, Dialer, Dialled};
pub(crate) use stream::Stream;
