//! `--read-only`: what may reach the broker, and how the rest is refused.

mod produce;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tracing::warn;

use super::{Feature, FilterSettings, auto_creation};
use crate::admin::status::Status;
use crate::admin::{Page, Report};
use crate::log_limit::LogLimit;
use crate::metrics::{ByApi, CloseReason, Metrics};
use crate::registry::ConnectionMetrics;
use crate::session::filter::{
    Attached, Filter, Follow, Handling, LocalReply, Objection, Patch, Reply, Request, Verdict,
};
use crate::session::{Close, Edits, Shared};
use crate::setting::Reloads;
use crate::wire::{Api, ErrorCode, Landmark, Malformed, Message, ReadError};
use produce::Refusal;

const LAST_INIT_PRODUCER_ID: i16 = 6;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct ReadOnlySettings {
    /// Let clients consume, commit offsets and describe, and refuse all else
    #[arg(long, add = Reloads)]
    read_only: bool,
}

#[derive(Debug, Default)]
pub(super) struct ReadOnly {
    is_on: AtomicBool,
    refused: ByApi,
    log: LogLimit<3>,
}

impl Feature for ReadOnly {
    fn configure(&self, settings: &FilterSettings) {
        self.is_on.store(settings.read_only.read_only, Relaxed);
    }
}

impl Report for ReadOnly {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        page.counter(
            "weir_read_only_refusals_total",
            "Requests that --read-only kept from a broker.",
        );
        page.by_api(&self.refused);
    }

    fn write_status(&self, status: &mut Status) {
        status.read_only = self.is_on.load(Relaxed);
    }
}

impl Filter for ReadOnly {
    fn wants(&self, api: Api) -> bool {
        self.is_on.load(Relaxed) && !is_harmless(api)
    }

