//! A steady load beside connections that come and go must leave weir as it found it.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use proto_tests::kafka::Listener;
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::MIB;

use crate::checker::Fate;
use crate::churn;
use crate::route::{EVERY_FEATURE, Route, Wiring};
use crate::stage::{self, ONE_NODE};

/// Memory and descriptors are read after each. The first fills the caches and the capped labels.
const LAPS: u32 = 10;
const VISITORS: usize = 4;
const BETWEEN_VISITS: Duration = Duration::from_millis(40);
/// What the allocator keeps varies from lap to lap.
const MEMORY_SLACK: u64 = 2 * MIB as u64;

#[test]
#[ignore = "takes twenty minutes"]
fn twenty_minutes_of_churn() {
    let resident = soak("soak", Duration::from_secs(20 * 60));
    let [early, late] = [1..4, 7..10].map(|laps| resident[laps].iter().sum::<u64>() / 3);
    assert!(late <= early + MEMORY_SLACK, "memory grows: {resident:?}");
}

/// Too short for memory to settle.
#[test]
fn five_seconds_of_churn() {
    soak("short-soak", Duration::from_secs(5));
}

/// Returns weir's resident memory after each lap.
fn soak(name: &str, duration: Duration) -> Vec<u64> {
    let mut resident = Vec::new();
    stage::with_kafka(ONE_NODE, |kafka| {
        let mut route = Route::start(EVERY_FEATURE, Wiring::Bare, kafka, name, stage::seed());
        let (weir, topic) = (&route.weirs[0], route.loads[0].topic());
        route.loads.iter().for_each(|load| load.wait_for(100));
        // Each thread may keep a pipe, and the last scrape may still be closing.
        let most = other_descriptors(weir) + 2.0 * weir.metric("weir_threads", &[]) + 1.0;
        let mut rng = Rng::with_seed(stage::seed());

        for lap in 1..=LAPS {
            churn_until(Instant::now() + duration / LAPS, weir, topic, &mut rng);
            wait_until("the visitors' descriptors to close", || other_descriptors(weir) <= most);
            resident.push(weir.process().resident_bytes());
            println!(
                "{name}, lap {lap}: {} connections so far, {} KiB resident, {} descriptors",
                weir.metric("weir_connections_accepted_total", &[]),
                weir.process().resident_bytes() / 1024,
                weir.process().descriptors().len()
            );
        }
        assert!(weir.metric("weir_fetch_sessions_total", &[("event", "closed")]) > 0.0);
        assert!(weir.metric("weir_connections_closed_total", &[("reason", "bad_request")]) > 0.0);
        route.finish(&kafka.bootstrap(Listener::DIRECT));
        let records: usize = route.loads.iter().map(|load| load.count(Fate::Acknowledged)).sum();
        println!("{name}: {records} acknowledged records were read back");
    });
    resident
}

fn churn_until(end: Instant, weir: &Weir, topic: &str, rng: &mut Rng) {
    let addr = weir.addr();
    thread::scope(|scope| {
        for mut rng in [(); VISITORS].map(|()| rng.fork()) {
            scope.spawn(move || {
                while Instant::now() < end {
                    churn::visit(addr, topic, &mut rng);
                    thread::sleep(BETWEEN_VISITS);
                }
            });
        }
        while Instant::now() < end {
            for route in ["/metrics", "/metrics/partitions", "/status"] {
                assert_eq!(weir.get(route).0, 200);
            }
            thread::sleep(Duration::from_millis(500));
        }
    });
}

/// All but the two sockets of each open connection.
fn other_descriptors(weir: &Weir) -> f64 {
    let open = weir.metric("weir_connections_open", &[]);
    weir.process().descriptors().len() as f64 - 2.0 * open
}
