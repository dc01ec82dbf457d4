//! Reads certificates and keys from PEM, DER, PKCS#12 and JKS files.
//!
//! The contents decide the format, since names mislead: `keytool` has written PKCS#12 into files
//! called `.jks` since Java 9.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::stores::{self, EncryptedKey, JavaStore};
use super::{Certificate, provider, timestamp};
use crate::net::secrets::{Files, Secret, Source};
use crate::text;

const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const JCEKS_MAGIC: [u8; 4] = [0xCE, 0xCE, 0xCE, 0xCE];

pub(super) type Chain = Vec<CertificateDer<'static>>;

/// The password of a key or a store, and what to tell the user if one turns out to be needed.
pub(super) struct Password<'a> {
    pub(super) source: Option<&'a Source>,
    pub(super) if_missing: &'static str,
}

/// A certificate chain with its private key.
pub(super) struct Identity {
    pub(super) resolver: Arc<SingleCertAndKey>,
    /// When the certificate itself, the first in the chain, runs out.
    pub(super) expires: SystemTime,
}

/// The CAs that a peer's certificate may come from.
pub(super) struct Trust {
    pub(super) roots: Arc<RootCertStore>,
    pub(super) certificates: Chain,
    /// The latest expiry. The earliest would mislead, since a bundle keeps old CAs beside new ones.
    pub(super) expires: SystemTime,
}

impl Identity {
    /// Without `key`, the key is looked for beside the certificate. In a JKS store it may have an
    /// `entry_password` of its own.
    pub(super) fn load(
        files: &mut Files,
        cert: &Source,
        key: Option<&Source>,
        password: &Password,
        entry_password: Option<&Source>,
    ) -> Result<Self> {
        let (chain, stored_key) = match Container::open(files, cert)? {
            Container::Jks(bytes) => {
                let store = password.unlock(files, cert, |it| JavaStore::open(&bytes, it))?;
                let password = Password { source: entry_password.or(password.source), ..*password };
                let alias = store.only_key().context(cert.to_string())?;
                let (chain, key) = password.unlock(files, cert, |it| store.identity(&alias, it))?;
                (chain, Some(key))
            }
            Container::Pkcs12(bytes) => {
                let (chain, key) = password
                    .unlock(files, cert, |password| stores::pkcs12_identity(&bytes, password))?;
                (chain, Some(key))
            }
            Container::Certificates(chain) => (chain, None),
        };
        let key_source = key.unwrap_or(cert);
        let key = match (key, stored_key) {
            (None, Some(stored)) => stored,
            _ => private_key(files, key_source, password)?,
        };

        let own = chain.first().with_context(|| format!("{cert} holds no certificate"))?;
        let own = Certificate::read(own).map_err(|why| anyhow!("{cert} {why}"))?;
        let expires = *own.lifetime().end();
        ensure!(
            expires > SystemTime::now(),
            "the certificate in {cert} expired at {}: renew it",
            timestamp(expires)
        );
        let key = provider().key_provider.load_private_key(key).map_err(|_| {
            anyhow!(
                "weir cannot use the key in {key_source}: \
                 use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"
            )
        })?;
        // rustls's own check cannot read X.509 version 1, which `openssl x509 -req` long wrote.
        ensure!(
            key.public_key().is_none_or(|public| *public == *own.public_key()),
            "the key in {key_source} does not belong to the first certificate in {cert}: \
             give the matching pair, with any CA certificates after it"
        );
        Ok(Self { resolver: Arc::new(CertifiedKey::new(chain, key).into()), expires })
    }
}

impl Trust {
    pub(super) fn load(files: &mut Files, source: &Source, password: &Password) -> Result<Self> {
        let certificates = match Container::open(files, source)? {
            Container::Pkcs12(bytes) => {
                password.unlock(files, source, |it| stores::pkcs12_certificates(&bytes, it))?
            }
            Container::Jks(bytes) => {
                password.unlock(files, source, |it| JavaStore::open(&bytes, it))?.trusted()
            }
            Container::Certificates(certificates) => certificates,
        };
        let (mut roots, mut expires) = (RootCertStore::empty(), None);
        for certificate in &certificates {
            let read = Certificate::read(certificate).map_err(|why| anyhow!("{source} {why}"))?;
            expires = expires.max(Some(*read.lifetime().end()));
            roots.add(certificate.clone()).map_err(|_| {
                anyhow!("{source} holds a malformed certificate: remove it, or issue it again")
            })?;
        }
        Ok(Self {
            roots: Arc::new(roots),
            certificates,
            expires: expires.with_context(|| format!("{source} holds no certificate"))?,
        })
    }
}

/// The operating system's CAs, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
pub(super) fn system_roots() -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
}

enum Container {
    Certificates(Chain),
    Pkcs12(Vec<u8>),
    Jks(Vec<u8>),
}

