//! Finds the error in the small replies that turn a client away: from a login, a group or a
//! transaction.

use super::{Api, Landmark, Walker};

/// The error code of such a reply, if it has one and that much of the frame has `arrived`.
pub(crate) fn refusal(api: Api, version: i16, arrived: &[u8], size: usize) -> Option<i16> {
    let may_refuse = matches!(
        api,
        Api::SASL_HANDSHAKE
            | Api::SASL_AUTHENTICATE
            | Api::INIT_PRODUCER_ID
            | Api::FIND_COORDINATOR
            | Api::JOIN_GROUP
            | Api::CONSUMER_GROUP_HEARTBEAT
            | Api::SHARE_GROUP_HEARTBEAT
    );
    let (mut walker, mut first) = (may_refuse.then(|| Walker::reply(api, version, size))??, None);
    // Producers and consumers ask for one coordinator at a time, so the first code is the one.
    // It stands even if what follows it is malformed.
    let _ = walker.walk(arrived, |landmark, _| {
        if let Landmark::Error { code } = landmark {
            first.get_or_insert(code);
        }
    });
    first.filter(|&code| code != 0)
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::find_coordinator_response::Coordinator;
    use kafka_protocol::messages::*;
    use kafka_protocol::protocol::{Encodable, HeaderVersion, Message};

    use super::*;

    fn check<R: Encodable + HeaderVersion + Message>(key: ApiKey, reply: impl Fn(i16, i16) -> R) {
        for version in R::VERSIONS.min..=R::VERSIONS.max {
            for code in [0, 30] {
                let mut frame = vec![0; 4];
                ResponseHeader::default().encode(&mut frame, R::header_version(version)).unwrap();
                reply(version, code).encode(&mut frame, version).unwrap();
                let found = |arrived| refusal(Api(key as i16), version, arrived, frame.len());
                assert_eq!(found(&frame), (code != 0).then_some(code), "{key:?} v{version}");
                assert_eq!(found(&frame[..9]), None);
            }
        }
    }

    #[test]
    fn the_error_is_found_at_every_version() {
        macro_rules! check {
            ($($key:ident: $reply:ty),*) => {
                $(check(ApiKey::$key, |_, code| <$reply>::default().with_error_code(code));)*
            };
        }
        check!(
            SaslHandshake: SaslHandshakeResponse,
            SaslAuthenticate: SaslAuthenticateResponse,
            InitProducerId: InitProducerIdResponse,
            ConsumerGroupHeartbeat: ConsumerGroupHeartbeatResponse,
            ShareGroupHeartbeat: ShareGroupHeartbeatResponse,
            JoinGroup: JoinGroupResponse
        );
        check(ApiKey::FindCoordinator, |version, code| match version {
            ..4 => FindCoordinatorResponse::default().with_error_code(code),
            _ => FindCoordinatorResponse::default()
                .with_coordinators(vec![Coordinator::default().with_error_code(code)]),
        });
    }
}
