//! Encrypted PKCS#8 keys.

use anyhow::{Context, Result};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use pkcs8::der::Decode;
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef};
use pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC as SHA1_3DES;
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams};

pub(crate) enum EncryptedKey<'a> {
    /// What OpenSSL writes unless told otherwise.
    Pbes2(EncryptedPrivateKeyInfoRef<'a>),
    /// `-v1 PBE-SHA1-3DES`, which keys for Java clients are often given, since older ones read no other.
    Sha1TripleDes { parameters: Pkcs12PbeParams, data: Vec<u8> },
}

impl<'a> EncryptedKey<'a> {
    /// `None` if `der` is something else.
    pub fn parse(der: &'a [u8]) -> Option<Result<Self>> {
        let EncryptedPrivateKeyInfo { encryption_algorithm: algorithm, encrypted_data } =
            EncryptedPrivateKeyInfo::from_der(der).ok()?;
        let key = if algorithm.oid == SHA1_3DES {
            let parameters = algorithm.parameters.and_then(|any| any.decode_as().ok());
            let data = encrypted_data.as_bytes().to_vec();
            parameters.map(|parameters| Self::Sha1TripleDes { parameters, data })
        } else {
            let key = EncryptedPrivateKeyInfoRef::try_from(der).ok();
            key.filter(|key| key.encryption_algorithm.pbes2().is_some()).map(Self::Pbes2)
        };
        Some(key.context(
            "weir lacks this key's cipher: convert it with `openssl pkcs8 -topk8 -v2 aes256`",
        ))
    }

    pub fn decrypt(&self, password: &str) -> Result<Vec<u8>> {
        let key = match self {
            Self::Pbes2(key) => key.decrypt(password).ok().map(|key| key.as_bytes().to_vec()),
            Self::Sha1TripleDes { parameters, data } => triple_des(parameters, data, password),
        };
        // One wrong password in 256 leaves valid padding behind.
        key.filter(|key| PrivateKeyInfoRef::from_der(key).is_ok())
            .context("it does not decrypt the key")
    }
}

fn triple_des(parameters: &Pkcs12PbeParams, data: &[u8], password: &str) -> Option<Vec<u8>> {
    let Pkcs12PbeParams { salt, iterations } = parameters;
    let derive = |purpose, length| {
        derive_key_utf8::<sha1::Sha1>(password, salt.as_bytes(), purpose, *iterations, length).ok()
    };
    let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24)?, derive(Pkcs12KeyType::Iv, 8)?);
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(&key, &iv).ok()?;
    cipher.decrypt_padded_vec::<Pkcs7>(data).ok()
}
