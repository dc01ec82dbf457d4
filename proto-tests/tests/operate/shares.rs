//! Fair shares: who goes next, priorities, and a budget that sizes itself.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::messages::{
    HeartbeatRequest, JoinGroupRequest, MetadataRequest, OffsetCommitRequest,
};
use proto_tests::scripted::{Cluster, stage};
use proto_tests::wait::{wait_for, wait_until};
use proto_tests::wire::Request;
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB};

use crate::stage::{ConfigMap, Link, Repeating, Stage, has_line};

/// No request is charged more than an eighth, so any eight of this size or more fill the budget.
const SHARE: usize = 10 * KIB;
pub const SMALL_BUDGET: &str = "--broker-produce-bytes 80KiB --adaptive-budget=false";
const BROKER: [(&str, &str); 1] = [("broker", "1")];
const CEILING: f64 = (64 * MIB) as f64;
const LONG_QUEUE: Duration = Duration::from_millis(100);

/// Connections that wait for a full budget, which the broker then frees one request at a time.
struct Line<'a> {
    stage: &'a Stage,
    holder: Link,
    held: VecDeque<Request>,
    /// Each with the requests that have yet to reach the broker.
    waiters: Vec<(Link, VecDeque<Request>)>,
}

impl<'a> Line<'a> {
    fn new(stage: &'a Stage) -> Self {
        let mut holder = stage.link("holder");
        let held = holder.pipeline(8, SHARE);
        holder.broker.expect_only(&held);
        Self { stage, holder, held: held.into(), waiters: vec![] }
    }

    fn join(&mut self, client_id: &str, requests: usize, bytes: usize) {
        let mut link = self.stage.link(client_id);
        let sent = link.pipeline(requests, bytes);
        self.waiters.push((link, sent.into()));
        self.expect_waiting();
    }

    fn expect_waiting(&self) {
        let waiting = self.waiters.iter().filter(|(_, left)| !left.is_empty()).count();
        self.stage.0.expect_paused("produce_budget", waiting);
    }

    /// Frees one share. Returns who got it, having checked that its requests kept their order.
    fn serve(&mut self) -> usize {
        self.holder.acknowledge(&self.held.pop_front().unwrap());
        let index = wait_for("a request to reach the broker", || {
            self.waiters.iter().position(|(link, _)| link.broker.is_readable())
        });
        let (link, left) = &mut self.waiters[index];
        link.broker.expect(&left.pop_front().unwrap());
        self.expect_waiting();
        index
    }
}

/// Has `polite` pass `flood` once. The stage needs [`SMALL_BUDGET`].
pub fn overtake(stage: &Stage) {
    let mut line = Line::new(stage);
    line.join("flood", 1, SHARE);
    line.join("polite", 1, 200);
    assert_eq!(line.serve(), 1);
}

/// Connections that each keep one request at a broker with a single worker.
fn flood(stage: &Stage, clients: &[&str]) -> Vec<Repeating> {
    let worker = Arc::new(Mutex::new(()));
    let start = |client_id: &&str| {
        let (mut link, worker) = (stage.link(client_id), worker.clone());
        Repeating::start(move || {
            let produce = link.produce(4 * KIB);
            link.broker.expect(&produce);
            let turn = worker.lock();
            sleep(Duration::from_millis(10));
            drop(turn);
            link.acknowledge(&produce);
        })
    };
    clients.iter().map(start).collect()
}

fn budget(stage: &Stage) -> f64 {
    stage.weir.metric("weir_produce_budget_size_bytes", &BROKER)
}

fn queue_delay(stage: &Stage) -> f64 {
    stage.weir.metric("weir_broker_queue_delay_seconds", &BROKER)
}

/// A connection of `backfill` to a broker whose long queue weir has seen.
fn yielding_link(stage: &Stage) -> Link {
    let mut link = stage.link("backfill");
    stage.cluster.set_queue_delay(LONG_QUEUE);
    link.round_trip(KIB);
    wait_until("weir to see the queue", || queue_delay(stage) > LONG_QUEUE.as_secs_f64() / 2.0);
    link
}

/// Sends what keeps a consumer and its group alive, and checks that none of it was paused.
#[track_caller]
fn expect_group_traffic_to_pass(stage: &Stage, client_id: &str) {
    let pauses = || stage.weir.metric("weir_pauses_total", &[]);
    let (mut link, before) = (stage.link(client_id), pauses());
    let requests = [
        link.send(4, &HeartbeatRequest::default()),
        link.send(7, &JoinGroupRequest::default()),
        link.send(8, &OffsetCommitRequest::default()),
        link.send(stage::METADATA_VERSION, &MetadataRequest::default()),
        link.send(FETCH_VERSION, &samples::fetch(1)),
    ];
    for request in requests {
        assert_eq!(link.broker.receive().key, request.key);
    }
    assert_eq!(pauses(), before);
}

