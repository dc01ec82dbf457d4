//! Refuses a Produce of any size. Its reply must name every partition, so the request is walked
//! as it streams, and thrown away.

use kafka_protocol::ResponseError;

use crate::flow::Lease;
use crate::session::in_flight::Answer;
use crate::session::screening::bad_request;
use crate::session::{Close, Pass, Session, Step, Turn};
use crate::wire::layouts::PRODUCE_REQUEST;
use crate::wire::{Api, Landmark, RequestHead, Walker, Writer};

/// Bounds the memory that a refusal takes. No client puts as many in one request.
const MOST_ENTRIES: usize = 4096;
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
}

impl Refusal {
    pub(super) fn begin(head: &RequestHead<'_>, size: usize) -> Self {
        let RequestHead { version, correlation_id, .. } = *head;
        let walked = head.body.position();
        let walker = Walker::over(PRODUCE_REQUEST, Api::PRODUCE, version, size - walked);
        Self { version, correlation_id, size, walked, walker, topics: Vec::new(), entries: 0 }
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
                (Landmark::Topic(topic), _) => self.topics.push((topic.into(), Vec::new())),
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
        if !refusal.walker.is_at_tail() {
            self.refusal = Some(refusal);
            return Ok(Step::Hungry);
        }
        let (reply, left) = (refusal.reply(), refusal.size - refusal.walked);
        // The reply waits in weir's memory, so the byte watermark must count it.
        let size = refusal.size.max(reply.len());
        let request = (Api::PRODUCE, refusal.version, refusal.correlation_id);
        self.admit(request, size, Some(Answer::Local(reply)), Lease::default(), turn.now);
        self.advance_request(size - left, turn.now);
        Ok(Step::Done)
    }
}
