//! SCRAM (RFC 5802) as Kafka speaks it: no channel binding, and names and passwords as plain UTF-8.
//!
//! Kafka skips the RFC's SASLprep step, so a general SASL library would derive other keys from a password
//! that the step changes.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::{digest, hmac, pbkdf2};

use super::{Extension, SaslError};

/// Fewer would let an impostor guess the password cheaply from one proof, and more would let it tie up a core.
/// Kafka itself allows 4096 to 16384.
pub(super) const ITERATIONS: RangeInclusive<u32> = 4096..=262_144;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hash {
    Sha256,
    Sha512,
}

impl Hash {
    pub fn mechanism(self) -> &'static str {
        match self {
            Self::Sha256 => "SCRAM-SHA-256",
            Self::Sha512 => "SCRAM-SHA-512",
        }
    }

    pub(super) fn mac(self) -> hmac::Algorithm {
        match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        }
    }

    pub(super) fn digest(self, bytes: &[u8]) -> digest::Digest {
        digest::digest(self.mac().digest_algorithm(), bytes)
    }

    /// The client's key and the server's. It takes milliseconds by design.
    pub(super) fn stretch(self, password: &str, salt: &Salt) -> (hmac::Tag, hmac::Tag) {
        let stretch = match self {
            Self::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Self::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let mut salted = vec![0; self.mac().digest_algorithm().output_len()];
        pbkdf2::derive(stretch, salt.iterations, &salt.bytes, password.as_bytes(), &mut salted);
        let salted = hmac::Key::new(self.mac(), &salted);
        (hmac::sign(&salted, b"Client Key"), hmac::sign(&salted, b"Server Key"))
    }
}

/// An exchange whose first message is ready to send.
pub(crate) struct Opening {
    nonce: String,
    bare_message: String,
}

/// An exchange that has the server's salt, and needs the [`Keys`] for it.
pub(crate) struct Challenge {
    pub salt: Salt,
    transcript: String,
    unproven_message: String,
}

/// What the server stored a password with. It stays the same from one login to the next.
#[derive(Clone, PartialEq)]
pub(crate) struct Salt {
    pub(super) bytes: Vec<u8>,
    pub(super) iterations: NonZeroU32,
}

/// A password made ready for one [`Salt`].
#[derive(Clone)]
pub(crate) struct Keys {
    client: hmac::Tag,
    stored: hmac::Key,
    server: hmac::Key,
}

impl Opening {
    /// `nonce` must be unpredictable, printable and free of commas.
    pub fn new(username: &str, nonce: String, extensions: &[Extension]) -> Self {
        let name = username.replace('=', "=3D").replace(',', "=2C");
        let extensions: String =
            extensions.iter().map(|extension| format!(",{extension}")).collect();
        Self { bare_message: format!("n={name},r={nonce}{extensions}"), nonce }
    }

    pub fn message(&self) -> String {
        format!("n,,{}", self.bare_message)
    }

    pub fn read_challenge(self, reply: &[u8]) -> Result<Challenge, SaslError> {
        let reply = str::from_utf8(reply).map_err(|_| SaslError::Malformed)?;
        let mut fields = reply.split(',');
        let mut field = |name| {
            fields.next().and_then(|field| field.strip_prefix(name)).ok_or(SaslError::Malformed)
        };
        let nonce = field("r=")?;
        let bytes = BASE64_STANDARD.decode(field("s=")?).map_err(|_| SaslError::Malformed)?;
        let count = field("i=")?.parse().map_err(|_| SaslError::Malformed)?;

        if nonce.strip_prefix(&self.nonce).is_none_or(str::is_empty) {
            return Err(SaslError::ForeignNonce);
        }
        let iterations = NonZeroU32::new(count)
            .filter(|_| ITERATIONS.contains(&count))
            .ok_or(SaslError::Iterations(count))?;
        // "biws" is the first message's "n,," in Base64.
        let unproven_message = format!("c=biws,r={nonce}");
        let transcript = format!("{},{reply},{unproven_message}", self.bare_message);
        Ok(Challenge { salt: Salt { bytes, iterations }, transcript, unproven_message })
    }
}

