//! The cluster that these tests share, and the checks that end each of them.

use std::sync::LazyLock;

use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::weir::Weir;

pub const PLAIN: &str = "CLIENT";
pub const SASL: &str = "SASL";
/// SASL with logins that last 3 s.
pub const EXPIRING: &str = "EXPIRING";
/// For the tests that go round weir on purpose.
pub const DECOY: &str = "DECOY";

pub const UNTUNED: &str = "--fetch-tuning none";
pub const FULLY_TUNED: &str = "--fetch-tuning wait,order,sessions --fetch-session-partitions 1";

pub const USER: &str = "alice";
pub const PASSWORD: &str = "alice-secret";

pub static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let module = "org.apache.kafka.common.security";
    let plain = format!("{module}.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";");
    let scram = format!("{module}.scram.ScramLoginModule required;");
    let mut properties = vec![
        Spec::NO_FENCING.to_owned(),
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".to_owned(),
        "listener.name.sasl.sasl.enabled.mechanisms=PLAIN".to_owned(),
        format!("listener.name.sasl.plain.sasl.jaas.config={plain}"),
    ];
    for (mechanism, login) in
        [("plain", &plain), ("scram-sha-256", &scram), ("scram-sha-512", &scram)]
    {
        let prefix = format!("listener.name.expiring.{mechanism}");
        properties.push(format!("{prefix}.sasl.jaas.config={login}"));
        properties.push(format!("{prefix}.connections.max.reauth.ms=3000"));
    }
    let add_scram = |hash| format!("--add-scram=SCRAM-{hash}=[name={USER},password={PASSWORD}]");
    Cluster::start(Spec {
        listeners: vec![
            Listener::new(PLAIN, "PLAINTEXT").watched(),
            Listener::new(SASL, "SASL_PLAINTEXT").watched(),
            Listener::new(EXPIRING, "SASL_PLAINTEXT").watched(),
            Listener::new(DECOY, "PLAINTEXT").watched(),
        ],
        properties,
        format_args: vec![add_scram("SHA-256"), add_scram("SHA-512")],
        ..Spec::default()
    })
});

/// Runs `test` against a weir of its own with default settings.
pub fn through_weir(test: impl FnOnce(&Weir)) {
    through_weir_to(PLAIN, "", test);
}

pub fn through_weir_to(listener: &str, flags: &str, test: impl FnOnce(&Weir)) {
    with_findings(&[], listener, flags, test);
}

/// Runs `test`, then checks that nothing went round weir, that weir has let go of everything, and
/// that the doctor has found these rules broken and no others.
pub fn with_findings(rules: &[&str], listener: &str, flags: &str, test: impl FnOnce(&Weir)) {
    let weir = Weir::upstream(KAFKA.bootstrap(listener)).flags(flags).start();
    test(&weir);
    KAFKA.visits(listener).assert_all_by_weir();
    for gauge in ["weir_connections_open", "weir_in_flight_requests", "weir_in_flight_bytes"] {
        weir.wait_for_metric(gauge, &[], 0.0);
    }
    weir.expect_findings(rules);
}
