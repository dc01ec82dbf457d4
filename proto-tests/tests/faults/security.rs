//! The certificates and the account of the routes that have TLS and a login by weir.

use std::sync::LazyLock;

use proto_tests::kafka::{Listener, Spec};
use proto_tests::pki::{Authority, Certificate};
use proto_tests::weir::Launch;

use crate::route::{SECURED_PLANS, TAP_HOST};

const PASSWORD: &str = "app-secret";
/// So short that every run has logins renewed, some of them during its fault.
const LOGIN_LIFETIME_MS: u32 = 5000;

pub static CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("CA"));
/// The brokers and weir both show it.
static CERTIFICATE: LazyLock<Certificate> = LazyLock::new(|| CA.issue(&["127.0.0.1", TAP_HOST]));

pub fn add_listeners(spec: &mut Spec) {
    spec.format_args.push(format!("--add-scram=SCRAM-SHA-256=[name=app,password={PASSWORD}]"));
    spec.properties.extend([
        format!("ssl.keystore.type=PEM\nssl.keystore.location={}", CERTIFICATE.file),
        "sasl.enabled.mechanisms=SCRAM-SHA-256".to_owned(),
        format!("connections.max.reauth.ms={LOGIN_LIFETIME_MS}"),
    ]);
    for name in SECURED_PLANS.map(|plan| plan.tapped_listener) {
        spec.listeners.push(Listener::new(name, "SASL_SSL").advertised_as(TAP_HOST));
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let prefix = format!("listener.name.{}.scram-sha-256", name.to_lowercase());
        spec.properties.push(format!("{prefix}.sasl.jaas.config={module} required;"));
    }
}

pub fn towards_brokers(weir: Launch) -> Launch {
    weir.args(["--upstream-tls", "--upstream-ca", &CA.file])
        .flags("--upstream-sasl scram-sha-256 --upstream-username app")
        .env("WEIR_UPSTREAM_PASSWORD", PASSWORD)
}

pub fn towards_clients(weir: Launch) -> Launch {
    weir.args(["--listen-cert", &CERTIFICATE.file])
}