impl Challenge {
    /// The last message, which proves that weir knows the password.
    pub fn proof(&self, keys: &Keys) -> String {
        let signature = hmac::sign(&keys.stored, self.transcript.as_bytes());
        let proof: Vec<u8> =
            keys.client.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        format!("{},p={}", self.unproven_message, BASE64_STANDARD.encode(proof))
    }

    /// Checks that the server knows the password too.
    pub fn verify_server(&self, keys: &Keys, reply: &[u8]) -> Result<(), SaslError> {
        let signature = reply
            .split(|&byte| byte == b',')
            .next()
            .and_then(|field| field.strip_prefix(b"v="))
            .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok())
            .ok_or(SaslError::ServerSignature)?;
        hmac::verify(&keys.server, self.transcript.as_bytes(), &signature)
            .map_err(|_| SaslError::ServerSignature)
    }
}

impl Keys {
    /// Takes milliseconds by design, so keep it off the runtime's threads.
    pub fn derive(hash: Hash, password: &str, salt: &Salt) -> Self {
        let (client, server) = hash.stretch(password, salt);
        let key = |bytes: &[u8]| hmac::Key::new(hash.mac(), bytes);
        let stored = key(hash.digest(client.as_ref()).as_ref());
        Self { client, stored, server: key(server.as_ref()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The exchange in RFC 7677, section 3.
    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
    const CHALLENGE: &str =
        "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
    const SERVER_FINAL: &[u8] = b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

    fn challenge(reply: &str) -> Result<Challenge, SaslError> {
        Opening::new("user", NONCE.to_owned(), &[]).read_challenge(reply.as_bytes())
    }

    #[test]
    fn the_exchange_matches_rfc_7677() {
        assert_eq!(
            Opening::new("user", NONCE.to_owned(), &[]).message(),
            "n,,n=user,r=rOprNGfwEbeRWgbNEkqO"
        );
        let challenge = challenge(CHALLENGE).unwrap();
        let keys = Keys::derive(Hash::Sha256, "pencil", &challenge.salt);
        assert_eq!(
            challenge.proof(&keys),
            "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
        );
        assert_eq!(challenge.verify_server(&keys, SERVER_FINAL), Ok(()));
    }

    #[test]
    fn a_server_without_the_password_is_refused() {
        let challenge = challenge(CHALLENGE).unwrap();
        let keys = Keys::derive(Hash::Sha256, "crayon", &challenge.salt);
        for reply in [SERVER_FINAL, b"", b"v=", b"e=other-error"] {
            assert_eq!(challenge.verify_server(&keys, reply), Err(SaslError::ServerSignature));
        }
    }

    #[test]
    fn a_doubtful_challenge_gets_no_proof() {
        let refusal = |from, to| challenge(&CHALLENGE.replace(from, to)).err();
        assert_eq!(refusal("r=rO", "r=xx"), Some(SaslError::ForeignNonce));
        assert_eq!(refusal("%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", ""), Some(SaslError::ForeignNonce));
        assert_eq!(refusal("i=4096", "i=1"), Some(SaslError::Iterations(1)));
        assert_eq!(refusal("i=4096", "i=4000000000"), Some(SaslError::Iterations(4_000_000_000)));
        assert_eq!(refusal(",i=4096", ""), Some(SaslError::Malformed));
        assert_eq!(refusal("r=rO", "m=must,r=rO"), Some(SaslError::Malformed));
    }

    #[test]
    fn names_are_escaped_and_extensions_follow_the_nonce() {
        let opening = Opening::new("a=b,c", "n".to_owned(), &["tokenauth=true".parse().unwrap()]);
        assert_eq!(opening.message(), "n,,n=a=3Db=2Cc,r=n,tokenauth=true");
    }
}
