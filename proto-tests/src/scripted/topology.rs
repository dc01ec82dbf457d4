//! What a cluster says about itself, and its answers to weir's own questions.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, BrokerId, MetadataResponse};
use kafka_protocol::protocol::StrBytes;

use crate::wire::{Request, text};

/// Marks the connections that weir opens for discovery and readiness.
pub const WEIR_CLIENT_ID: &str = "weir";

#[derive(Clone, Debug)]
pub struct Topology {
    pub cluster_id: String,
    pub brokers: BTreeMap<i32, SocketAddr>,
    /// The name that every broker announces, if not its IP address.
    pub host: Option<String>,
}

impl Topology {
    pub fn new(cluster_id: &str, brokers: impl IntoIterator<Item = (i32, SocketAddr)>) -> Self {
        Self {
            cluster_id: cluster_id.to_owned(),
            brokers: brokers.into_iter().collect(),
            host: None,
        }
    }

    /// Each broker's node id, host and port, as messages carry them.
    pub fn endpoints(&self) -> impl Iterator<Item = (BrokerId, StrBytes, i32)> {
        self.brokers.iter().map(|(&id, addr)| {
            let host = self.host.as_ref().map_or_else(|| text(addr.ip()), text);
            (id.into(), host, addr.port().into())
        })
    }

    /// The brokers' real addresses, and no topics.
    pub fn metadata(&self) -> MetadataResponse {
        let brokers = self.endpoints().map(|(id, host, port)| {
            MetadataResponseBroker::default().with_node_id(id).with_host(host).with_port(port)
        });
        MetadataResponse::default()
            .with_brokers(brokers.collect())
            .with_cluster_id(Some(text(&self.cluster_id)))
    }

    /// The reply to an ApiVersions or Metadata request.
    pub fn answer(&self, request: &Request) -> Option<Bytes> {
        match ApiKey::try_from(request.key) {
            Ok(ApiKey::ApiVersions) => Some(request.reply(&api_versions())),
            Ok(ApiKey::Metadata) => Some(request.reply(&self.metadata())),
            _ => None,
        }
    }
}

/// Every API and version that kafka-protocol knows.
pub fn api_versions() -> ApiVersionsResponse {
    let apis = ApiKey::iter().map(|key| {
        ApiVersion::default()
            .with_api_key(key as i16)
            .with_min_version(key.valid_versions().min)
            .with_max_version(key.valid_versions().max)
    });
    ApiVersionsResponse::default().with_api_keys(apis.collect())
}
