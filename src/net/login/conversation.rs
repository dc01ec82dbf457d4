//! The Kafka requests that carry one login.

use std::time::{Duration, Instant};

use super::{Grant, LoginError, Mechanism};
use crate::net::secrets::{Secret, printable};
use crate::net::{CallError, Stream, call, call_past_strays};
use crate::sasl::replies::{self, AUTHENTICATE_VERSION, AuthenticateReply, HandshakeReply};
use crate::wire::{ErrorCode, OwnRequest};

pub(super) struct Conversation<'a> {
    stream: &'a mut Stream,
    /// Of SaslAuthenticate.
    version: i16,
    /// What the last reply gave.
    pub grant: Grant,
}

impl<'a> Conversation<'a> {
    pub async fn on_new_connection(stream: &'a mut Stream) -> Result<Self, LoginError> {
        let reply = call(stream, OwnRequest::api_versions()).await?;
        let version = replies::authenticate_version(&reply).map_err(CallError::from)?;
        Ok(Self { version: version.ok_or(LoginError::TooOld)?, ..Self::resumed(stream) })
    }

    /// A login has a lifetime only on a broker with the version that can tell it.
    pub fn resumed(stream: &'a mut Stream) -> Self {
        Self { stream, version: AUTHENTICATE_VERSION, grant: Grant::unlimited() }
    }

    pub async fn choose(&mut self, mechanism: Mechanism) -> Result<(), LoginError> {
        let wanted = mechanism.on_the_wire();
        let reply = call_past_strays(self.stream, OwnRequest::sasl_handshake(wanted)).await?;
        let HandshakeReply { error, mechanisms } =
            HandshakeReply::read(&reply).map_err(CallError::from)?;
        match ErrorCode(error) {
            ErrorCode::NONE => Ok(()),
            ErrorCode::ILLEGAL_SASL_STATE => Err(LoginError::NotSasl),
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => {
                Err(LoginError::Mechanism { wanted, offered: printable(&mechanisms.join(", ")) })
            }
            _ => Err(LoginError::Handshake(error)),
        }
    }

    /// Sends one message, which the broker must accept. If a refusal quotes `secret`, that is blanked.
    pub async fn ask(
        &mut self,
        message: &[u8],
        secret: Option<&Secret>,
        advice: &str,
    ) -> Result<Vec<u8>, LoginError> {
        let reply = self.say(message).await?;
        let words = without_request_id(&reply.reason);
        let reason = match (reply.error, printable(&reply.reason).is_empty()) {
            (0, _) => return Ok(reply.message),
            (code, true) => format!("error {code}"),
            (_, false) => secret.map_or_else(|| printable(words), |secret| secret.scrub(words)),
        };
        if reason.contains("Cannot change principals") {
            return Err(LoginError::NewIdentity);
        }
        Err(LoginError::Refused { reason, advice: advice.to_owned() })
    }

    pub async fn say(&mut self, message: &[u8]) -> Result<AuthenticateReply, LoginError> {
        let request = OwnRequest::sasl_authenticate(self.version, message);
        let since = Instant::now();
        let reply = match call(self.stream, request).await {
            Err(CallError::Closed) => return Err(LoginError::HungUp),
            reply => AuthenticateReply::read(&reply?, self.version).map_err(CallError::from)?,
        };
        let milliseconds = u64::try_from(reply.lifetime_ms).ok().filter(|&ms| ms > 0);
        self.grant = Grant { lifetime: milliseconds.map(Duration::from_millis), since };
        Ok(reply)
    }
}

/// MSK starts each refusal with a new `[UUID]: `, which would make one mistake look like many.
fn without_request_id(reason: &str) -> &str {
    let is_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let parts = reason.strip_prefix('[').and_then(|rest| rest.split_once("]: "));
    parts.filter(|(id, _)| is_id(id)).map_or(reason, |(_, rest)| rest)
}