#[test]
fn client_ids_get_equal_bytes_whatever_their_connections() {
    let stage = Stage::new(SMALL_BUDGET);
    let mut line = Line::new(&stage);
    (0..7).for_each(|_| line.join("many", 9, SHARE));
    line.join("few", 9, SHARE);

    let order = [(); 8].map(|()| line.serve());
    let to_few = order.iter().filter(|&&index| index == 7).count();
    assert!((3..=5).contains(&to_few), "{order:?}");
}

#[test]
fn the_connections_of_one_client_id_take_turns() {
    let stage = Stage::new(SMALL_BUDGET);
    let mut line = Line::new(&stage);
    (0..4).for_each(|_| line.join("app", 9, SHARE));

    let mut order = [(); 8].map(|()| line.serve());
    order.sort_unstable();
    assert_eq!(order, [0, 0, 1, 1, 2, 2, 3, 3]);
}

#[test]
fn a_small_request_goes_first_under_any_client_id() {
    for client_id in ["flood", "polite"] {
        let stage = Stage::new(SMALL_BUDGET);
        let mut line = Line::new(&stage);
        (0..3).for_each(|_| line.join("flood", 2, SHARE));
        line.join(client_id, 1, 200);
        assert_eq!(line.serve(), 3);
    }
}

#[test]
fn a_small_request_never_passes_a_large_one_of_its_own_connection() {
    let stage = Stage::new(SMALL_BUDGET);
    let mut line = Line::new(&stage);
    line.join("app", 1, SHARE);
    let (link, left) = &mut line.waiters[0];
    left.push_back(link.produce(200));
    link.broker.expect_silence();
    assert_eq!([line.serve(), line.serve()], [0, 0]);
}

#[test]
fn a_high_client_goes_first_and_a_reload_changes_who_that_is() {
    let mut config = ConfigMap::new("priority = ['billing-*=high']");
    let stage = Stage::new(&format!("{SMALL_BUDGET} {}", config.flag()));
    let mut line = Line::new(&stage);
    line.join("search", 9, SHARE);
    line.join("billing-1", 9, SHARE);
    assert_eq!([(); 3].map(|()| line.serve()), [1; 3]);

    config.apply(&stage.weir, "priority = ['search=high']");
    // A request that is already waiting keeps its place.
    (0..2).for_each(|_| _ = line.serve());
    assert_eq!([(); 3].map(|()| line.serve()), [0; 3]);
    let status = stage.status();
    let connections = status["connections"].as_array().unwrap();
    let search = connections.iter().find(|it| it["client_id"] == "search").unwrap();
    assert_eq!(search["priority"], "high");
    assert!(has_line(&stage.top("--view connections"), &["search", "high"]));
}

#[test]
fn group_traffic_and_long_polls_never_wait_for_a_full_budget() {
    let stage = Stage::new(SMALL_BUDGET);
    let mut line = Line::new(&stage);
    line.join("app", 1, SHARE);
    expect_group_traffic_to_pass(&stage, "app");
}

#[test]
fn background_produce_yields_to_the_brokers_queue_and_keeps_a_floor() {
    let stage = Stage::new("--priority backfill=background");
    let mut link = yielding_link(&stage);
    expect_group_traffic_to_pass(&stage, "backfill");
    stage.link("web").round_trip(MIB);
    assert_eq!(stage.weir.metric("weir_pauses_total", &[("reason", "background")]), 0.0);

    // It arrives although the queue stays.
    link.round_trip(MIB);
    assert!(stage.weir.metric("weir_paused_seconds_total", &[("reason", "background")]) >= 0.9);

    let _backfill = Repeating::start(move || link.round_trip(256 * KIB));
    stage.top_showing(&["LIMIT", "backfill is background, and yields to broker 1's queue"]);
}

