//! What a cluster says about itself, and its answers to weir's own questions.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, MetadataResponse};

use crate::wire::{Request, text};

/// Marks the connections that weir opens for discovery and readiness.
pub const WEIR_CLIENT_ID: &str = "weir";

#[derive(Clone, Debug)]
pub struct Topology {
    pub cluster_id: String,
    pub brokers: BTreeMap<i32, SocketAddr>,
}

impl Topology {
    /// The brokers' real addresses, and no topics.
    pub fn metadata(&self) -> MetadataResponse {
        let brokers = self.brokers.iter().map(|(&id, addr)| {
            MetadataResponseBroker::default()
                .with_node_id(id.into())
                .with_host(text(addr.ip()))
                .with_port(addr.port().into())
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
