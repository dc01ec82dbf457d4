//! The check that no client went round weir must fail for a client that does.

use std::panic::catch_unwind;

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::weir::Weir;

use crate::stage::{DECOY, KAFKA};

#[test]
fn a_client_that_reaches_a_broker_directly_is_caught() {
    let brokers = KAFKA.bootstrap(DECOY);
    let weir = Weir::upstream(&brokers).start();
    scenarios::round_trip(&Librdkafka::new(weir.addr()), "bypass-none", &[]);
    KAFKA.visits(DECOY).assert_all_by_weir();

    Librdkafka::new(&brokers).admin().metadata();
    let visits = KAFKA.visits(DECOY);
    assert!(catch_unwind(|| visits.assert_all_by_weir()).is_err(), "missed by {visits:?}");

    Java::new(&brokers).run("round-trip", "bypass-java");
    let visits = KAFKA.visits(DECOY);
    assert!(visits.by_others.iter().any(|program| program == "java"), "missed by {visits:?}");
}
