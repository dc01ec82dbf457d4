//! `--read-only`: what may reach the broker, and how the rest is refused.

mod produce;

use kafka_protocol::ResponseError;

pub(super) use produce::Refusal;

use super::in_flight::Answer;
use super::policy::{Objection, Patch, Ruling};
use super::{Close, Pass, Session, Step};
use crate::metrics::CloseReason;
use crate::wire::{Api, LENGTH_BYTES, ReadError, Reader, RequestHead, Writer};

const INIT_PRODUCER_ID: Api = Api(22);
const LAST_INIT_PRODUCER_ID: i16 = 6;

/// Whether clients are told of an API. An allow-list, so that a new API is refused until judged.
///
/// StreamsGroupHeartbeat is not here because it creates topics. Produce and InitProducerId are,
/// so that a producer gets as far as an error that says why it cannot write.
#[rustfmt::skip]
pub(super) fn is_offered(api: Api) -> bool {
    matches!(
        Api::slot_name(api.slot()),
        "ApiVersions" | "SaslHandshake" | "SaslAuthenticate" | "Metadata" | "FindCoordinator"
        | "GetTelemetrySubscriptions" | "PushTelemetry" | "Produce" | "InitProducerId"
        // Consuming.
        | "Fetch" | "ListOffsets" | "OffsetForLeaderEpoch" | "OffsetCommit" | "OffsetFetch"
        | "JoinGroup" | "SyncGroup" | "Heartbeat" | "LeaveGroup" | "ConsumerGroupHeartbeat"
        | "ShareGroupHeartbeat" | "ShareFetch" | "ShareAcknowledge"
        // Describing.
        | "ConsumerGroupDescribe" | "DescribeAcls" | "DescribeClientQuotas" | "DescribeCluster"
        | "DescribeConfigs" | "DescribeDelegationToken" | "DescribeGroups" | "DescribeLogDirs"
        | "DescribeProducers" | "DescribeQuorum" | "DescribeShareGroupOffsets"
        | "DescribeTopicPartitions" | "DescribeTransactions" | "DescribeUserScramCredentials"
        | "ListConfigResources" | "ListGroups" | "ListPartitionReassignments" | "ListTransactions"
        | "ShareGroupDescribe" | "StreamsGroupDescribe"
    )
}

impl Session {
    pub(super) fn keep_read_only(
        &mut self,
        head: &RequestHead<'_>,
        size: usize,
        pass: &mut Pass<'_>,
    ) -> Result<Ruling, Objection> {
        if !self.rules.read_only {
            return Ok(Ruling::Pass);
        }
        let ruling = match head.api {
            Api::METADATA => return Ok(without_topic_creation(head, size, pass.rest())?),
            Api::PRODUCE if head.expects_reply => {
                let refusal = Refusal::begin(head, size, &self.shared.memory);
                pass.replace(refusal.skipped(), &[]);
                self.refusal = Some(Box::new(refusal));
                self.requests.hold.release();
                Ok(Ruling::Stop(Step::Again))
            }
            INIT_PRODUCER_ID if head.version <= LAST_INIT_PRODUCER_ID => {
                match refused_transaction(head, size, pass.rest())? {
                    Some(reply) => Ok(Ruling::Answer(Answer::local(reply))),
                    None => return Ok(Ruling::Pass),
                }
            }
            // With acks=0 there is no reply to put an error in.
            api if matches!(api, Api::PRODUCE | INIT_PRODUCER_ID) || !is_offered(api) => {
                let cause = format!("the client sent {api}, which --read-only does not allow");
                Err(Objection::Close(Close::new(CloseReason::Refused, cause)))
            }
            _ => return Ok(Ruling::Pass),
        };
        self.shared.metrics.refused[head.api.slot()].add(1);
        ruling
    }
}

/// Asking for a topic by name creates it, on a broker that allows that.
fn without_topic_creation(
    head: &RequestHead<'_>,
    size: usize,
    arrived: &[u8],
) -> Result<Ruling, ReadError> {
    // The head's own reader sees only as much as a head can take up.
    let mut body = Reader::partial(arrived, size, head.api.is_flexible(head.version));
    body.skip(head.body.position())?;
    let (before_topics, topics) = (body.position(), body.count()?);
    if topics == 0 {
        return Ok(Ruling::Pass);
    }
    // Each try would walk the topics again.
    if arrived.len() < size {
        return Err(ReadError::Short);
    }
    if head.version < 4 {
        // These versions have no flag to clear, but asking for every topic creates none.
        let mut writer = Writer::frame(false);
        writer.raw(arrived.get(LENGTH_BYTES..before_topics).unwrap_or_default());
        writer.i32(if head.version == 0 { 0 } else { -1 });
        return Ok(Ruling::Patch(Patch { at: 0, replaces: size, bytes: writer.into_frame(0) }));
    }
    for _ in 0..topics {
        body.skip(if head.version >= 10 { 16 } else { 0 })?;
        body.string()?;
        body.skip_tags()?;
    }
    let (at, _allows_creation) = (body.position(), body.i8()?);
    Ok(Ruling::Patch(Patch { at, replaces: 1, bytes: vec![0] }))
}

/// A transactional id would fence the producer that really has it, and abort its transaction.
fn refused_transaction(
    head: &RequestHead<'_>,
    size: usize,
    arrived: &[u8],
) -> Result<Option<Box<[u8]>>, ReadError> {
    let flexible = head.version >= 2;
    let mut body = Reader::partial(arrived, size, flexible);
    body.skip(head.body.position())?;
    body.skip_tags()?;
    if body.string_length()? == 0 {
        return Ok(None);
    }
    let no_producer = [0xff; 10];
    let mut writer = Writer::frame(flexible);
    writer.i32(head.correlation_id).no_tags().i32(0);
    writer.i16(ResponseError::TransactionalIdAuthorizationFailed.code()).raw(&no_producer);
    if head.version >= 6 {
        writer.raw(&no_producer);
    }
    writer.no_tags();
    Ok(Some(writer.into_frame(0).into()))
}
