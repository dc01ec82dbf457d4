//! Java's own key store format, JKS.

use anyhow::{Context, Result, anyhow, bail};
use jks::{Certificate, KeyStore, KeyStoreError};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub(crate) struct JavaStore(KeyStore);

impl JavaStore {
    /// The password only guards against damage, so a store opens without one, as it does in Java.
    pub fn open(bytes: &[u8], password: &str) -> Result<Self> {
        let mut store = KeyStore::new();
        match store.load(bytes, &latin_1(password)?) {
            Err(KeyStoreError::InvalidDigest) if !password.is_empty() => {
                bail!("the file has another password")
            }
            Ok(()) | Err(KeyStoreError::InvalidDigest) => Ok(Self(store)),
            Err(_) => bail!("it is damaged, so check it with `keytool -list`"),
        }
    }

    /// What Java trusts: each certificate entry, and the first certificate of each key.
    pub fn trusted(&self) -> Vec<CertificateDer<'static>> {
        let first = |alias: String| match self.0.get_trusted_certificate_entry(&alias) {
            Ok(entry) => Some(entry.certificate),
            Err(_) => {
                self.0.get_raw_private_key_entry(&alias).ok()?.certificate_chain.into_iter().next()
            }
        };
        self.0.aliases().into_iter().filter_map(first).map(der).collect()
    }

    /// The alias of its key.
    pub fn only_key(&self) -> Result<String> {
        let mut aliases = self.0.aliases();
        aliases.retain(|alias| self.0.is_private_key_entry(alias));
        match &aliases[..] {
            [alias] => Ok(alias.clone()),
            [] => bail!("it holds 0 keys, so it may be a trust store: give the key store"),
            _ => bail!("it holds several keys: export the one that weir should use"),
        }
    }

    pub fn identity(
        &self,
        alias: &str,
        key_password: &str,
    ) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let entry = self
            .0
            .get_private_key_entry(alias, &latin_1(key_password)?)
            .map_err(|_| anyhow!("the store opens, but the key in it has another password"))?;
        let chain = entry.certificate_chain.into_iter().map(der).collect();
        Ok((chain, PrivateKeyDer::Pkcs8(entry.private_key.into())))
    }
}

fn der(certificate: Certificate) -> CertificateDer<'static> {
    certificate.content.into()
}

/// The `jks` crate takes a byte for each character.
fn latin_1(password: &str) -> Result<Vec<u8>> {
    let bytes: Option<_> = password.chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.context(
        "weir reads JKS only under a Latin-1 password: change it with `keytool -storepasswd`",
    )
}
