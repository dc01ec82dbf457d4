//! ApiVersions is capped only for what weir parses.

use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use proto_tests::scripted::{Client, api_versions};
use proto_tests::wire::{Request, text};

use crate::stage::{Stage, round_trip};

/// The keys that weir parses, and the last version of each in Kafka 4.4.
const CAPS: [(i16, i16); 9] =
    [(0, 13), (1, 18), (3, 13), (10, 6), (17, 1), (18, 5), (60, 2), (78, 2), (79, 2)];
const LAST_KNOWN_KEY: i16 = 94;

fn offering(apis: impl IntoIterator<Item = (i16, i16, i16)>) -> ApiVersionsResponse {
    let apis = apis.into_iter().map(|(key, min, max)| {
        ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(max)
    });
    ApiVersionsResponse::default().with_api_keys(apis.collect())
}

/// What a client that asks at `version` hears when the broker says `offer`.
#[track_caller]
fn relayed(stage: &Stage, version: i16, offer: &ApiVersionsResponse) -> ApiVersionsResponse {
    let mut client = Client::connect(stage.weir.addr());
    let request = client.send(version, &ApiVersionsRequest::default());
    let broker = stage.cluster.accept();
    broker.expect(&request);
    broker.answer(&request, offer);
    client.receive(&request)
}

#[test]
fn a_broker_from_the_future_is_capped_only_where_weir_parses() {
    let stage = Stage::new("");
    let cap = |key| CAPS.iter().find(|cap| cap.0 == key).map_or(99, |cap| cap.1);
    let offer = offering((0..=LAST_KNOWN_KEY).map(|key| (key, key % 2, 99)));
    let capped = offering((0..=LAST_KNOWN_KEY).map(|key| (key, key % 2, cap(key))));
    for version in 0..=4 {
        assert_eq!(relayed(&stage, version, &offer), capped);
    }
}

#[test]
fn an_old_broker_is_not_raised() {
    let offer = offering([(0, 0, 7), (1, 0, 10), (3, 0, 7), (4, 0, 1), (10, 0, 2), (18, 0, 2)]);
    assert_eq!(relayed(&Stage::new(""), 2, &offer), offer);
}

#[test]
fn an_api_whose_every_version_is_too_new_is_left_out() {
    let offer = offering([(0, 3, 13), (60, 50, 99)]);
    assert_eq!(relayed(&Stage::new(""), 3, &offer), offering([(0, 3, 13)]));
}

#[test]
fn unknown_keys_are_left_out_unless_asked_for() {
    let known = [(0, 0, 13), (88, 0, 1), (LAST_KNOWN_KEY, 0, 0)];
    let offer = offering([(1000, 0, 3)].into_iter().chain(known).chain([(95, 0, 0)]));
    for version in [0, 3] {
        assert_eq!(relayed(&Stage::new(""), version, &offer), offering(known));
        assert_eq!(relayed(&Stage::new("--advertise-unknown-apis"), version, &offer), offer);
    }
}

#[test]
fn features_and_unknown_tags_survive() {
    let feature =
        FinalizedFeatureKey::default().with_name(text("group.version")).with_max_version_level(1);
    let dressed = |reply: ApiVersionsResponse| {
        reply
            .with_throttle_time_ms(5)
            .with_finalized_features_epoch(12)
            .with_finalized_features(vec![feature.clone()])
            .with_unknown_tagged_field(40, "later".into())
    };
    let offer = dressed(offering([(1, 4, 99), (1000, 0, 0)]));
    assert_eq!(relayed(&Stage::new(""), 4, &offer), dressed(offering([(1, 4, 18)])));
}

#[test]
fn unknown_keys_and_versions_of_unparsed_apis_are_forwarded() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    for (key, version) in [(1000, 0), (i16::MAX, 7), (88, 0), (12, 99)] {
        let request = client.send_raw(key, version, b"\xff anything at all");
        broker.expect(&request);
        let reply = request.raw_reply(b"\xff\xff any answer");
        broker.write(&reply);
        client.expect_bytes(&reply);
    }
}

#[test]
fn version_5_keeps_its_cluster_and_node_id() {
    let stage = Stage::new("");
    let mut client = Client::connect(stage.weir.broker_addr(1));
    let mut request = client.send_raw(18, 5, b"\0\x05java\x044.4\x11scripted-cluster\0\0\0\x01\0");
    let broker = stage.cluster.accept();
    broker.expect(&request);

    // The reply has not changed since v4.
    request.version = 4;
    broker.answer(&request, &offering([(1, 4, 99)]));
    assert_eq!(client.receive::<ApiVersionsResponse>(&request), offering([(1, 4, 18)]));
}

#[test]
fn unsupported_version_is_passed_on_and_the_retry_works() {
    let stage = Stage::new("");
    let v0_body = &b"\0\x23\0\0\0\x01\0\x12\0\0\0\x02"[..];
    let neither_v0_nor_v3 = &b"\0\x23\x01\0\x12\0\0\0\x02\0\0\0\0"[..];
    for (version, refusal) in [(4, v0_body), (3, neither_v0_nor_v3)] {
        let mut client = Client::connect(stage.weir.addr());
        let too_new = client.send_raw(18, version, b"\0\x02x\x021\0");
        let broker = stage.cluster.accept();
        broker.expect(&too_new);
        broker.write(&too_new.raw_reply(refusal));
        client.expect_bytes(&too_new.raw_reply(refusal));

        let retry = client.send(2, &ApiVersionsRequest::default());
        broker.expect(&retry);
        broker.answer(&retry, &api_versions());
        assert_eq!(client.receive::<ApiVersionsResponse>(&retry), api_versions());
        round_trip(&mut client, &broker);
    }
}

#[test]
fn a_client_from_the_future_is_told_which_version_to_retry() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let too_new = client.send_raw(18, 99, b"\0anything");
    let refusal: ApiVersionsResponse = client.receive(&Request { version: 0, ..too_new });
    assert_eq!(refusal, offering([(18, 0, 5)]).with_error_code(35));
    round_trip(&mut client, &broker);
}

#[test]
fn a_version_whose_addresses_weir_could_not_find_is_refused() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    client.send_raw(3, 99, &[0; 8]);
    client.expect_closed();
    broker.expect_closed();
    stage.expect_close("bad_request", &["Metadata", "99"]);
}
