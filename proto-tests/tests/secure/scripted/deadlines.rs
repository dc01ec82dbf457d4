//! A peer that falls silent in a handshake is given up on.

use std::thread;

use proto_tests::pki::Authority;
use proto_tests::scripted::Client;
use proto_tests::weir::Weir;

use crate::parts::broker::Broker;
use crate::parts::checks::{SECRET, assert_not_ready};
use crate::parts::issuer::Issuer;
use crate::parts::server::silence;

#[test]
fn every_handshake_has_a_deadline() {
    let ca = Authority::new("CA");
    // Side by side, since they only wait.
    thread::scope(|scope| {
        scope.spawn(|| {
            let weir =
                Weir::upstream(silence()).args(["--upstream-tls", "--upstream-ca", &ca.file]);
            assert_not_ready(
                weir.flags("--connect-timeout 3s"),
                &["did not finish the TLS handshake within"],
            );
        });
        scope.spawn(|| {
            let weir = Weir::upstream(Broker::judging(|_| None).addr)
                .flags("--upstream-sasl plain --upstream-username app")
                .env("WEIR_UPSTREAM_PASSWORD", SECRET);
            assert_not_ready(
                weir.flags("--connect-timeout 3s"),
                &["did not answer the login within"],
            );
        });
        scope.spawn(|| {
            let weir = Weir::upstream("kafka.test")
                .flags(format!("--upstream-proxy socks5://{}", silence()));
            assert_not_ready(
                weir.flags("--connect-timeout 3s"),
                &["did not answer through --upstream-proxy"],
            );
        });
        scope.spawn(|| {
            let mut issuer = Issuer::of_tokens_lasting(3600);
            issuer.url = format!("http://{}/token", silence());
            let weir = issuer.serving(Weir::upstream(Broker::admitting_anyone().addr));
            assert_not_ready(weir, &["needs a token, but none was issued within"]);
        });
        scope.spawn(|| {
            let own = ca.issue(&["localhost"]);
            let weir =
                Weir::upstream(Broker::plaintext().addr).args(["--listen-cert", &own.file]).start();
            let (mute, halting) = (Client::connect(weir.addr()), Client::connect(weir.addr()));
            halting.write(&[0x16, 0x03, 0x01]);
            mute.expect_closed();
            halting.read_until_closed();
            weir.log().wait_for_line(&["the client did not finish the TLS handshake within"]);
        });
    });
}
