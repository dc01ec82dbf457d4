//! Follows a login that passes through, for its user name. No other part of it is kept.

use super::name;
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::{Conduct, FailedLogin};
use crate::wire::{Api, ErrorCode, FieldName, Message, RequestHead};

#[derive(Debug, Default)]
pub(super) struct Login {
    mechanism: Option<Name>,
    user: Option<Name>,
    /// Only a login's first message names the user.
    has_begun: bool,
}

impl Login {
    pub fn is_in_use(&self) -> bool {
        self.mechanism.is_some()
    }

    pub fn see(&mut self, head: &RequestHead<'_>, message: Option<&Message<'_>>) {
        if head.api == Api::SASL_HANDSHAKE {
            *self = Self { mechanism: Some(name(head.mechanism)), ..Self::default() };
        } else if head.api == Api::SASL_AUTHENTICATE
            && !std::mem::replace(&mut self.has_begun, true)
        {
            let token = message.and_then(|message| message.get(FieldName::AuthBytes).bytes());
            self.user = self.mechanism.as_deref().zip(token).and_then(|(how, it)| user(how, it));
        }
    }

    /// The broker has answered a step of it.
    pub fn end(&self, error: Option<ErrorCode>, conduct: &mut Conduct) {
        let (mechanism, user) = (self.mechanism.clone(), self.user.clone());
        conduct.user = user.clone().or(conduct.user.take());
        if let Some(code) = error {
            conduct.failed_login = Some(FailedLogin { code, mechanism, user });
        }
    }
}

/// A token of any other shape has no name, so that no part of a secret is taken for one.
fn user(mechanism: &str, token: &[u8]) -> Option<Name> {
    if mechanism == "PLAIN" {
        let parts: Vec<_> = token.splitn(4, |&byte| byte == 0).collect();
        let [_acting_as, user, _password] = parts[..] else { return None };
        return Some(name(user));
    }
    let parts: Vec<_> = token.splitn(4, |&byte| byte == b',').collect();
    let [_binding, _acting_as, user, _nonce] = parts[..] else { return None };
    let user = name(user.strip_prefix(b"n=").filter(|_| mechanism.starts_with("SCRAM-"))?);
    Some(user.replace("=2C", ",").replace("=3D", "=").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_name_is_taken() {
        for (mechanism, token, expected) in [
            ("PLAIN", "\0alice\0secret", Some("alice")),
            ("PLAIN", "admin\0alice\0secret", Some("alice")),
            ("PLAIN", "alice\0secret", None),
            ("PLAIN", "alice\0secret\0\0", None),
            ("SCRAM-SHA-512", "n,,n=a=2Cb=3D,r=nonce,tokenauth=true", Some("a,b=")),
            ("SCRAM-SHA-256", "c=biws,r=nonce,p=proof", None),
            ("OAUTHBEARER", "n,,\x01auth=Bearer secret\x01\x01", None),
            ("GSSAPI", "n,,n=secret,r=nonce", None),
        ] {
            assert_eq!(user(mechanism, token.as_bytes()).as_deref(), expected, "{token:?}");
        }
    }
}
