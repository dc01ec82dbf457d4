//! Getting a connection to a peer, ready for Kafka's frames.

mod accept;
mod call;
mod dial;
pub(crate) mod http;
pub(crate) mod login;
mod proxy;
pub(crate) mod race;
mod resolve;
pub(crate) mod secrets;
mod stream;
pub(crate) mod tcp;
pub(crate) mod tls;
pub(crate) mod tunnel;
pub(crate) mod web;

pub(crate) use accept::{Acceptor, has_hung_up, poll_peek};
pub(crate) use call::{CallError, call, call_past_strays};
pub(crate) use dial::{DialError, DialSettings, Dialer, Dialled};
pub(crate) use resolve::resolve;
pub(crate) use stream::Stream;
