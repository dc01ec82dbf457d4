//! The few replies that weir gives itself. Each is a refusal: it never acknowledges anything.

use crate::wire::{Api, ErrorCode, Writer};

/// Kafka's own answer to too new an ApiVersions: a v0 body that makes the client try again.
pub(super) fn unsupported_api_versions(correlation_id: i32, cap: i16) -> Vec<u8> {
    let mut writer = Writer::frame(false);
    writer.i32(correlation_id).i16(ErrorCode::UNSUPPORTED_VERSION.0);
    writer.count(1).i16(Api::API_VERSIONS.0).i16(0).i16(cap);
    writer.into_frame(0)
}

pub(super) fn refused_handshake(
    correlation_id: i32,
    error: ErrorCode,
    mechanisms: &[&str],
) -> Vec<u8> {
    let mut writer = Writer::frame(false);
    writer.i32(correlation_id).i16(error.0).count(mechanisms.len());
    for mechanism in mechanisms {
        writer.string(mechanism.as_bytes());
    }
    writer.into_frame(0)
}
