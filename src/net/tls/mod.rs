//! TLS towards brokers, from clients, and for the web requests that fetch credentials.

#[cfg_attr(not(feature = "certificates"), path = "no_certificate.rs")]
mod certificate;
mod explain;
mod listen;
mod material;
mod resumption;
mod socket;
#[cfg_attr(not(feature = "key-stores"), path = "no_stores.rs")]
mod stores;
mod upstream;
mod verifier;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::crypto::CryptoProvider;

#[cfg(any(test, fuzzing))]
pub(crate) use self::{material::pem_blocks, stores::EncryptedKey};
pub(crate) use certificate::Certificate;
pub(crate) use explain::{explain_break, explain_read_error};
pub(crate) use listen::{ListenTls, ListenTlsSettings};
pub(crate) use material::read_key;
pub(crate) use socket::RecordSocket;
pub(crate) use upstream::{UpstreamTls, UpstreamTlsSettings, WebTls};

pub(crate) type TlsStream = tokio_rustls::TlsStream<RecordSocket>;

/// A failed handshake, worded to follow the peer's name: "broker kafka-1:9093 *has a certificate that …*".
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct TlsError(String);

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which docs/security.md says")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    // The formatter fails on years past 9999, which is as far as a certificate can count.
    let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.clamp(SystemTime::UNIX_EPOCH, last)).to_string()
}
