//! Each rewrite gives the bytes that kafka-protocol gives for the rewritten message.

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiVersionsResponse, FetchResponse, ShareFetchResponse};
use kafka_protocol::protocol::Decodable;
use proptest::prelude::*;

use super::frames::{self, Contents, asking, contents, kinds};
use super::link::{Link, shared};
use super::seeded;
use crate::metrics::CloseReason;
use crate::session::Side;
use crate::wire::Api;

fn through_weir_at(host: &str, (api, version): (Api, i16), reply: &[u8]) -> Vec<u8> {
    let mut link = Link::to(&shared("", host));
    link.client_sends(asking(api, version, 7));
    link.broker_sends(reply);
    assert_eq!(link.closed, None, "{api} v{version}");
    assert!(link.session.is_idle());
    link.bytes_from(Side::Broker).to_vec()
}

fn decoded<R: Decodable>(frame: &[u8], version: i16) -> R {
    let mut body = Bytes::copy_from_slice(&frame[9..]);
    let decoded = R::decode(&mut body, version).unwrap();
    assert!(body.is_empty(), "bytes follow the last field");
    decoded
}

fn large(mut contents: Contents) -> Contents {
    contents.records.push(Some(20_000));
    contents
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn small_replies_get_weirs_addresses(said in contents(500), host in "[a-z]{1,140}") {
        for (api, version) in kinds() {
            let seen = through_weir_at(&host, (api, version), &said.reply(api, version, 7));
            let expected = said.advertised_at(&host).reply(api, version, 7);
            prop_assert_eq!(seen, expected, "{} v{}", api, version);
        }
    }

    #[test]
    fn a_stray_byte_after_the_last_field_survives(said in contents(50)) {
        let with_stray = |frame: Vec<u8>| frames::framed(&[&frame[4..], &[9]].concat());
        for (api, version) in kinds() {
            let seen = through_weir_at("weir", (api, version), &with_stray(said.reply(api, version, 7)));
            prop_assert_eq!(seen, with_stray(said.advertised_at("weir").reply(api, version, 7)));
        }
    }

    #[test]
    fn streamed_replies_keep_their_length(said in contents(50).prop_map(large), host in "[a-z]{1,140}") {
        let advertised = said.advertised_at(&host);
        let blank = Contents { nodes: vec![], ..said.clone() };
        for (api, version) in [(Api::FETCH, 16), (Api::FETCH, 17), (Api::FETCH, 18), (Api::SHARE_FETCH, 1)] {
            let sent = said.reply(api, version, 7);
            let seen = through_weir_at(&host, (api, version), &sent);
            prop_assert_eq!(seen.len(), sent.len());

            let is_original = |tag: &i32| said.tags.contains_key(tag);
            let unpadded = if api == Api::FETCH {
                let mut body: FetchResponse = decoded(&seen, version);
                body.unknown_tagged_fields.retain(|tag, _| is_original(tag));
                frames::reply(7, version, &body)
            } else {
                let mut body: ShareFetchResponse = decoded(&seen, version);
                body.unknown_tagged_fields.retain(|tag, _| is_original(tag));
                frames::reply(7, version, &body)
            };
            let rewritten = advertised.reply(api, version, 7);
            let surely_fits = rewritten.len() + 3 <= sent.len() && !is_original(&127);
            prop_assert!(unpadded == rewritten || (!surely_fits && unpadded == blank.reply(api, version, 7)));
        }
    }

    #[test]
    fn a_damaged_reply_never_panics(
        said in contents(50),
        damage in proptest::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        for (api, version) in kinds() {
            let mut reply = said.reply(api, version, 7);
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut reply[8..]) = *byte);
            let mut link = Link::new("");
            link.client_sends(asking(api, version, 7));
            link.broker_sends(&reply);
            prop_assert!(link.closed.is_some() || link.session.is_idle(), "{} v{} hangs", api, version);
        }
    }
}

#[test]
fn every_gap_can_be_padded() {
    for spare in (0..250).filter(|&spare| spare != 1) {
        let nodes = vec![(1, "h".repeat(1 + spare), 9092)];
        let said = large(Contents { nodes, rack: None, records: vec![], tags: [].into() });
        let seen = through_weir_at("w", (Api::FETCH, 16), &said.reply(Api::FETCH, 16, 7));
        let body: FetchResponse = decoded(&seen, 16);
        assert_eq!(
            body.node_endpoints,
            said.advertised_at("w").fetch(16).node_endpoints,
            "{spare}"
        );
    }
}

#[test]
fn versions_are_capped_only_where_weir_parses() {
    let offering = |ranges: &[(i16, i16, i16)]| {
        let api = |&(key, min, max)| {
            ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(max)
        };
        ApiVersionsResponse::default().with_api_keys(ranges.iter().map(api).collect())
    };
    let offered = offering(&[(0, 0, 99), (1, 4, 17), (2, 1, 99), (3, 50, 99), (200, 0, 1)]);
    let capped = offering(&[(0, 0, 13), (1, 4, 17), (2, 1, 99)]);
    for version in 0..=4 {
        let reply = frames::reply(7, version, &offered);
        let seen = through_weir_at("weir", (Api::API_VERSIONS, version), &reply);
        assert_eq!(seen, frames::reply(7, version, &capped));
    }
}

#[test]
fn a_false_count_closes_the_connection_with_nothing_passed_on() {
    let mut link = Link::new("");
    link.client_sends(asking(Api::METADATA, 1, 7));
    link.broker_sends(frames::framed(&[7, i32::MAX].map(i32::to_be_bytes).concat()));
    assert_eq!(link.closed.as_ref().unwrap().reason, CloseReason::BadReply);
    assert!(link.bytes_from(Side::Broker).is_empty());
}
