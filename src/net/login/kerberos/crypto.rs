//! Keys, and what Kerberos encrypts with them (RFC 3962).

use anyhow::{Context, Result};
use picky_krb::crypto::CipherSuite;

use super::der::{self, Der};

const AES_256: u32 = 18;
const AES_128: u32 = 17;
/// The best first.
pub(super) const KINDS: [u32; 2] = [AES_256, AES_128];
pub(super) const KIND_NAMES: &str = "aes256-cts-hmac-sha1-96 or aes128-cts-hmac-sha1-96";

/// What a key is used for. Each use derives a key of its own (RFC 4120 and 4121).
#[derive(Clone, Copy)]
pub(super) enum Usage {
    Timestamp = 1,
    FirstReply = 3,
    RequestChecksum = 6,
    KdcAuthenticator = 7,
    LaterReply = 8,
    BrokerAuthenticator = 11,
    BrokerReply = 12,
    BrokerWrap = 22,
    OwnWrap = 24,
}

#[derive(Clone, PartialEq)]
pub(super) struct Key {
    pub kind: u32,
    bytes: Vec<u8>,
}

impl Key {
    /// `None` for a cipher that weir lacks.
    pub fn new(kind: u32, bytes: &[u8]) -> Option<Self> {
        matches!((kind, bytes.len()), (AES_256, 32) | (AES_128, 16))
            .then(|| Self { kind, bytes: bytes.to_vec() })
    }

    pub fn read(key: Der<'_>) -> Option<Self> {
        Self::new(key.field(0)?.integer()?, key.field(1)?.bytes()?)
    }

    fn suite(&self) -> CipherSuite {
        match self.kind {
            AES_256 => CipherSuite::Aes256CtsHmacSha196,
            _ => CipherSuite::Aes128CtsHmacSha196,
        }
    }

    /// Gives an `EncryptedData`.
    pub fn seal(&self, usage: Usage, plain: &[u8]) -> Result<Vec<u8>> {
        let sealed = self.suite().cipher().encrypt(&self.bytes, usage as i32, plain);
        let sealed = sealed.ok().context("weir failed to encrypt")?;
        Ok(der::fields([(0, der::integer(self.kind)), (2, der::octets(&sealed))]))
    }

    /// `None` unless the `EncryptedData` was sealed with this key.
    pub fn open(&self, usage: Usage, data: Der<'_>) -> Option<Vec<u8>> {
        self.suite().cipher().decrypt(&self.bytes, usage as i32, data.field(2)?.bytes()?).ok()
    }

    pub fn checksum(&self, usage: Usage, data: &[u8]) -> Result<Vec<u8>> {
        let hasher = self.suite().cipher().checksum_type().hasher();
        hasher.checksum(&self.bytes, usage as i32, data).ok().context("weir failed to sign")
    }

    pub fn checksum_kind(&self) -> u32 {
        if self.kind == AES_256 { 16 } else { 15 }
    }
}

/// Below 2³¹, since some peers read nonces and sequence numbers as signed.
pub(super) fn random_number() -> Result<u32> {
    let [a, b, c, d, ..] = crate::sasl::random().context("weir failed to get random bytes")?;
    Ok(u32::from_be_bytes([a, b, c, d]) >> 1)
}
