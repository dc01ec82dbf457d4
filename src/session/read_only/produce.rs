//! Refuses a Produce of any size. Its reply must name every partition, so the request is walked
//! as it streams, and thrown away.

use kafka_protocol::ResponseError;

use crate::flow::{Account, Lease, Memory};
use crate::metrics::CloseReason;
use crate::session::in_flight::{Answer, LocalReply};
use crate::session::screening::bad_request;
use crate::session::{Close, Pass, Session, Step, Turn};
use crate::wire::layouts::PRODUCE_REQUEST;
use crate::wire::{Api, Landmark, RequestHead, Walker, Writer};

/// Bounds the memory that a refusal takes. No client puts as many in one request.
const MOST_ENTRIES: usize = 4096;
/// Covers a topic or a partition, but for its name, both here and in the reply.
const ENTRY_BYTES: usize = 64;
/// A connection's only refusal may take this much without asking.
const FREE_BYTES: usize = 1024;
const MESSAGE: &[u8] = b"weir is --read-only";

#[derive(Debug)]
pub(in crate::session) struct Refusal {
    version: i16,
    correlation_id: i32,
    size: usize,
    walked: usize,
    walker: Walker,
    /// Each topic's name or id, with its partitions.
    topics: Vec<(Box<[u8]>, Vec<i32>)>,
    entries: usize,
    name_bytes: usize,
    memory: Account,
}

impl Refusal {
    pub(super) fn begin(head: &RequestHead<'_>, size: usize, memory: &Memory) -> Self {
        let RequestHead { version, correlation_id, .. } = *head;
        let walked = head.body.position();
        let walker = Walker::over(PRODUCE_REQUEST, Api::PRODUCE, version, size - walked);
        let (topics, memory) = (Vec::new(), Account::new(memory.optional.clone()));
        Self {
            version,
            correlation_id,
            size,
            walked,
            walker,
            topics,
            entries: 0,
            name_bytes: 0,
            memory,
        }
    }

    /// How much of the request lies behind it.
    pub(super) fn skipped(&self) -> usize {
        self.walked
    }

    fn walk(&mut self, input: &[u8]) -> Result<usize, Close> {
        let walked = self.walker.walk(input, |landmark, _| {
            self.entries +=
                usize::from(matches!(landmark, Landmark::Topic(_) | Landmark::Partition { .. }));
            match (landmark, self.topics.last_mut()) {
                _ if self.entries > MOST_ENTRIES => {}
                (Landmark::Topic(topic), _) => {
                    self.name_bytes += topic.len();
                    self.topics.push((topic.into(), Vec::new()));
                }
                (Landmark::Partition { index, .. }, Some((_, partitions))) => {
                    partitions.push(index);
                }
                _ => {}
            }
        });
        if self.entries > MOST_ENTRIES {
            return Err(bad_request("it has too many partitions for --read-only to refuse each"));
        }
        walked.inspect(|walked| self.walked += walked).map_err(|why| bad_request(why.0))
    }

    /// The client chooses how long the reply is, and need never read it.
    fn charge(&mut self, free: usize, memory: &Memory) -> Result<(), Close> {
        let cost = self.entries * ENTRY_BYTES + self.name_bytes;
        let owed = cost.saturating_sub(free + self.memory.held());
        if owed == 0 || (memory.may_hold_frames() && self.memory.try_take(owed)) {
            return Ok(());
        }
        let cause = "the client sent Produce, which --read-only does not allow, \
                     and weir has no memory to spare for a reply that says so";
        Err(Close::new(CloseReason::Refused, cause))
    }

    fn reply(&self) -> Box<[u8]> {
        const NO_OFFSET: [u8; 8] = (-1_i64).to_be_bytes();
        let version = self.version;
        let offsets = 1 + usize::from(version >= 2) + usize::from(version >= 5);
        let mut writer = Writer::frame(Api::PRODUCE.is_flexible(version));
        writer.i32(self.correlation_id).no_tags().count(self.topics.len());
        for (topic, partitions) in &self.topics {
            if version >= 13 {
                writer.raw(topic)
            } else {
                writer.string(topic)
            };
            writer.count(partitions.len());
            for &index in partitions {
                writer.i32(index).i16(ResponseError::TopicAuthorizationFailed.code());
                writer.raw(&NO_OFFSET.repeat(offsets));
                if version >= 8 {
                    writer.count(0).string(MESSAGE);
                }
                writer.no_tags();
            }
            writer.no_tags();
        }
        if version >= 1 {
            let throttle_millis = 0;
            writer.i32(throttle_millis);
        }
        writer.no_tags();
        writer.into_frame(0).into()
    }
}

impl Session {
    /// To the rest of the session, a request that is being walked has not got past its head.
    pub(in crate::session) fn continue_refusal(
        &mut self,
        mut refusal: Box<Refusal>,
        pass: &mut Pass<'_>,
        turn: Turn<'_>,
    ) -> Result<Step, Close> {
        let walked = refusal.walk(pass.rest())?;
        pass.replace(walked, &[]);
        let free = if self.in_flight.is_empty() { FREE_BYTES } else { 0 };
        refusal.charge(free, &self.shared.memory)?;
        if !refusal.walker.is_at_tail() {
            self.refusal = Some(refusal);
            return Ok(Step::Hungry);
        }
        let (reply, left) = (refusal.reply(), refusal.size - refusal.walked);
        // The reply waits in weir's memory, so the byte watermark must count it.
        let size = refusal.size.max(reply.len());
        let request = (Api::PRODUCE, refusal.version, refusal.correlation_id);
        let reply = Box::new(LocalReply { frame: reply, _memory: Some(refusal.memory) });
        self.admit(request, size, Some(Answer::Local(reply)), Lease::default(), turn.now);
        self.advance_request(size - left, turn.now);
        Ok(Step::Done)
    }
}
