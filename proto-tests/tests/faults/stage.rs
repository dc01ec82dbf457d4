//! A cluster under load on every route, and the checks and the report that end a run.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use proto_tests::clients::Librdkafka;
use proto_tests::kafka::{Cluster, Listener, Spec};

use crate::checker::Fate;
use crate::load::Load;
use crate::route::{PLANS, Plan, Route, SECURED_PLANS, TAP_HOST, Wiring};
use crate::security;

pub const ONE_NODE: &[i32] = &[42];
pub const THREE_NODES: &[i32] = &[42, 7, 1003];

/// Runs take turns. A single node is left for the next, since no fault here touches it.
static KAFKA: Mutex<Option<Cluster>> = Mutex::new(None);

pub struct Stage<'a> {
    pub kafka: &'a mut Cluster,
    pub routes: [Route; 3],
    pub rng: Rng,
}

pub fn seed() -> u64 {
    let given = std::env::var("PROTO_TESTS_SEED");
    given.map_or(1, |seed| seed.parse().expect("PROTO_TESTS_SEED is a number"))
}

pub fn with_kafka(node_ids: &[i32], test: impl FnOnce(&mut Cluster)) {
    let mut kept = KAFKA.lock().unwrap_or_else(PoisonError::into_inner);
    let fitting = kept.take().filter(|kafka| kafka.nodes().len() == node_ids.len());
    let mut kafka = fitting.unwrap_or_else(|| {
        let tapped = |name| Listener::new(name, "PLAINTEXT").advertised_as(TAP_HOST);
        let mut spec = Spec {
            node_ids: node_ids.to_vec(),
            listeners: PLANS.map(|plan| tapped(plan.tapped_listener)).to_vec(),
            properties: vec![
                format!("min.insync.replicas={}", node_ids.len().min(2)),
                // A fault may leave a member behind, whose partitions wait this long.
                "group.consumer.session.timeout.ms=6000".to_owned(),
                "group.consumer.min.session.timeout.ms=6000".to_owned(),
                "group.consumer.max.heartbeat.interval.ms=1000".to_owned(),
            ],
            ..Spec::default()
        };
        security::add_listeners(&mut spec);
        Cluster::start(spec)
    });
    test(&mut kafka);
    *kept = (node_ids == ONE_NODE).then_some(kafka);
}

/// Gives `fault` a stage on which records flow, and then checks every record of every route.
pub fn run(name: &str, node_ids: &[i32], wiring: Wiring, fault: impl FnOnce(&mut Stage)) {
    run_on(PLANS, name, node_ids, wiring, fault);
}

/// The same on routes with TLS, a login by weir and consumer groups.
pub fn run_secured(name: &str, node_ids: &[i32], fault: impl FnOnce(&mut Stage)) {
    run_on(SECURED_PLANS, name, node_ids, Wiring::Tapped { copies: 1 }, fault);
}

fn run_on(
    plans: [Plan; 3],
    name: &str,
    node_ids: &[i32],
    wiring: Wiring,
    fault: impl FnOnce(&mut Stage),
) {
    with_kafka(node_ids, |kafka| {
        let (direct, seed) = (kafka.bootstrap(Listener::DIRECT), seed());
        let start = |plan| Route::start(plan, wiring, kafka, name, seed);
        // A JVM starts slowly beside other load, so the route that may have Java goes first.
        let first = start(plans[0]);
        first.loads.iter().for_each(|load| load.wait_for(0));
        let routes = thread::scope(|scope| {
            let second = scope.spawn(|| start(plans[1]));
            let third = start(plans[2]);
            [first, second.join().expect("the route starts"), third]
        });
        let mut stage = Stage { kafka, routes, rng: Rng::with_seed(seed) };
        // Once to connect, and once more to work off what queued meanwhile.
        stage.wait_for_flow();
        stage.wait_for_flow();
        stage.take_delays();

        fault(&mut stage);
        stage.wait_for_flow();
        let delays = stage.take_delays();
        thread::scope(|scope| {
            for route in &mut stage.routes {
                scope.spawn(|| route.finish(&direct));
            }
        });
        stage.report(name, delays);
        let admin = Librdkafka::new(direct).admin();
        stage.loads().for_each(|load| admin.delete_topic(load.topic()));
    });
}

impl Stage<'_> {
    pub fn loads(&self) -> impl Iterator<Item = &Load> {
        self.routes.iter().flat_map(|route| &route.loads)
    }

    /// Waits until records sent from now on have come back from every partition of every route.
    #[track_caller]
    pub fn wait_for_flow(&self) {
        for (load, next) in Vec::from_iter(self.loads().map(|load| (load, load.sent()))) {
            load.wait_for(next);
        }
    }

    /// Only the idempotent producer goes on sending through a fault, so its records time it.
    fn take_delays(&self) -> [Duration; 3] {
        self.routes.each_ref().map(|route| route.loads[0].take_longest_delay())
    }

    fn report(&self, name: &str, delays: [Duration; 3]) {
        let count = |fate| self.loads().map(|load| load.count(fate)).sum::<usize>();
        let (acknowledged, aborted) = (count(Fate::Acknowledged), count(Fate::Aborted));
        let delays = self.routes.iter().zip(delays);
        let delays = delays
            .map(|(route, delay)| format!("{} {:.1} s", route.plan.name, delay.as_secs_f64()));
        println!(
            "{name}, seed {}: {acknowledged} acknowledged, {aborted} aborted; recovered in: {}",
            seed(),
            Vec::from_iter(delays).join(", ")
        );
    }
}