    fn is_guard(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Produce and InitProducerId stay, so that a producer gets as far as an error that says why it
    /// cannot write.
    fn hides(&self, api: Api) -> bool {
        self.wants(api) && !matches!(api, Api::METADATA | Api::PRODUCE | Api::INIT_PRODUCER_ID)
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        _: Instant,
    ) -> Box<dyn Attached> {
        let (shared, connection) = (shared.clone(), connection.clone());
        Box::new(Guard {
            filter: self,
            shared,
            connection,
            refusal: None,
            asked_as: VecDeque::new(),
        })
    }
}

/// An allow-list, so that a new API is refused until it has been judged. StreamsGroupHeartbeat is
/// not here because it creates topics.
#[rustfmt::skip]
fn is_harmless(api: Api) -> bool {
    matches!(
        api,
        Api::API_VERSIONS | Api::SASL_HANDSHAKE | Api::SASL_AUTHENTICATE | Api::FIND_COORDINATOR
        | Api::GET_TELEMETRY_SUBSCRIPTIONS | Api::PUSH_TELEMETRY
        // Consuming.
        | Api::FETCH | Api::LIST_OFFSETS | Api::OFFSET_FOR_LEADER_EPOCH | Api::OFFSET_COMMIT
        | Api::OFFSET_FETCH | Api::JOIN_GROUP | Api::SYNC_GROUP | Api::HEARTBEAT | Api::LEAVE_GROUP
        | Api::CONSUMER_GROUP_HEARTBEAT | Api::SHARE_GROUP_HEARTBEAT | Api::SHARE_FETCH
        | Api::SHARE_ACKNOWLEDGE
        // Describing.
        | Api::CONSUMER_GROUP_DESCRIBE | Api::DESCRIBE_ACLS | Api::DESCRIBE_CLIENT_QUOTAS
        | Api::DESCRIBE_CLUSTER | Api::DESCRIBE_CONFIGS | Api::DESCRIBE_DELEGATION_TOKEN
        | Api::DESCRIBE_GROUPS | Api::DESCRIBE_LOG_DIRS | Api::DESCRIBE_PRODUCERS
        | Api::DESCRIBE_QUORUM | Api::DESCRIBE_SHARE_GROUP_OFFSETS | Api::DESCRIBE_TOPIC_PARTITIONS
        | Api::DESCRIBE_TRANSACTIONS | Api::DESCRIBE_USER_SCRAM_CREDENTIALS
        | Api::LIST_CONFIG_RESOURCES | Api::LIST_GROUPS | Api::LIST_PARTITION_REASSIGNMENTS
        | Api::LIST_TRANSACTIONS | Api::SHARE_GROUP_DESCRIBE | Api::STREAMS_GROUP_DESCRIBE
    )
}

#[derive(Debug)]
struct Guard {
    filter: Arc<ReadOnly>,
    shared: Arc<Shared>,
    connection: Arc<ConnectionMetrics>,
    /// For the Produce that is being swallowed.
    refusal: Option<Refusal>,
    /// The client's versions of the Metadata requests in flight that went out as a later one.
    asked_as: VecDeque<i16>,
}

impl Attached for Guard {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let head = &request.head;
        let verdict = match head.api {
            Api::METADATA => {
                auto_creation::creation_flag(request)?;
                return Ok(Verdict::Forward);
            }
            Api::PRODUCE if head.expects_reply => Verdict::Swallow,
            Api::INIT_PRODUCER_ID if head.version <= LAST_INIT_PRODUCER_ID => {
                let Some(reply) = refused_transaction(request)? else {
                    return Ok(Verdict::Forward);
                };
                self.log("a transaction", None, request.now);
                Verdict::Answer(reply.into())
            }
            // That includes a Produce with acks=0, which has no reply to put an error in.
            api => {
                self.filter.refused.add(api);
                let cause = format!("the client sent {api}, which --read-only does not allow");
                return Err(Close::new(CloseReason::Refused, cause).into());
            }
        };
        self.filter.refused.add(head.api);
        Ok(verdict)
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        match request.head.api {
            Api::PRODUCE => {
                self.refusal = Some(Refusal::begin(request, &self.shared.memory));
                Ok(Follow::REQUEST)
            }
            Api::METADATA if auto_creation::forbid_creation(request, edits)? => {
                self.asked_as.push_back(request.head.version);
                Ok(Follow::REPLY)
            }
            _ => Ok(Follow::NOTHING),
        }
    }

    fn request_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        if let Some(refusal) = &mut self.refusal {
            refusal.see(landmark, &self.shared.memory)?;
        }
        Ok(None)
    }

    fn end_request(&mut self) -> Option<LocalReply> {
        let refusal = self.refusal.take()?;
        self.log("a Produce", refusal.first_topic(&self.shared.cluster.topics), refusal.began);
        refusal.into_reply()
    }

    fn judge_reply(&mut self, _: &Reply, _: &[u8]) -> Handling {
        Handling::Whole
    }

    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        let Some(version) = self.asked_as.pop_front() else { return Ok(()) };
        Ok(auto_creation::turn_back(frame, version, edits)?)
    }
}

impl Guard {
    /// The client is told only that it is not authorized, which sends its owner to the ACLs.
    fn log(&self, what: &str, topic: Option<String>, now: Instant) {
        if let Some(left_out) = self.filter.log.admit(now) {
            let (peer, client_id) = (self.connection.peer, self.connection.client_id.get());
            let client_id = client_id.map(|id| &**id);
            warn!(%peer, client_id, topic, left_out, "--read-only refused {what}");
        }
    }
}

/// A transactional id would fence the producer that really has it, and abort its transaction.
fn refused_transaction(request: &Request<'_>) -> Result<Option<Vec<u8>>, ReadError> {
    if request.body()?.string_length()? == 0 {
        return Ok(None);
    }
    let code = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    let reply = Message::request(request.whole()?)?.error_reply(code, None, usize::MAX);
    Ok(Some(reply.ok_or(Malformed("it cannot be refused"))?))
}
