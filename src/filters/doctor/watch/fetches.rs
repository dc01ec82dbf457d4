//! Notes where a consumer reads, where its partitions end, and what it is sent.

use std::time::Instant;

use crate::filters::doctor::notes::{Notebook, TopicKey, Volume};
use crate::session::filter::Request;
use crate::wire::fetch::{Bounds, FetchRequest, TOPIC_IDS_SINCE};
use crate::wire::{Api, BatchHead, Landmark};

/// A fetch that may wait less than this is answered almost at once, with or without records.
const HASTY_MILLIS: i32 = 50;
/// The headers that are read in one partition of a reply. The others are estimated from them.
const MOST_HEADERS: usize = 256;
/// A topic's partitions go into the notes together, up to this many at a time.
const MOST_UNNOTED: usize = 32;

/// It is empty until the connection fetches.
#[derive(Debug, Default)]
pub(super) struct Fetches(Option<Box<Fetching>>);

#[derive(Debug, Default)]
struct Fetching {
    asked: TopicKey,
    /// These two are of the latest request, as the client sent it.
    reads_committed: bool,
    hasty_wait_millis: Option<i32>,
    has_records: bool,
    partition: Option<Answered>,
    /// These two are of the topic's partitions that have passed, and are not in the notes yet.
    fetched: Volume,
    bounds: Vec<(i32, Bounds)>,
}

/// The partition that a reply has reached.
#[derive(Debug)]
struct Answered {
    index: i32,
    /// Bytes of records.
    length: usize,
}

impl Fetches {
    pub fn has_begun(&self) -> bool {
        self.0.is_some()
    }

    pub fn admit(&mut self, request: &Request<'_>, notebook: &Notebook) {
        let state = self.0.get_or_insert_default();
        let fetch = request.whole().and_then(|frame| FetchRequest::read(&request.head, frame));
        notebook.write(request.now, |notes| {
            notes.count(Api::FETCH, 1);
            let Ok(fetch) = fetch else { return };
            let wait = if fetch.terms.min_bytes > 0 { fetch.terms.max_wait_millis } else { 0 };
            state.hasty_wait_millis = (wait < HASTY_MILLIS).then_some(wait.max(0));
            state.reads_committed = fetch.terms.reads_committed();
            fetch.for_each_topic(|topic, partitions| {
                let mut partitions = partitions.filter(|asked| asked.offset >= 0).peekable();
                // No topic has so long a name, and the buffer would keep its size.
                if topic.len() > u8::MAX.into() || partitions.peek().is_none() {
                    return;
                }
                state.asked.set(topic, fetch.version >= TOPIC_IDS_SINCE);
                let allowance = &mut notes.allowance;
                let Some(topic) = notes.topics.entry(&state.asked, allowance) else { return };
                for asked in partitions {
                    let reading = topic.read.entry(&asked.index, allowance);
                    reading.into_iter().for_each(|reading| reading.fetch_at(asked.offset));
                }
            });
        });
    }

    /// `topic` is the one that the reply had reached before this landmark.
    pub fn see(
        &mut self,
        landmark: &Landmark<'_>,
        topic: &TopicKey,
        notebook: &Notebook,
        now: Instant,
    ) {
        let state = self.0.get_or_insert_default();
        match (landmark, &mut state.partition) {
            (Landmark::Topic(_), _) => state.write_notes(topic, notebook, now),
            (&Landmark::Partition { index, error }, partition) => {
                *partition = (error == 0).then_some(Answered { index, length: 0 });
            }
            (&Landmark::Bounds(bounds), Some(partition)) => {
                state.bounds.push((partition.index, bounds));
                if state.bounds.len() == MOST_UNNOTED {
                    state.write_notes(topic, notebook, now);
                }
            }
            (&Landmark::Records { length }, Some(partition)) => {
                partition.length = length;
                state.fetched.bytes += length as u64;
                state.has_records |= length > 0;
            }
            // Only the first piece is sure to start with a header.
            (Landmark::RecordBytes(start), Some(partition)) => {
                state.fetched.add(&count_batches(start, partition.length));
                state.partition = None;
            }
            _ => {}
        }
    }

    pub fn end_reply(&mut self, api: Api, topic: &TopicKey, notebook: &Notebook, now: Instant) {
        let Some(state) = &mut self.0 else { return };
        state.write_notes(topic, notebook, now);
        let is_empty = !std::mem::take(&mut state.has_records);
        if let Some(wait) = state.hasty_wait_millis.filter(|_| is_empty && api == Api::FETCH) {
            notebook.write(now, |notes| {
                notes.conduct.hasty_fetches += 1;
                notes.conduct.hasty_wait_millis = wait;
            });
        }
    }
}

impl Fetching {
    fn write_notes(&mut self, topic: &TopicKey, notebook: &Notebook, now: Instant) {
        let fetched = std::mem::take(&mut self.fetched);
        if fetched.bytes > 0 || !self.bounds.is_empty() {
            notebook.write(now, |notes| {
                let Some(topic) = notes.topics.entry(topic, &mut notes.allowance) else { return };
                topic.fetched.add(&fetched);
                for (index, bounds) in &self.bounds {
                    let reading = topic.read.entry(index, &mut notes.allowance);
                    reading.into_iter().for_each(|it| it.bound(bounds, self.reads_committed));
                }
            });
            self.bounds.clear();
        }
    }
}

/// Counts the whole batches in `length` bytes of records, of which `start` is at hand. The rest may
/// be spliced, so it is taken to be like the start.
fn count_batches(start: &[u8], length: usize) -> Volume {
    let (mut volume, mut counted) = (Volume::default(), 0);
    for _ in 0..MOST_HEADERS {
        let Some(batch) = start.get(counted..).and_then(BatchHead::read) else { break };
        // The broker cuts the last batch short, and the client throws that part away.
        if batch.size as usize > length - counted {
            return volume;
        }
        volume.count(&batch);
        counted += batch.size as usize;
    }
    if counted > 0 && length - counted >= BatchHead::BYTES {
        volume.scale(length as u64, counted as u64);
    }
    volume
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 100 bytes and 10 records each.
    fn batches(count: usize) -> Vec<u8> {
        let mut batch = [0; 100];
        (batch[11], batch[16], batch[60]) = (88, 2, 10);
        batch.repeat(count)
    }

    fn records(start: &[u8], length: usize) -> u64 {
        count_batches(start, length).records
    }

    #[test]
    fn a_batch_that_was_cut_short_is_not_counted() {
        assert_eq!(records(&batches(3)[..280], 280), 20);
        assert_eq!(records(&batches(3)[..230], 230), 20);
    }

    #[test]
    fn records_that_go_by_unseen_are_estimated() {
        assert_eq!(records(&batches(2)[..170], 100_000), 10_000);
        assert_eq!(records(&batches(1000), 100_000), 10_000);
    }
}
