//! Rates and connection counts by client id.

use std::time::{Duration, Instant};

use kafka_protocol::messages::{
    FetchRequest, HeartbeatRequest, HeartbeatResponse, RequestHeader, ShareFetchRequest,
};
use kafka_protocol::protocol::{self, Decodable};
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB};
use proto_tests::wire::{Request, text};

use crate::stage::{ConfigMap, Link, Stage};

fn heartbeat(link: &mut Link) {
    let heartbeat = link.send(4, &HeartbeatRequest::default());
    link.broker.expect(&heartbeat);
    link.broker.answer(&heartbeat, &HeartbeatResponse::default());
    link.client.receive::<HeartbeatResponse>(&heartbeat);
}

fn body<R: protocol::Request>(request: &Request) -> R {
    let mut rest = request.frame.slice(4..);
    RequestHeader::decode(&mut rest, R::header_version(request.version)).unwrap();
    R::decode(&mut rest, request.version).unwrap()
}

#[test]
fn a_client_over_its_rate_waits_on_every_connection_until_the_limit_is_lifted() {
    let mut config = ConfigMap::new("[limit-produce-rate]\n'batch-*' = '1KiB/s'");
    let stage = Stage::new(&config.flag());
    let (mut first, mut second) = (stage.link("batch-1"), stage.link_to(2, "batch-1"));
    // A frame that has begun is never slowed, and this one is paid for in a quarter of an hour.
    first.round_trip(MIB);
    let held = second.produce(KIB);
    stage.expect_paused("batch-1", "rate_limit");
    second.broker.expect_silence();

    heartbeat(&mut first);
    stage.link("batch-2").round_trip(KIB);
    let mut web = stage.link("web");
    (0..3).for_each(|_| web.round_trip(MIB));
    stage.top_showing(&["LIMIT", "batch-1 is held to its rate limit"]);

    config.apply(&stage.weir, "read-only = false");
    second.broker.expect(&held);
    second.acknowledge(&held);
}

#[test]
fn held_requests_go_on_by_themselves_in_order_and_no_sooner_than_the_rate() {
    let stage = Stage::new("--limit-produce-rate 100KiB");
    let mut link = stage.link("app");
    let start = Instant::now();
    for produce in link.pipeline(16, 10 * KIB) {
        link.broker.expect(&produce);
        link.acknowledge(&produce);
    }
    assert!(start.elapsed() >= Duration::from_millis(1250), "{:?}", start.elapsed());
    assert!(stage.weir.metric("weir_client_paused_seconds_total", &[("client_id", "app")]) > 0.0);
}

#[test]
fn a_large_reply_is_not_slowed_but_the_next_fetch_waits() {
    let stage = Stage::new("--limit-fetch-rate reader=1KiB");
    let (mut link, mut coordinator) = (stage.link("reader"), stage.link("reader"));
    let fetch = link.send(FETCH_VERSION, &samples::fetch(1));
    link.broker.receive();
    let reply = fetch.reply(&samples::fetch_reply(1, MIB));
    link.broker.write_in_background(reply.clone());
    link.client.expect_bytes(&reply);

    link.send(FETCH_VERSION, &samples::fetch(1));
    stage.expect_paused("reader", "rate_limit");
    link.broker.expect_silence();
    heartbeat(&mut coordinator);
    coordinator.round_trip(KIB);
}

#[test]
fn a_fetchs_byte_limit_is_lowered_to_a_seconds_allowance_and_never_raised() {
    for tuning in ["", "--fetch-tuning none"] {
        let stage = Stage::new(&format!("--limit-fetch-rate reader=5MiB {tuning}"));
        let mut link = stage.link("reader");
        for version in 4..=18 {
            for (asked, allowed) in [(50 * MIB, 5 * MIB), (MIB, MIB)] {
                let fetch = samples::fetch(3).with_max_bytes(asked as i32);
                let sent = body::<FetchRequest>(&link.send(version, &fetch));
                let received = body::<FetchRequest>(&link.broker.receive());
                assert_eq!(received, sent.with_max_bytes(allowed as i32), "v{version}");
            }
        }

        // A second fetching connection halves it.
        let mut second = stage.link_to(2, "reader");
        let share = ShareFetchRequest::default().with_group_id(Some(text("g").into()));
        second.send(1, &share.clone().with_max_bytes(i32::MAX));
        let expected = share.with_max_bytes(5 * MIB as i32 / 2);
        assert_eq!(body::<ShareFetchRequest>(&second.broker.receive()), expected);
    }
}

#[test]
fn a_connection_over_the_limit_is_closed_before_the_broker_hears_it() {
    let stage = Stage::new("--limit-connections app=2");
    let mut open = [stage.link("app"), stage.link_to(2, "app")];
    let (third, _) = stage.dial(1, "app");
    third.expect_closed();
    stage.weir.log().wait_for_line(&["connection_limit", "app", "raise --limit-connections"]);
    assert!(stage.cluster.try_accept().is_none());

    open.iter_mut().for_each(|link| link.round_trip(KIB));
    stage.link("other").round_trip(KIB);

    // No wait between the two: weir may hear of the new connection first.
    drop(open);
    stage.link("app").round_trip(KIB);
}

#[test]
fn a_client_that_gives_up_on_a_reply_gets_its_place_back() {
    let stage = Stage::new("--limit-connections app=1");
    let mut abandoned = stage.link("app");
    let unanswered = abandoned.produce(KIB);
    abandoned.broker.expect(&unanswered);
    abandoned.client.finish_writing();
    stage.link("app").round_trip(KIB);
}

#[test]
fn a_new_connection_limit_counts_open_connections_and_closes_none() {
    let mut config = ConfigMap::new("");
    let stage = Stage::new(&config.flag());
    let mut open = [stage.link("app"), stage.link("app")];
    config.apply(&stage.weir, "limit-connections = ['app=1']");
    open.iter_mut().for_each(|link| link.round_trip(KIB));
    stage.dial(1, "app").0.expect_closed();
}
