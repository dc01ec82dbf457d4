//! Stands in for `stores` in a build without the feature `key-stores`.

use anyhow::{Result, anyhow};
use rustls::pki_types::PrivateKeyDer;

use super::material::Chain;

fn absent<T>() -> Result<T> {
    Err(anyhow!(
        "this weir reads no key stores or encrypted keys: build it with the feature `key-stores`"
    ))
}

pub(super) fn is_pkcs12(_: &[u8]) -> Result<bool> {
    absent()
}

pub(super) fn pkcs12_certificates(_: &[u8], _: &str) -> Result<Chain> {
    absent()
}

pub(super) fn pkcs12_identity(_: &[u8], _: &str) -> Result<(Chain, PrivateKeyDer<'static>)> {
    absent()
}

pub(super) enum JavaStore {}

impl JavaStore {
    pub fn open(_: &[u8], _: &str) -> Result<Self> {
        absent()
    }

    pub fn trusted(&self) -> Chain {
        match *self {}
    }

    pub fn only_key(&self) -> Result<String> {
        match *self {}
    }

    pub fn identity(&self, _: &str, _: &str) -> Result<(Chain, PrivateKeyDer<'static>)> {
        match *self {}
    }
}

pub(crate) enum EncryptedKey {}

impl EncryptedKey {
    pub fn parse(der: &[u8]) -> Option<Result<Self>> {
        (der.starts_with(&[0x30]) && PrivateKeyDer::try_from(der).is_err()).then(absent)
    }

    pub fn decrypt(&self, _: &str) -> Result<Vec<u8>> {
        match *self {}
    }
}
