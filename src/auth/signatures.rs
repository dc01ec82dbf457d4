//! Has jsonwebtoken check signatures with ring, which weir links for TLS already.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: verifier,
    key_utils: KeyUtils::new_unimplemented(),
};

pub(super) fn install() {
    // It fails only when it is installed already.
    let _ = PROVIDER.install_default();
}

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    Ok(Box::new(Check(*algorithm, key.clone())))
}

struct Check(Algorithm, DecodingKey);

impl JwtVerifier for Check {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl signature::Verifier<Vec<u8>> for Check {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> signature::Result<()> {
        let by_rsa = |padding| match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                // Some issuers write the sign's zero, which ring refuses.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e }.verify(padding, message, signature).ok()
            }
            _ => None,
        };
        let by_curve = |curve: &'static dyn algorithms::VerificationAlgorithm| {
            let key = UnparsedPublicKey::new(curve, self.1.try_get_as_bytes().ok()?);
            key.verify(message, signature).ok()
        };
        let verdict = match self.0 {
            Algorithm::RS256 => by_rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
            Algorithm::RS384 => by_rsa(&algorithms::RSA_PKCS1_2048_8192_SHA384),
            Algorithm::RS512 => by_rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
            Algorithm::PS256 => by_rsa(&algorithms::RSA_PSS_2048_8192_SHA256),
            Algorithm::PS384 => by_rsa(&algorithms::RSA_PSS_2048_8192_SHA384),
            Algorithm::PS512 => by_rsa(&algorithms::RSA_PSS_2048_8192_SHA512),
            Algorithm::ES256 => by_curve(&algorithms::ECDSA_P256_SHA256_FIXED),
            Algorithm::ES384 => by_curve(&algorithms::ECDSA_P384_SHA384_FIXED),
            Algorithm::EdDSA => by_curve(&algorithms::ED25519),
            // Anyone can read a key set, so a shared secret in one proves nothing.
            _ => None,
        };
        verdict.ok_or_else(signature::Error::new)
    }
}
