//! Finds how far a partition's records reach, from the headers of their batches alone.

use crate::wire::{ReadError, Reader};

/// Base offset, length, leader epoch, magic, checksum, attributes and last offset delta.
const HEADER_BYTES: usize = 27;
/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
const SMALLEST_BATCH: usize = 61;
const MAGIC: i8 = 2;

/// One partition's records in a reply, which arrive in pieces or go by unseen.
#[derive(Debug)]
pub(super) struct Batches {
    pub length: usize,
    passed: usize,
    /// Where the whole batches that have been counted end.
    counted: usize,
    header: [u8; HEADER_BYTES],
    header_length: usize,
    /// The first offset in those batches, and the one after their last.
    offsets: Option<(i64, i64)>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Counting,
    /// What remains is at most part of a batch, which the client throws away.
    Counted,
    /// A header went by unseen, or is of the formats before Kafka 0.11.
    Blind,
}

impl Batches {
    pub fn new(length: usize) -> Self {
        let state = if length < SMALLEST_BATCH { State::Counted } else { State::Counting };
        let header = [0; HEADER_BYTES];
        Self { length, passed: 0, counted: 0, header, header_length: 0, offsets: None, state }
    }

    pub fn has_passed(&self) -> bool {
        self.passed >= self.length
    }

    /// How many bytes can go by unseen without missing a header.
    pub fn before_next_header(&self) -> Option<usize> {
        (self.state == State::Counting).then(|| self.counted + self.header_length - self.passed)
    }

    pub fn skip(&mut self, length: usize) {
        if self.before_next_header().is_some_and(|before| length > before) {
            self.state = State::Blind;
        }
        self.passed += length;
    }

    pub fn see(&mut self, mut bytes: &[u8]) {
        while let Some(before) = self.before_next_header()
            && let Some(rest @ [_, ..]) = bytes.get(before..)
        {
            let piece;
            (piece, bytes) = rest.split_at(rest.len().min(HEADER_BYTES - self.header_length));
            self.header[self.header_length..][..piece.len()].copy_from_slice(piece);
            self.header_length += piece.len();
            self.passed += before + piece.len();
            if self.header_length == HEADER_BYTES {
                self.header_length = 0;
                self.state = self.count_batch().unwrap_or(State::Blind);
            }
        }
        self.passed += bytes.len();
    }

    /// Whether the client gets anything that it can use.
    pub fn has_whole_batch(&self) -> bool {
        self.offsets.is_some() || self.state == State::Blind
    }

    /// Whether records before `end` remain, given that the broker would send `limit` bytes.
    pub fn leaves_backlog(&self, end: i64, limit: usize) -> bool {
        match (self.state, self.offsets) {
            (State::Blind, _) if self.length >= limit => true,
            (State::Blind, None) => false,
            // Goes by the batches that were seen, with room for the others to be twice as dense.
            (State::Blind, Some((first, next))) => {
                let [first, next, end] = [first, next, end].map(i128::from);
                (end - first) * self.counted as i128 > 2 * (next - first) * self.length as i128
            }
            (_, offsets) => offsets.is_none_or(|(_, next)| next < end),
        }
    }

    fn count_batch(&mut self) -> Result<State, ReadError> {
        let mut header = Reader::new(&self.header, false);
        let (base, length, _epoch) = (header.i64()?, header.i32()?, header.i32()?);
        let (magic, _checksum, _attributes) = (header.i8()?, header.i32()?, header.i16()?);
        let next = base.saturating_add(i64::from(header.i32()?) + 1);
        let size = PREFIX_BYTES + usize::try_from(length).unwrap_or(0);
        if magic != MAGIC || size < SMALLEST_BATCH {
            return Ok(State::Blind);
        }
        if size > self.length - self.counted {
            return Ok(State::Counted);
        }
        self.counted += size;
        self.offsets = Some((self.offsets.map_or(base, |(first, _)| first), next));
        let has_room_for_more = self.length - self.counted >= SMALLEST_BATCH;
        Ok(if has_room_for_more { State::Counting } else { State::Counted })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNLIMITED: usize = usize::MAX;

    /// Batches of 100 bytes and 10 records each, from offset 0.
    fn batches(count: i64) -> Vec<u8> {
        let batch = |number: i64| {
            let mut bytes = vec![0; 100];
            bytes[..8].copy_from_slice(&(10 * number).to_be_bytes());
            (bytes[11], bytes[16], bytes[26]) = (88, 2, 9);
            bytes
        };
        (0..count).flat_map(batch).collect()
    }

    #[test]
    fn only_whole_batches_count_however_they_arrive() {
        let records = batches(3);
        for length in 100..=records.len() {
            for piece in [1, 7, 26, 100, 300] {
                let mut seen = Batches::new(length);
                records[..length].chunks(piece).for_each(|bytes| seen.see(bytes));
                let next = length as i64 / 100 * 10;
                assert!(seen.has_passed());
                assert!(!seen.leaves_backlog(next, length), "{length} in pieces of {piece}");
                assert!(seen.leaves_backlog(next + 1, UNLIMITED), "{length} in pieces of {piece}");
            }
        }
    }

    #[test]
    fn skipping_between_headers_loses_nothing() {
        let (records, mut seen) = (batches(2), Batches::new(200));
        seen.see(&records[..30]);
        assert_eq!(seen.before_next_header(), Some(70));
        seen.skip(70);
        seen.see(&records[100..130]);
        assert_eq!(seen.before_next_header(), None);
        seen.skip(70);
        assert!(seen.leaves_backlog(21, UNLIMITED) && !seen.leaves_backlog(20, 200));
    }

    #[test]
    fn unseen_records_are_judged_by_their_length() {
        let mut seen = Batches::new(1000);
        seen.see(&batches(1));
        seen.skip(900);
        assert!(seen.leaves_backlog(101, 1000), "the limit cut them short");
        assert!(!seen.leaves_backlog(101, UNLIMITED));
        assert!(seen.leaves_backlog(500, UNLIMITED), "500 records would not fit");
    }
}
