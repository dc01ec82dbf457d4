//! The SASL mechanisms that Kafka uses: messages in, messages out, no I/O.

#[cfg(feature = "aws")]
pub(crate) mod msk;
pub(crate) mod oauthbearer;
pub(crate) mod replies;
pub(crate) mod scram;
pub(crate) mod verifier;

use std::fmt;
use std::str::FromStr;

use ring::rand::{self, SystemRandom};

/// Why an exchange cannot go on. No variant holds a credential.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SaslError {
    #[error("sent a SCRAM message that weir cannot read")]
    Malformed,
    #[error("answered with a SCRAM nonce that does not extend weir's")]
    ForeignNonce,
    #[error("asked for {0} SCRAM iterations, outside {least} to {most}: create the user again with 8192", least = scram::ITERATIONS.start(), most = scram::ITERATIONS.end())]
    Iterations(u32),
    #[error(
        "could not prove that it knows the SCRAM password, so it may be an impostor: check --upstream"
    )]
    ServerSignature,
}

/// The one message of PLAIN (RFC 4616), with no separate authorisation identity.
pub(crate) fn plain(username: &str, password: &str) -> String {
    format!("\0{username}\0{password}")
}

/// The user and the password in that message. `None` if it asks to act as another user.
pub(crate) fn read_plain(message: &str) -> Option<(&str, &str)> {
    let [acts_as, user, password] = message.split('\0').collect::<Vec<_>>().try_into().ok()?;
    (acts_as.is_empty() || acts_as == user).then_some((user, password))
}

/// For salts and nonces. `None` if the system has no randomness to give.
pub(crate) fn random() -> Option<[u8; 24]> {
    Some(rand::generate(&SystemRandom::new()).ok()?.expose())
}

/// A `KEY=VALUE` pair sent with the first message of OAUTHBEARER (KIP-342) or SCRAM (KIP-48).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Extension {
    key: String,
    value: String,
}

impl Extension {
    /// A comma parts two pairs only where a `KEY=` follows, so a value can be a list too.
    /// librdkafka writes such a value's commas as `\,`.
    pub fn list(text: &str) -> Result<Vec<Self>, &'static str> {
        let text = text.replace("\\,", ",");
        let pieces: Vec<&str> = text.split_terminator(',').collect();
        pieces.chunk_by(|_, next| !next.contains('=')).map(|pair| pair.join(",").parse()).collect()
    }
}

impl FromStr for Extension {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("write an extension as KEY=VALUE")?;
        let (key, value) = (key.trim(), value.trim());
        if key.is_empty() || key == "auth" || !key.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err("an extension's key is made of letters only, and is not `auth`");
        }
        let hides_a_pair = value.split(',').skip(1).any(|piece| piece.contains('='));
        if value.is_empty() || hides_a_pair || !value.bytes().all(|b| matches!(b, b' '..=b'~')) {
            return Err("an extension's value is printable ASCII, with no `=` after a comma");
        }
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

impl fmt::Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_matches_rfc_4616() {
        assert_eq!(plain("tim", "tanstaaftanstaaf"), "\0tim\0tanstaaftanstaaf");
    }

    #[test]
    fn extensions_cannot_break_out_of_their_field() {
        assert_eq!(
            " logicalCluster = lkc-1 ".parse::<Extension>().unwrap().to_string(),
            "logicalCluster=lkc-1"
        );
        for wrong in ["key", "=v", "k=", "auth=Bearer x", "k1=v", "k=a\x01b", "k=a,r=b"] {
            assert!(wrong.parse::<Extension>().is_err(), "{wrong:?}");
        }
    }
}
