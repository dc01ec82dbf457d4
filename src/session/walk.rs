//! Chooses how a reply is followed as it streams.

use super::filter::Reply;
use crate::wire::layouts::Endpoints;
use crate::wire::{Api, REPLY_HEAD_BYTES, Walker};

#[derive(Debug)]
pub(super) struct Walk {
    pub api: Api,
    pub walker: Walker,
    /// Where the reply's tail has broker addresses, if it may have any.
    pub endpoints: Option<Endpoints>,
    /// Its errors and throttles go into the broker's metrics.
    pub is_counted: bool,
    /// A filter has changed it, so it cannot be passed on unread.
    pub is_patched: bool,
}

impl Walk {
    /// Returns the walk that a reply needs, and where in the frame that starts. Its first
    /// `rewritten` bytes have been read for their addresses.
    pub fn of(reply: &Reply, rewritten: usize, is_followed: bool) -> Option<(Box<Self>, usize)> {
        let &Reply { api, version, size, .. } = reply;
        let (walker, start, is_counted) = match Walker::new(api, version, size - REPLY_HEAD_BYTES) {
            Some(walker) => (walker, REPLY_HEAD_BYTES, true),
            None if is_followed => (Walker::reply(api, version, size)?, 0, false),
            None => (Walker::topic_ids(api, version, size - rewritten)?, rewritten, false),
        };
        let endpoints = Endpoints::of(api, version);
        Some((Box::new(Self { api, walker, endpoints, is_counted, is_patched: false }), start))
    }

    /// Where the addresses are, once only the tail that has them is left.
    pub fn tail(&self) -> Option<Endpoints> {
        self.endpoints.filter(|_| self.walker.is_at_tail())
    }
}
