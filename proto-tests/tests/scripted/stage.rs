//! The stage, and the frames that many of these dialogues share.

use std::sync::LazyLock;

use bytes::Bytes;
use kafka_protocol::messages::MetadataResponse;
pub use proto_tests::scripted::stage::*;
use proto_tests::scripted::{Broker, Client};
use proto_tests::wire::samples::{self, FETCH_VERSION, MIB};
use proto_tests::wire::{self, Request};

/// Starts a fetch on a fresh link, and a 32 MiB reply that the caller may leave unread.
#[track_caller]
pub fn begin_huge_fetch(client: &mut Client, broker: &Broker) -> Bytes {
    // The second request of every link has the same correlation id, so one reply serves them all.
    static REPLY: LazyLock<Bytes> = LazyLock::new(|| {
        Request::new(FETCH_VERSION, 2, "", &samples::fetch(1))
            .reply(&samples::fetch_reply(1, 32 * MIB))
    });
    let fetch = client.fetch();
    assert_eq!(fetch.correlation_id, 2, "the link is not fresh");
    broker.expect(&fetch);
    broker.write_in_background(REPLY.clone());
    REPLY.clone()
}

/// `frame` with `removed` bytes at offset `at` replaced by `inserted`, and a length to match.
pub fn edited(frame: &[u8], at: usize, removed: usize, inserted: &[u8]) -> Bytes {
    wire::frame(&[&frame[4..at], inserted, &frame[at + removed..]].concat())
}

/// The node ids and ports in a Metadata reply.
pub fn ports_in(metadata: &MetadataResponse) -> Vec<(i32, u16)> {
    metadata.brokers.iter().map(|broker| (broker.node_id.0, broker.port as u16)).collect()
}
