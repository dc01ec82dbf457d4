//! What a cluster is made of.

use std::net::Ipv4Addr;

use super::Release;

pub struct Spec {
    pub version: &'static str,
    /// Each node is both a broker and a controller.
    pub node_ids: Vec<i32>,
    /// In addition to [`Listener::DIRECT`].
    pub listeners: Vec<Listener>,
    /// Lines for every node's `server.properties`. They override the launcher's own.
    /// `{id}` stands for the node's id.
    pub properties: Vec<String>,
    /// Further arguments for `kafka-storage format`, such as `--add-scram`.
    pub format_args: Vec<String>,
    /// They override the launcher's own, which favour a quick start over throughput.
    pub jvm_flags: Vec<String>,
}

impl Spec {
    /// For a cluster that loses no node, so that a busy machine is not taken for a loss.
    pub const NO_FENCING: &str = "broker.session.timeout.ms=60000";
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            version: Release::LATEST,
            // Scattered and unordered, so that nothing passes by mistaking an id for an index.
            node_ids: vec![42, 7, 1003],
            listeners: vec![],
            properties: vec![],
            format_args: vec![],
            jvm_flags: vec![],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Listener {
    pub(super) name: &'static str,
    pub(super) protocol: &'static str,
    pub(super) ip: Ipv4Addr,
    /// The name that it advertises, if not its address.
    pub(super) host: Option<&'static str>,
    pub(super) is_watched: bool,
}

impl Listener {
    /// The plaintext listener that every cluster has. The brokers replicate over it.
    pub const DIRECT: &str = "DIRECT";

    /// `protocol` is a value of Kafka's `security.protocol`.
    pub fn new(name: &'static str, protocol: &'static str) -> Self {
        Self { name, protocol, ip: Ipv4Addr::LOCALHOST, host: None, is_watched: false }
    }

    /// Advertises another name for the loopback address, as a certificate may need.
    pub fn advertised_as(self, host: &'static str) -> Self {
        Self { host: Some(host), ..self }
    }

    /// For a cluster that is started in a network namespace of its own.
    pub fn bound_to(self, ip: Ipv4Addr) -> Self {
        Self { ip, ..self }
    }

    /// Records which program makes each connection: see [`Cluster::visits`](super::Cluster::visits).
    ///
    /// This adds a hop, which accepts and then closes connections while its node is down.
    pub fn watched(self) -> Self {
        Self { is_watched: true, ..self }
    }
}
