//! The whole frames with which a broker answers a login, in versions that every broker has.

use crate::wire::{Api, ApiVersions, REPLY_HEAD_BYTES, ReadError, Reader};

/// The version of SaslAuthenticate that tells a login's lifetime.
pub(crate) const AUTHENTICATE_VERSION: i16 = 1;

/// Which version of SaslAuthenticate to use, going by an ApiVersions v0 reply.
pub(crate) fn authenticate_version(api_versions: &[u8]) -> Result<Option<i16>, ReadError> {
    let range = ApiVersions::read_v0(api_versions)?.of(Api::SASL_AUTHENTICATE);
    Ok(range.map(|range| range.max.clamp(0, AUTHENTICATE_VERSION)))
}

pub(crate) struct HandshakeReply {
    pub error: i16,
    /// The mechanisms that the listener offers.
    pub mechanisms: Vec<String>,
}

impl HandshakeReply {
    pub fn read(frame: &[u8]) -> Result<Self, ReadError> {
        let mut reply = body(frame)?;
        let error = reply.i16()?;
        let mechanisms = (0..reply.count()?).map(|_| reply.string().map(text));
        Ok(Self { error, mechanisms: mechanisms.collect::<Result<_, _>>()? })
    }
}

pub(crate) struct AuthenticateReply {
    pub error: i16,
    pub reason: String,
    pub message: Vec<u8>,
    /// Zero for a login that never expires.
    pub lifetime_ms: i64,
}

impl AuthenticateReply {
    pub fn read(frame: &[u8], version: i16) -> Result<Self, ReadError> {
        let mut reply = body(frame)?;
        let (error, reason) = (reply.i16()?, text(reply.string()?));
        let length = reply.count()?;
        let message = reply.take(length)?.to_vec();
        let lifetime_ms = if version > 0 { i64::from_be_bytes(reply.array()?) } else { 0 };
        Ok(Self { error, reason, message, lifetime_ms })
    }
}

fn body(frame: &[u8]) -> Result<Reader<'_>, ReadError> {
    let mut reader = Reader::new(frame, false);
    reader.skip(REPLY_HEAD_BYTES)?;
    Ok(reader)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::api_versions_response::ApiVersion;
    use kafka_protocol::messages::{ApiVersionsResponse, SaslAuthenticateResponse};
    use kafka_protocol::protocol::Encodable;

    use super::*;

    fn encoded(message: &impl Encodable, version: i16) -> Vec<u8> {
        let mut bytes = vec![0; REPLY_HEAD_BYTES];
        message.encode(&mut bytes, version).unwrap();
        bytes
    }

    #[test]
    fn both_versions_agree_with_kafka_protocol_and_no_cut_reply_is_accepted() {
        for (version, lifetime_ms) in [(0, 0), (1, 5000)] {
            let sent = SaslAuthenticateResponse::default()
                .with_error_code(58)
                .with_error_message(Some("no".into()))
                .with_auth_bytes("why".into())
                .with_session_lifetime_ms(lifetime_ms);
            let body = encoded(&sent, version);
            let read = AuthenticateReply::read(&body, version).unwrap();
            assert_eq!((read.error, &*read.reason, &*read.message), (58, "no", &b"why"[..]));
            assert_eq!(read.lifetime_ms, lifetime_ms);
            assert!(
                (0..body.len()).all(|cut| AuthenticateReply::read(&body[..cut], version).is_err())
            );
        }
    }

    #[test]
    fn the_version_follows_the_broker() {
        for (key, newest, chosen) in [(36, 2, Some(1)), (36, 0, Some(0)), (17, 1, None)] {
            let api = ApiVersion::default().with_api_key(key).with_max_version(newest);
            let body = encoded(&ApiVersionsResponse::default().with_api_keys(vec![api]), 0);
            assert_eq!(authenticate_version(&body), Ok(chosen));
        }
    }
}
