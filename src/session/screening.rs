//! Which requests go to the broker, which weir answers, and which end the connection.

use kafka_protocol::ResponseError;

use super::in_flight::Answer;
use super::login::{BARE_TOKENS, Login};
use super::{Close, Session, local};
use crate::metrics::{CloseReason, printable};
use crate::units::show_size;
use crate::wire::{Api, Foreign, LENGTH_BYTES, RequestHead};

impl Session {
    pub(super) fn request_size(&self, prefix: [u8; LENGTH_BYTES]) -> Result<usize, Close> {
        let (length, limit) = (i32::from_be_bytes(prefix), self.rules.max_request_size);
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
            (Some(foreign), _) => {
                (CloseReason::BadRequest, format!("the client {}", foreign.advice()))
            }
        };
        Err(Close::new(reason, cause))
    }

    /// Decides who answers a request, if anyone does.
    pub(super) fn route(&mut self, head: &RequestHead<'_>) -> Result<Option<Answer>, Close> {
        let RequestHead { api, version, correlation_id, .. } = *head;
        if api == Api::PRODUCE {
            self.shared.cluster.check_before_writing(&self.broker)?;
        }
        let weir_logs_in = matches!(self.login, Login::ByWeir(_));
        let answer = match api.version_cap().filter(|&cap| version > cap) {
            Some(cap) if api == Api::API_VERSIONS => {
                Answer::local(local::unsupported_api_versions(correlation_id, cap))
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
                self.close_between_requests(own_login());
                let error = ResponseError::IllegalSaslState;
                Answer::local(local::refused_handshake(correlation_id, error, &[]))
            }
            None if (api, version) == (Api::SASL_HANDSHAKE, 0) => {
                self.begin_bare_handshake(head.mechanism, correlation_id)
            }
            // The broker never answers acks=0, so counting it would pause this connection for good.
            None if !head.expects_reply => return Ok(None),
            None => Answer::FromBroker,
        };
        Ok(Some(answer))
    }

    fn begin_bare_handshake(&mut self, mechanism: &[u8], correlation_id: i32) -> Answer {
        if let Some(&(_, tokens)) =
            BARE_TOKENS.iter().find(|(name, _)| name.as_bytes() == mechanism)
        {
            self.login = Login::Handshaking { tokens };
            return Answer::FromBroker;
        }
        let cause = format!(
            "the client asked for SASL mechanism {} with handshake v0, after which weir could not \
             find the next request: upgrade the client, or use PLAIN, SCRAM or OAUTHBEARER",
            printable(mechanism)
        );
        self.close_between_requests(Close::new(CloseReason::Refused, cause));
        let (error, known) = (ResponseError::UnsupportedSaslMechanism, BARE_TOKENS.map(|m| m.0));
        Answer::local(local::refused_handshake(correlation_id, error, &known))
    }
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
