//! The admin port, which scrapers share with health probes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use proto_tests::scripted::Client;
use proto_tests::weir::{Weir, get};

use super::brokers::Brokers;
use super::greet;

/// Has each scraper ask ten times while `/livez` is probed, and returns the scrapes' statuses.
fn scrape_in_a_crowd(weir: &Weir, scrapers: usize) -> Vec<u16> {
    // Connections make the pages long.
    let _clients = [(); 50].map(|()| greet(weir.broker_addr(1)));
    let (admin, finished) = (weir.admin_addr(), AtomicUsize::new(0));
    thread::scope(|scope| {
        let scraper = || {
            let statuses = ["/metrics", "/status"].repeat(5).into_iter().map(|it| get(admin, it));
            let statuses = Vec::from_iter(statuses.map(|reply| reply.map(|(status, _)| status)));
            finished.fetch_add(1, Relaxed);
            statuses
        };
        let crowd = Vec::from_iter((0..scrapers).map(|_| scope.spawn(scraper)));
        while finished.load(Relaxed) < scrapers {
            assert_eq!(weir.get("/livez").0, 200);
        }
        let statuses = crowd.into_iter().flat_map(|scraper| scraper.join().unwrap());
        statuses.map(|status| status.expect("the scrape is answered")).collect()
    })
}

#[test]
fn scrapes_wait_their_turn_and_every_probe_is_answered() {
    let brokers = Brokers::start(1);
    let weir = brokers.weir().through(["prlimit", "--nofile=1024"]).start();
    assert_eq!(scrape_in_a_crowd(&weir, 30), [200; 300]);
}

#[test]
fn more_scrapers_than_can_wait_are_told_so_and_every_probe_is_answered() {
    let brokers = Brokers::start(1);
    let weir = brokers.weir().through(["prlimit", "--nofile=256"]).start();
    let mut statuses = scrape_in_a_crowd(&weir, 40);
    statuses.sort_unstable();
    statuses.dedup();
    assert_eq!(statuses, [200, 503]);
}

#[test]
fn connections_that_never_ask_do_not_keep_a_probe_out() {
    let brokers = Brokers::start(1);
    let weir = brokers.weir().through(["prlimit", "--nofile=256"]).start();
    let mute = [(); 60].map(|()| Client::connect(weir.admin_addr()));
    assert_eq!(weir.get("/livez").0, 200);
    assert!(!mute[59].is_readable(), "the probe waited for their deadline");
}
