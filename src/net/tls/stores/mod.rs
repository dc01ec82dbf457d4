//! The containers that keep keys and certificates under a password: PKCS#12, JKS and PKCS#8.

mod encrypted_key;
mod java;

use anyhow::{Context, Result};
use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use pkcs8::der::Decode;
use rustls::pki_types::PrivateKeyDer;

pub(crate) use self::encrypted_key::EncryptedKey;
pub(super) use self::java::JavaStore;
use super::material::Chain;

pub(super) fn is_pkcs12(bytes: &[u8]) -> Result<bool> {
    Ok(pkcs12::pfx::Pfx::from_der(bytes).is_ok())
}

pub(super) fn pkcs12_certificates(bytes: &[u8], password: &str) -> Result<Chain> {
    let bags = Pkcs12Archive::from_pkcs12(bytes, password).map_err(explain)?.certs;
    Ok(bags.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect())
}

pub(super) fn pkcs12_identity(
    bytes: &[u8],
    password: &str,
) -> Result<(Chain, PrivateKeyDer<'static>)> {
    let store =
        KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Strict).map_err(explain)?;
    let is_key = |entry: &_| matches!(entry, &p12_keystore::KeyStoreEntry::PrivateKeyChain(_));
    let keys = store.entries().filter(|(_, entry)| is_key(entry)).count();
    let (_, entry) = store.private_key_chain().filter(|_| keys == 1).with_context(|| {
        format!("it holds {keys} keys with a certificate, and must hold one: export the one that weir should use")
    })?;
    let chain =
        entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
    Ok((chain, PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into())))
}

/// Why a PKCS#12 file that is well formed did not open.
fn explain(error: p12_keystore::error::Error) -> anyhow::Error {
    use p12_keystore::error::Error::*;
    anyhow::Error::msg(match error {
        MacError(_) | UnpadError => "the file has another password",
        UnsupportedEncryptionScheme | UnsupportedMacAlgorithm | UnsupportedContentType => {
            "weir lacks the file's cipher, so export it again with AES-256 and SHA-256"
        }
        _ => "it is damaged or has another password, so check it with `openssl pkcs12 -info`",
    })
}
