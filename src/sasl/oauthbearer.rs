//! OAUTHBEARER (RFC 7628).

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::Extension;

/// What a client must send after the server has turned its token down, to be told that the login failed.
pub(crate) const ACKNOWLEDGE_FAILURE: &[u8] = b"\x01";

/// The first message. A server accepts it with an empty reply, and otherwise replies with its reason.
pub(crate) fn first_message(token: &str, extensions: &[Extension]) -> String {
    let extensions: String =
        extensions.iter().map(|extension| format!("{extension}\x01")).collect();
    format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01")
}

/// The token in a client's first message, and the user that it asks to act as, if any.
pub(crate) fn read_first_message(message: &str) -> Option<(&str, Option<&str>)> {
    let mut fields = message.split('\x01');
    let acts_as = fields.next()?.strip_prefix("n,")?.trim_end_matches(',').strip_prefix("a=");
    let (scheme, token) = fields.find_map(|field| field.strip_prefix("auth="))?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some((token.trim(), acts_as.filter(|it| !it.is_empty())))
}

/// Whether `token` fits in a message without ending its field.
pub(crate) fn is_token(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
}

/// The `exp` claim, if the token is a JWT. Nothing is verified: this only tells weir when to get another.
pub(crate) fn expiry(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds =
        serde_json::from_slice::<serde_json::Value>(&claims).ok()?.get("exp")?.as_f64()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jwt(claims: &str) -> String {
        format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    #[test]
    fn extensions_follow_the_token() {
        assert_eq!(first_message("t0k", &[]), "n,,\x01auth=Bearer t0k\x01\x01");
        let extensions = ["a=1".parse().unwrap(), "b=2".parse().unwrap()];
        assert_eq!(
            first_message("t0k", &extensions),
            "n,,\x01auth=Bearer t0k\x01a=1\x01b=2\x01\x01"
        );
    }

    #[test]
    fn only_a_sane_exp_claim_gives_an_expiry() {
        assert_eq!(
            expiry(&jwt(r#"{"exp":90.5}"#)),
            Some(SystemTime::UNIX_EPOCH + Duration::from_millis(90_500))
        );
        for token in [
            "opaque".to_owned(),
            jwt("{}"),
            jwt(r#"{"exp":-1}"#),
            jwt(r#"{"exp":1e300}"#),
            jwt("["),
        ] {
            assert_eq!(expiry(&token), None, "{token}");
        }
    }
}