impl Container {
    fn open(files: &mut Files, source: &Source) -> Result<Self> {
        ensure!(
            !matches!(source, Source::File(path) if path.is_dir()),
            "{source} is a folder: name one file, which may hold many certificates"
        );
        let bytes = files.bytes(source)?;
        ensure!(!bytes.trim_ascii().is_empty(), "{source} is empty");
        if bytes.starts_with(&JKS_MAGIC) {
            return Ok(Self::Jks(bytes));
        }
        if bytes.starts_with(&JCEKS_MAGIC) {
            bail!(
                "{source} is in Java's JCEKS format: convert it with \
                 `keytool -importkeystore -srckeystore {source} -destkeystore store.p12 -deststoretype PKCS12`"
            );
        }
        let blocks = pem_blocks(&text::decode(&bytes), source)?;
        if !blocks.is_empty() {
            let certificates = blocks.into_iter().filter(|block| block.label == "CERTIFICATE");
            Ok(Self::Certificates(certificates.map(|block| block.der.into()).collect()))
        } else if Certificate::read(&bytes).is_ok() {
            Ok(Self::Certificates(vec![bytes.into()]))
        } else {
            ensure!(
                stores::is_pkcs12(&bytes).context(source.to_string())?,
                "{source} is not PEM, DER, PKCS#12 or JKS, or is damaged: export its certificates as PEM"
            );
            Ok(Self::Pkcs12(bytes))
        }
    }
}

impl Password<'_> {
    /// For files that have no password setting.
    pub(super) const NONE: Self =
        Self { source: None, if_missing: "export its certificates as PEM" };

    fn unlock<T>(
        &self,
        files: &mut Files,
        locked: &Source,
        open: impl Fn(&str) -> Result<T>,
    ) -> Result<T> {
        let password = self.source.map(|source| files.secret(source)).transpose()?;
        open(password.as_ref().map_or("", Secret::expose)).with_context(|| match self.source {
            Some(source) => format!("cannot open {locked} with the password from {source}"),
            None => format!("cannot open {locked} without its password: {}", self.if_missing),
        })
    }
}

/// A private key alone. `if_missing` is the fix if it turns out to need a password.
pub(crate) fn read_key(
    files: &mut Files,
    key: &Source,
    source: Option<&Source>,
    if_missing: &'static str,
) -> Result<PrivateKeyDer<'static>> {
    private_key(files, key, &Password { source, if_missing })
}

fn private_key(
    files: &mut Files,
    source: &Source,
    password: &Password,
) -> Result<PrivateKeyDer<'static>> {
    let bytes = files.bytes(source)?;
    let block = pem_blocks(&text::decode(&bytes), source)?
        .into_iter()
        .find(|block| block.label.ends_with("PRIVATE KEY"));
    let der = block.map_or(bytes, |block| block.der);
    if let Some(encrypted) = EncryptedKey::parse(&der) {
        let encrypted = encrypted.with_context(|| source.to_string())?;
        let key = password.unlock(files, source, |password| encrypted.decrypt(password))?;
        return Ok(PrivateKeyDer::Pkcs8(key.into()));
    }
    PrivateKeyDer::try_from(der)
        .map_err(|_| anyhow!("{source} holds no private key: name the key's file as well"))
}

pub(crate) struct PemBlock {
    label: String,
    pub der: Vec<u8>,
}

/// Unlike the usual parsers this needs no line breaks, which PEM loses inside a properties file.
pub(crate) fn pem_blocks(text: &str, source: &Source) -> Result<Vec<PemBlock>> {
    let mut pieces = text.split("-----BEGIN ");
    let mut next_line = 1 + pieces.next().unwrap_or_default().matches('\n').count();
    let blocks = pieces.map(|block| {
        let first_line = next_line;
        next_line += block.matches('\n').count();
        let damaged = || anyhow!("{source} holds a PEM block that is damaged or cut short");
        let (label, rest) = block.split_once("-----").ok_or_else(damaged)?;
        let (body, _) = rest.split_once("-----END ").ok_or_else(damaged)?;
        ensure!(
            !body.contains("Proc-Type:"),
            "{source} holds a key in OpenSSL's old encrypted form: convert it with `openssl pkcs8 -topk8`"
        );
        if let Some(offset) = body.lines().position(text::is_damaged) {
            bail!("{source}: line {}: {}", first_line + offset, text::DAMAGED);
        }
        let base64: String = body.replace("\\n", "").split_whitespace().collect();
        Ok(PemBlock { label: label.to_owned(), der: BASE64_STANDARD.decode(base64).map_err(|_| damaged())? })
    });
    blocks.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undecodable_byte_matters_only_inside_a_pem_block() {
        let read = |last_body: &[u8]| {
            let first =
                b"# Soci\xe9t\xe9\n-----BEGIN X-----\nYQ==\n-----END X-----\nname: caf\xe9\n";
            let file =
                [first, &b"-----BEGIN X-----\n"[..], last_body, b"\n-----END X-----"].concat();
            let blocks = pem_blocks(&text::decode(&file), &Source::File("ca.pem".into()))?;
            anyhow::Ok(blocks.into_iter().flat_map(|block| block.der).collect::<Vec<_>>())
        };
        assert_eq!(read(b"Yg==").unwrap(), b"ab");
        let said = read(b"\xa0Yg==").unwrap_err().to_string();
        assert!(said.starts_with("ca.pem: line 7: ") && said.ends_with("as UTF-8"), "{said}");
    }
}
