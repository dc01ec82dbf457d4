//! Copies of weir behind one load balancer, told apart from each other by nothing.

use std::sync::atomic::{AtomicUsize, Ordering};

use proto_tests::clients::Java;
use proto_tests::pki::{Authority, Folder};
use proto_tests::weir::Launch;

use super::stage::*;
use crate::parts::server::{relay, serve};

#[test]
fn java_reaches_every_broker_through_one_port() {
    let copies = [(); 2].map(|()| logging_in(STAGE.weir_with_tls(SASL), "scram-sha-512", PASSWORD));
    let (addrs, turn) = (copies.each_ref().map(Launch::addr), AtomicUsize::new(0));
    let balancer =
        serve(move |client| relay(&client, addrs[turn.fetch_add(1, Ordering::Relaxed) % 2]));

    let ca = Authority::new("Clients' CA");
    let (listener, client) = (ca.issue(&["*.weir.test"]), ca.issue(&["app"]));
    let copies = copies.map(|weir| {
        weir.args(["--listen-cert", &listener.file, "--listen-client-ca", &ca.file])
            .flags(format!("--listen-sni broker-{{id}}.weir.test:{}", balancer.port()))
            .start()
    });

    // With this file Java knows no other host, so it cannot go round weir to `localhost`.
    let names = STAGE.kafka.nodes().iter().map(|node| format!(" broker-{}.weir.test", node.id()));
    let folder = Folder::default();
    let hosts =
        folder.write("hosts", format!("127.0.0.1 kafka.weir.test{}", names.collect::<String>()));
    let java = Java::new(format!("kafka.weir.test:{}", balancer.port()))
        .jvm_flag(format!("-Djdk.net.hosts.file={hosts}"))
        .set("security.protocol", "SSL")
        .set("ssl.truststore.type", "PEM")
        .set("ssl.truststore.location", &ca.file)
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", &client.file);
    // The first asks each broker for its own id.
    java.run("administration", "sni-admin");
    java.run("classic-group", "sni-group");

    for weir in copies {
        assert!(weir.metric("weir_requests_total", &[]) > 0.0, "each copy had a share");
    }
}
