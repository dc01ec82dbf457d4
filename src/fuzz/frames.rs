//! The parsers of requests and replies: what weir makes of bytes must not depend on their pieces.

use std::sync::LazyLock;

use super::choices::Choices;
use crate::harness::{Flags, Link, framed, split};
use crate::session::Side;
use crate::wire::fetch::FetchRequest;
use crate::wire::{Api, RequestHead};

/// The APIs whose replies weir reads.
pub(super) const PARSED: [Api; 9] = [
    Api::PRODUCE,
    Api::FETCH,
    Api::METADATA,
    Api::FIND_COORDINATOR,
    Api::SASL_HANDSHAKE,
    Api::API_VERSIONS,
    Api::DESCRIBE_CLUSTER,
    Api::SHARE_FETCH,
    Api::SHARE_ACKNOWLEDGE,
];
/// Runs of zeros, which carry a frame past the sizes at which weir treats it otherwise.
pub(super) const PADDINGS: [usize; 4] = [0, 64, 1500, 17_000];

/// The first changes no request.
static FLAGS: LazyLock<[Flags; 4]> = LazyLock::new(|| {
    [
        "--fetch-tuning none",
        "--fetch-tuning wait,order,sessions --fetch-session-partitions 1",
        "--read-only",
        "--limit-fetch-rate 1MiB",
    ]
    .map(Flags::new)
});

/// Any bytes from a client.
pub fn requests(input: &[u8]) {
    let mut choices = Choices(input);
    let (setup, piece) = (choices.below(FLAGS.len()), usize::from(choices.byte()) + 1);
    let mut stream = Vec::new();
    while choices.are_left() {
        let (is_framed, bytes) = (choices.below(8) < 7, choices.bytes());
        stream.extend(if is_framed { framed(bytes) } else { bytes.to_vec() });
    }
    let [whole, in_pieces] = [usize::MAX, piece].map(|piece| {
        let mut link = Link::to(&FLAGS[setup].shared("weir"));
        stream.chunks(piece).for_each(|bytes| link.arrive(Side::Client, bytes));
        link
    });
    assert_eq!(whole.closed.is_some(), in_pieces.closed.is_some());
    assert_eq!(whole.bytes_from(Side::Client), in_pieces.bytes_from(Side::Client));

    let mut sent = split(&stream).into_iter();
    for forwarded in split(whole.bytes_from(Side::Client)) {
        assert!(setup > 0 || sent.any(|frame| frame == forwarded), "a request was changed");
        if let Ok(head) = RequestHead::read(forwarded, forwarded.len())
            && head.api == Api::FETCH
            && let Ok(fetch) = FetchRequest::read(&head, forwarded)
        {
            assert_eq!(fetch.terms.to_bytes(fetch.version), forwarded[fetch.terms_span()]);
            assert!(fetch.lists_span().end <= forwarded.len());
        }
    }
}

/// Any reply to a request whose reply weir reads.
pub fn reply(input: &[u8]) {
    let mut choices = Choices(input);
    let api = *choices.among(&PARSED);
    let version = choices.below(api.version_cap().unwrap_or(0) as usize + 1) as i16;
    let padding = vec![0; *choices.among(&PADDINGS)];
    let piece = usize::from(choices.byte()) + 1 + padding.len() / 50;
    let (before, after) = (choices.bytes(), choices.rest());
    let sent = framed(&[&7_i32.to_be_bytes(), before, &padding, after].concat());

    let answer = |frame: &[u8], piece| {
        let mut link = Link::to(&FLAGS[0].shared("weir"));
        link.arrive(Side::Client, &asking(api, version));
        frame.chunks(piece).for_each(|bytes| link.arrive(Side::Broker, bytes));
        assert!(link.closed.is_some() || link.session.is_idle(), "it waits for more");
        link
    };
    let (whole, in_pieces) = (answer(&sent, usize::MAX), answer(&sent, piece));
    assert_eq!(whole.closed.is_some(), in_pieces.closed.is_some());
    if whole.closed.is_some() {
        return;
    }
    let seen = whole.bytes_from(Side::Broker);
    assert_eq!(seen, in_pieces.bytes_from(Side::Broker));
    assert_eq!((split(seen), &seen[4..8]), (vec![seen], &sent[4..8]));

    // A second weir stands in for the client, and says which brokers it is told of.
    let client = answer(seen, usize::MAX);
    assert_eq!(client.closed, None);
    for broker in client.session.shared().cluster.brokers() {
        assert_eq!(broker.address().host, "weir");
    }
}

pub(super) fn request(api: Api, version: i16, id: i32, body: &[u8]) -> Vec<u8> {
    let (client_id, no_tags) = (b"\0\x03app", vec![0; api.is_flexible(version).into()]);
    let (api, version, id) = (api.0.to_be_bytes(), version.to_be_bytes(), id.to_be_bytes());
    framed(&[&api[..], &version, &id, client_id, &no_tags, body].concat())
}

fn asking(api: Api, version: i16) -> Vec<u8> {
    let body: &[u8] = match (api, version) {
        (Api::SASL_HANDSHAKE, _) => b"\0\x05PLAIN",
        (Api::PRODUCE, ..3) => &[0, 1],
        (Api::PRODUCE, 3..9) => &[0, 0, 0, 1],
        _ => &[0, 0, 1],
    };
    request(api, version, 7, body)
}
