//! The replies of a login at weir.

use std::time::Instant;

use super::Mechanism;
use super::exchange::Step;
use crate::registry::Proof;
use crate::wire::{Api, ErrorCode, FieldName, Message, ReadError, RequestHead, Writer};

/// Room for the largest tokens that issuers give.
pub(super) const LONGEST_REQUEST: usize = 64 * 1024;
const LAST_AUTHENTICATE: i16 = 2;

/// An API, with its first and last version.
pub(crate) type Offer = (Api, i16, i16);

pub(super) fn sasl_message(frame: &[u8]) -> Result<&[u8], ReadError> {
    Ok(Message::request(frame)?.get(FieldName::AuthBytes).bytes().unwrap_or_default())
}

pub(super) fn api_versions(head: &RequestHead<'_>, of_broker: &[Offer]) -> Vec<u8> {
    let own = [(Api::SASL_HANDSHAKE, 0, 1), (Api::SASL_AUTHENTICATE, 0, LAST_AUTHENTICATE)];
    let others = of_broker.iter().filter(|(api, ..)| own.iter().all(|(own, ..)| own != api));
    let mut offers = Vec::from_iter(others.chain(&own));
    offers.sort();
    // A version that is too new is answered in v0, which tells the client what to ask for.
    let is_known = Api::API_VERSIONS.version_cap().is_some_and(|cap| head.version <= cap);
    let (version, code) =
        if is_known { (head.version, 0) } else { (0, ErrorCode::UNSUPPORTED_VERSION.0) };
    let mut writer = Writer::frame(Api::API_VERSIONS.is_flexible(version));
    writer.i32(head.correlation_id).i16(code).count(offers.len());
    for &(api, first, last) in offers {
        writer.i16(api.0).i16(first).i16(last).no_tags();
    }
    if version >= 1 {
        writer.i32(0);
    }
    writer.no_tags();
    writer.into_frame(0)
}

pub(super) fn handshake(correlation_id: i32, is_offered: bool, offered: &[Mechanism]) -> Vec<u8> {
    let code = if is_offered { 0 } else { ErrorCode::UNSUPPORTED_SASL_MECHANISM.0 };
    let mut writer = Writer::frame(false);
    writer.i32(correlation_id).i16(code).count(offered.len());
    offered.iter().for_each(|mechanism| _ = writer.string(mechanism.label().as_bytes()));
    writer.into_frame(0)
}

pub(super) fn authenticate(head: &RequestHead<'_>, step: &Step) -> Vec<u8> {
    let mut writer = Writer::frame(Api::SASL_AUTHENTICATE.is_flexible(head.version));
    writer.i32(head.correlation_id).no_tags();
    match step {
        Step::Challenge(message) | Step::Accept(message, _) => {
            writer.i16(0).null_string().count(message.len()).raw(message.as_bytes())
        }
        Step::Refuse(refusal) => {
            let text = format!("Authentication failed at weir: {}", refusal.why);
            writer.i16(ErrorCode::SASL_AUTHENTICATION_FAILED.0).string(text.as_bytes()).count(0)
        }
    };
    if head.version >= 1 {
        writer.i64(lifetime_millis(step));
    }
    writer.no_tags();
    writer.into_frame(0)
}

/// Zero stands for a login that never ends.
fn lifetime_millis(step: &Step) -> i64 {
    let Step::Accept(_, principal) = step else { return 0 };
    let Proof::Token { expires } = principal.proof else { return 0 };
    (expires.saturating_duration_since(Instant::now()).as_millis() as i64).max(1)
}
