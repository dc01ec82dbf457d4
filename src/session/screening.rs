//! Which requests go to the broker, which weir answers, and which end the connection.

use super::closing::Closing;
use super::sasl::{BARE_TOKENS, SaslPhase};
use super::{Close, local};
use crate::metrics::CloseReason;
use crate::printable::printable;
use crate::units::show_size;
use crate::wire::{Api, ErrorCode, Foreign, LENGTH_BYTES, RequestHead};

pub(super) fn request_size(prefix: [u8; LENGTH_BYTES], limit: usize) -> Result<usize, Close> {
    let length = i32::from_be_bytes(prefix);
    let (reason, cause) = match (Foreign::recognise(prefix), usize::try_from(length)) {
        (None | Some(Foreign::Text), Ok(length)) if length <= limit => {
            return Ok(LENGTH_BYTES + length);
        }
        (None, Ok(length)) => (
            CloseReason::RequestTooLarge,
            format!(
                "the client began a request of {}, over the limit of {}: \
                 send less at once, or raise --max-request-size",
                show_size(length),
                show_size(limit)
            ),
        ),
        (None, Err(_)) => return Err(bad_request("its length is negative")),
        (Some(foreign), _) => (CloseReason::BadRequest, format!("the client {}", foreign.advice())),
    };
    Err(Close::new(reason, cause))
}

/// weir's reply to a request that the broker must not see, or `None` for one that it may.
pub(super) fn own_reply(
    head: &RequestHead<'_>,
    sasl: &mut SaslPhase,
    closing: &mut Closing,
) -> Result<Option<Vec<u8>>, Close> {
    let RequestHead { api, version, correlation_id, mechanism, .. } = *head;
    let weir_logs_in = matches!(sasl, SaslPhase::ByWeir(_));
    let reply = match api.version_cap().filter(|&cap| version > cap) {
        Some(cap) if api == Api::API_VERSIONS => {
            local::unsupported_api_versions(correlation_id, cap)
        }
        Some(cap) => {
            let cause = format!(
                "the client sent {api} v{version}, but weir offered and parses up to v{cap}: \
                 let the client negotiate versions, or upgrade weir"
            );
            return Err(Close::new(CloseReason::BadRequest, cause));
        }
        None if weir_logs_in && api == Api::SASL_AUTHENTICATE => return Err(own_login()),
        None if weir_logs_in && api == Api::SASL_HANDSHAKE => {
            closing.ask_for(own_login());
            local::refused_handshake(correlation_id, ErrorCode::ILLEGAL_SASL_STATE, &[])
        }
        None if (api, version) == (Api::SASL_HANDSHAKE, 0) => {
            let known = BARE_TOKENS.iter().find(|(name, _)| name.as_bytes() == mechanism);
            if let Some(&(_, tokens)) = known {
                *sasl = SaslPhase::Handshaking { tokens };
                return Ok(None);
            }
            closing.ask_for(endless_mechanism(mechanism));
            let (error, known) = (ErrorCode::UNSUPPORTED_SASL_MECHANISM, BARE_TOKENS.map(|m| m.0));
            local::refused_handshake(correlation_id, error, &known)
        }
        None => return Ok(None),
    };
    Ok(Some(reply))
}

fn endless_mechanism(mechanism: &[u8]) -> Close {
    let cause = format!(
        "the client asked for SASL mechanism {} with handshake v0, after which weir could not \
         find the next request: upgrade the client, or use PLAIN, SCRAM or OAUTHBEARER",
        printable(mechanism)
    );
    Close::new(CloseReason::Refused, cause)
}

pub(super) fn bad_request(why: &str) -> Close {
    Close::new(CloseReason::BadRequest, format!("the client sent a malformed request: {why}"))
}

fn own_login() -> Close {
    Close::new(
        CloseReason::Refused,
        "the client began a SASL login, but weir logs in for it: turn SASL off in the client",
    )
}
