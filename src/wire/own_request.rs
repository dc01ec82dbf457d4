//! The few requests that weir makes for itself.

use super::{Api, Writer};

const CLIENT_ID: &str = "weir";

#[derive(Debug)]
pub(crate) struct OwnRequest(Writer);

impl OwnRequest {
    /// Just below the ids that Java keeps for its logins, and far from any that a client counts to.
    pub const CORRELATION_ID: i32 = i32::MAX - 8;
    /// The first Metadata that takes topic ids. Any broker with ids in other requests has it.
    pub const METADATA_BY_ID: i16 = 12;

    /// Version 0, which every broker answers.
    pub fn api_versions() -> Self {
        Self::head(Api::API_VERSIONS, 0)
    }

    /// Metadata for no topics, in a version from 1 to 12.
    pub fn brokers(version: i16) -> Self {
        Self::metadata(version, &[])
    }

    pub fn topics(ids: &[[u8; 16]]) -> Self {
        Self::metadata(Self::METADATA_BY_ID, ids)
    }

    /// Version 1, after which SASL's messages travel in SaslAuthenticate.
    pub fn sasl_handshake(mechanism: &str) -> Self {
        let mut request = Self::head(Api::SASL_HANDSHAKE, 1);
        request.0.string(mechanism.as_bytes());
        request
    }

    pub fn sasl_authenticate(version: i16, message: &[u8]) -> Self {
        let mut request = Self::head(Api::SASL_AUTHENTICATE, version);
        request.0.count(message.len()).raw(message).no_tags();
        request
    }

    pub fn into_frame(self) -> Vec<u8> {
        self.0.into_frame(0)
    }

    fn metadata(version: i16, ids: &[[u8; 16]]) -> Self {
        let Self(mut writer) = Self::head(Api::METADATA, version);
        writer.count(ids.len());
        for id in ids {
            writer.raw(id).null_string().no_tags();
        }
        // Whether to create topics, and to list what is allowed on the cluster and on each topic.
        for is_in_version in [version >= 4, (8..=10).contains(&version), version >= 8] {
            if is_in_version {
                writer.raw(&[false.into()]);
            }
        }
        writer.no_tags();
        Self(writer)
    }

    fn head(api: Api, version: i16) -> Self {
        let mut writer = Writer::frame(api.is_flexible(version));
        writer.i16(api.0).i16(version).i32(Self::CORRELATION_ID);
        // A client id keeps its two-byte length in flexible versions.
        writer.i16(CLIENT_ID.len() as i16).raw(CLIENT_ID.as_bytes()).no_tags();
        Self(writer)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
    use kafka_protocol::messages::*;
    use kafka_protocol::protocol::{Encodable, Request};
    use uuid::Uuid;

    use super::*;

    #[track_caller]
    fn assert_same<R: Request>(own: OwnRequest, version: i16, expected: R) {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(OwnRequest::CORRELATION_ID)
            .with_client_id(Some("weir".into()));
        let mut bytes = Vec::new();
        header.encode(&mut bytes, R::header_version(version)).unwrap();
        expected.encode(&mut bytes, version).unwrap();
        let length = (bytes.len() as u32).to_be_bytes();
        assert_eq!(own.into_frame(), [&length, &bytes[..]].concat(), "version {version}");
    }

    #[test]
    fn each_request_agrees_with_kafka_protocol() {
        assert_same(OwnRequest::api_versions(), 0, ApiVersionsRequest::default());
        let handshake = SaslHandshakeRequest::default().with_mechanism("PLAIN".into());
        assert_same(OwnRequest::sasl_handshake("PLAIN"), 1, handshake);
        for version in 0..=1 {
            let token = SaslAuthenticateRequest::default().with_auth_bytes("token".into());
            assert_same(OwnRequest::sasl_authenticate(version, b"token"), version, token);
        }

        let metadata = |version, topics| {
            let request = MetadataRequest::default().with_topics(Some(topics));
            request.with_allow_auto_topic_creation(version < 4)
        };
        for version in 1..=12 {
            assert_same(OwnRequest::brokers(version), version, metadata(version, Vec::new()));
        }
        let ids = [[1; 16], [2; 16]];
        let topic = MetadataRequestTopic::default().with_name(None);
        let topics = ids.map(|id| topic.clone().with_topic_id(Uuid::from_bytes(id)));
        assert_same(OwnRequest::topics(&ids), 12, metadata(12, topics.into()));
    }
}
