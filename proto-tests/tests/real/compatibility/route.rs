//! Runs a test through weir, and after a failure runs it without weir to see whose fault that was.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use proto_tests::kafka::{Cluster, Listener, Release, Spec};
use proto_tests::weir::Weir;

use crate::stage::{KAFKA, PLAIN};

pub static OLDER_KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let listeners = vec![Listener::new(PLAIN, "PLAINTEXT").watched()];
    let kafka = Cluster::start(Spec { version: Release::PREVIOUS, listeners, ..Spec::default() });
    assert!(kafka.nodes()[0].jvm().log().contains("Kafka version: 3.9."));
    kafka
});

/// What one test of the table runs against.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub kafka: &'a Cluster,
    /// For topics and groups.
    pub name: &'a str,
    pub flags: &'a str,
}

/// One way to a cluster.
pub struct Route<'a> {
    pub bootstrap: String,
    /// The addresses that a client should be given, sorted.
    pub brokers: Vec<String>,
    /// For topics and groups. A rerun has another.
    pub name: String,
    pub weir: Option<&'a mut Weir>,
}

impl<'a> Route<'a> {
    pub fn through(weir: &'a mut Weir, kafka: &Cluster, name: &str) -> Self {
        Self {
            bootstrap: weir.addr().to_string(),
            brokers: sorted(kafka.nodes().iter().map(|node| weir.broker_addr(node.id()))),
            name: name.to_owned(),
            weir: Some(weir),
        }
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Passes,
    FailsOnlyThroughWeir,
    FailsWithoutWeirToo,
}

#[track_caller]
pub fn assert_passes(cell: Cell, test: impl Fn(Route)) {
    assert_eq!(judge(cell, test), Verdict::Passes);
}

fn judge(Cell { kafka, name, flags }: Cell, test: impl Fn(Route)) -> Verdict {
    let passes = |run: &dyn Fn()| catch_unwind(AssertUnwindSafe(run)).is_ok();
    let through_weir = || {
        let mut weir = Weir::upstream(kafka.bootstrap(PLAIN)).flags(flags).start();
        test(Route::through(&mut weir, kafka, name));
        kafka.visits(PLAIN).assert_all_by_weir();
        for gauge in ["weir_connections_open", "weir_in_flight_requests", "weir_in_flight_bytes"] {
            weir.wait_for_metric(gauge, &[], 0.0);
        }
        weir.expect_findings(&[]);
    };
    let directly = || {
        eprintln!("--- the same without weir ---");
        test(Route {
            bootstrap: kafka.nodes()[0].addr(Listener::DIRECT).to_string(),
            brokers: sorted(kafka.nodes().iter().map(|node| node.addr(Listener::DIRECT))),
            name: format!("{name}-direct"),
            weir: None,
        });
    };
    if passes(&through_weir) {
        Verdict::Passes
    } else if passes(&directly) {
        Verdict::FailsOnlyThroughWeir
    } else {
        Verdict::FailsWithoutWeirToo
    }
}

fn sorted(addrs: impl Iterator<Item = SocketAddr>) -> Vec<String> {
    let mut addrs: Vec<_> = addrs.map(|addr| addr.to_string()).collect();
    addrs.sort();
    addrs
}

#[test]
#[ignore = "needs Go"]
fn the_rerun_tells_whose_fault_a_failure_is() {
    use proto_tests::clients::Driver;

    let with = |library| move |route: Route| super::scenario::run(Driver::Go(library), &route);
    let cell = |name, flags| Cell { kafka: &KAFKA, name, flags };
    let refused = judge(cell("refused", "--read-only"), with("franz-go"));
    assert_eq!(refused, Verdict::FailsOnlyThroughWeir);
    assert_eq!(judge(cell("broken", ""), with("no-such-library")), Verdict::FailsWithoutWeirToo);
}
