//! Kerberos against MIT's KDC: tickets that run out, and the usual mistakes.

use std::thread;
use std::time::{Duration, Instant};

use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::scenarios::Flow;
use proto_tests::weir::{Launch, Weir};

use super::stage::*;
use crate::parts::checks::{assert_not_ready, assert_stops};
use crate::parts::kdc::{REALM, SKEW_SECONDS};

const LIFE_SECONDS: u64 = 12;

fn weir(flags: &str) -> Launch {
    let config = &STAGE.kdc.config;
    Weir::upstream(STAGE.seed(SASL))
        .flags(format!("--upstream-sasl gssapi --upstream-kerberos-config {config} {flags}"))
}

/// The broker wants a new login every three seconds, so an expired ticket would close connections.
fn outlive_tickets(name: &str, flags: impl Fn(&str) -> String) {
    let keytab = STAGE.kdc.add(name, REALM, &format!("-maxlife {LIFE_SECONDS}s -maxrenewlife 1h"));
    let (weir, began) = (weir(&flags(&keytab)).start(), Instant::now());
    Flow::start(&Librdkafka::new(weir.addr()), name).run_until(
        "the first ticket to be long over",
        || {
            thread::sleep(Duration::from_millis(200));
            began.elapsed().as_secs() > LIFE_SECONDS + 2 * SKEW_SECONDS
        },
    );
    let closed = |labels| weir.metric("weir_connections_closed_total", labels);
    assert_eq!(closed(&[]), closed(&[("reason", "client_closed")]), "only clients hang up");
    assert_eq!(weir.log().lines_with(&["WARN"]), [""; 0]);
    assert!((2..=8).contains(&STAGE.kdc.tickets_for(name)), "connections share each ticket");
}

#[test]
fn a_plaintext_client_outlives_the_tickets_from_a_keytab() {
    outlive_tickets("service", |keytab| format!("--upstream-kerberos-keytab {keytab}"));
}

#[test]
fn a_plaintext_client_outlives_the_ticket_in_a_cache() {
    outlive_tickets("human", |keytab| {
        format!("--upstream-kerberos-cache {}", STAGE.kdc.kinit("human", keytab, "-r 1h"))
    });
}

#[test]
fn each_mistake_is_named() {
    let stale = format!("--upstream-kerberos-keytab {}", STAGE.kdc.add("careless", REALM, ""));
    let current = STAGE.kdc.new_keys("careless", REALM);
    assert_not_ready(
        weir(&stale),
        &["has another key for careless@WEIR.TEST", "export the keytab again"],
    );
    let flags = format!("--upstream-kerberos-keytab {current}");
    assert_not_ready(
        weir(&format!("{flags} --upstream-kerberos-service kafak")),
        &["does not know kafak/localhost@WEIR.TEST"],
    );
    assert_stops(
        weir(&format!("{flags} --upstream-kerberos-principal other")),
        &["has keys for careless@WEIR.TEST"],
    );
    assert_stops(weir(&format!("--upstream-kerberos-cache {current}")), &["not a ticket cache"]);
    assert_stops(
        weir("").env("KRB5CCNAME", "KEYRING:persistent:0"),
        &["KEYRING", "kinit -c FILE:"],
    );
}