#[test]
fn a_background_consumer_yields_only_while_it_catches_up() {
    let stage = Stage::new("--priority backfill=background");
    let mut link = yielding_link(&stage);
    let pauses = || stage.weir.metric("weir_pauses_total", &[("reason", "background")]);
    let mut fetch = |bytes, high_watermark| {
        link.send(FETCH_VERSION, &samples::fetch(1));
        let mut reply = samples::fetch_reply(1, bytes);
        let partition = &mut reply.responses[0].partitions[0];
        (partition.high_watermark, partition.last_stable_offset) = (high_watermark, high_watermark);
        link.broker.answer(&link.broker.receive(), &reply);
        link.client.read_frame();
    };
    (0..3).for_each(|_| fetch(0, 0));
    assert_eq!(pauses(), 0.0);

    (0..3).for_each(|_| fetch(64 * KIB, 1_000_000));
    assert!(pauses() > 0.0);
}

#[test]
fn a_reload_frees_a_background_client() {
    let mut config = ConfigMap::new("priority = ['backfill=background']");
    let stage = Stage::new(&config.flag());
    let mut link = yielding_link(&stage);
    let produces = link.pipeline(5, MIB);
    stage.expect_paused("backfill", "background");

    config.apply(&stage.weir, "priority = ['backfill=normal']");
    produces.iter().for_each(|produce| link.broker.expect(produce));
    assert!(stage.weir.metric("weir_pauses_total", &[("reason", "background")]) < 5.0);
}

#[test]
fn a_flood_shrinks_the_budget_and_top_and_status_show_it() {
    let stage = Stage::new("");
    let _flood = flood(&stage, &["flood"; 12]);
    stage.cluster.set_queue_delay(LONG_QUEUE);
    wait_until("the budget to shrink", || budget(&stage) < CEILING);

    let broker = wait_for("a small budget in /status", || {
        let broker = stage.status()["brokers"][0].take();
        (broker["produce_budget_size_bytes"].as_f64().unwrap() < CEILING).then_some(broker)
    });
    assert_eq!(broker["produce_budget"]["limit_bytes"], CEILING);
    assert!(broker["queue_delay_seconds"].as_f64().unwrap() > LONG_QUEUE.as_secs_f64() / 2.0);
    stage.top_showing(&["QUEUE", "PRODUCE BUDGET"]);
    let ceilings = stage.weir.metrics().sum("weir_produce_budget_limit_bytes", &[]);
    assert_eq!(ceilings, 2.0 * CEILING, "a seed that is a broker has no series of its own");
}

#[test]
fn top_status_and_metrics_say_who_is_held_back_for_whom() {
    let stage = Stage::new(SMALL_BUDGET);
    overtake(&stage);
    let pair = [("broker", "1"), ("client_id", "flood"), ("for_client_id", "polite")];
    assert_eq!(stage.weir.metric("weir_held_back_total", &pair), 1.0);
    let expected =
        serde_json::json!([{"client_id": "flood", "for_client_id": "polite", "times": 1}]);
    assert_eq!(stage.status()["brokers"][0]["held_back"], expected);

    let stage = Stage::new("--broker-produce-bytes 8KiB --adaptive-budget=false");
    let _flood = flood(&stage, &[&["flood"; 20][..], &["polite"]].concat());
    stage.top_showing(&["LIMIT", "flood is held back at broker 1 for polite"]);
}

#[test]
fn the_clients_own_replies_size_the_budget_where_weir_cannot_log_in() {
    let cluster = Cluster::start([1]);
    cluster.require_login();
    let stage = Stage(stage::Stage::launch(cluster, |weir| weir));
    stage.bootstrap();
    stage.link("flood").round_trip(4 * KIB);

    let _flood = flood(&stage, &["flood"; 12]);
    wait_until("the budget to shrink", || budget(&stage) < CEILING);
    assert!(queue_delay(&stage) > 0.0);
    assert_eq!(stage.cluster.queue_probes(), 0);
}

#[test]
fn a_fixed_budget_stays_at_its_ceiling_and_sends_no_probe() {
    let stage = Stage::new("--adaptive-budget=false");
    let _flood = flood(&stage, &["flood"; 12]);
    stage.cluster.set_queue_delay(LONG_QUEUE);
    sleep(Duration::from_secs(2));
    assert_eq!((budget(&stage), stage.cluster.queue_probes()), (CEILING, 0));
}

#[test]
fn probes_begin_only_when_requests_queue() {
    let stage = Stage::new("");
    let lone = flood(&stage, &["app"]);
    sleep(Duration::from_millis(700));
    drop(lone);
    sleep(Duration::from_millis(700));
    assert_eq!(stage.cluster.queue_probes(), 0);
    assert!(stage.status()["brokers"][0]["queue_delay_seconds"].is_null());

    let _flood = flood(&stage, &["app"; 4]);
    wait_until("a probe", || stage.cluster.queue_probes() > 0);
}
