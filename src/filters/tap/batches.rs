//! Picks the heads of batches out of a partition's records, which arrive in pieces.

use crate::wire::BatchHead;

#[derive(Debug, Default)]
pub(super) struct Batches {
    /// Bytes of the current batch still to come.
    before_head: usize,
    /// Bytes of the records from the next head on. Zero once no whole batch can follow.
    from_head: usize,
    /// As much of that head as has come.
    head: Vec<u8>,
}

impl Batches {
    pub fn new(length: usize) -> Self {
        Self { from_head: length, ..Self::default() }
    }

    /// How many bytes may go by unseen.
    pub fn before_next_head(&self) -> usize {
        if self.from_head < BatchHead::BYTES { usize::MAX } else { self.before_head }
    }

    pub fn skip(&mut self, length: usize) {
        self.before_head = self.before_head.saturating_sub(length);
    }

    /// A broker may cut the last batch short. Clients throw that one away, so it is not reported.
    pub fn see(&mut self, mut bytes: &[u8], mut report: impl FnMut(BatchHead)) {
        while let Some(rest @ [_, ..]) = bytes.get(self.before_next_head()..) {
            let piece;
            (piece, bytes) = rest.split_at(rest.len().min(BatchHead::BYTES - self.head.len()));
            self.before_head = 0;
            self.head.extend(piece);
            if self.head.len() == BatchHead::BYTES {
                match BatchHead::read(&self.head).filter(|it| it.size as usize <= self.from_head) {
                    Some(head) => {
                        self.from_head -= head.size as usize;
                        self.before_head = head.size as usize - BatchHead::BYTES;
                        report(head);
                    }
                    None => self.from_head = 0,
                }
                self.head.clear();
            }
        }
        self.skip(bytes.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(size: usize, records: i32) -> Vec<u8> {
        let mut batch = vec![0; size];
        batch[8..12].copy_from_slice(&(size as i32 - 12).to_be_bytes());
        batch[16] = 2;
        batch[57..61].copy_from_slice(&records.to_be_bytes());
        batch
    }

    #[test]
    fn whole_batches_are_found_however_the_bytes_are_split_or_spliced() {
        let all = [batch(100, 1), batch(61, 20), batch(200, 300), batch(200, 4000)].concat();
        let all = &all[..all.len() - 1];
        for (step, splices) in (1..=all.len()).flat_map(|step| [(step, false), (step, true)]) {
            let (mut batches, mut rest, mut records) = (Batches::new(all.len()), all, 0);
            while !rest.is_empty() {
                let seen = rest.split_off(..step.min(rest.len())).unwrap();
                batches.see(seen, |head| records += head.records);
                let spliced = if splices { batches.before_next_head().min(rest.len()) } else { 0 };
                batches.skip(spliced);
                rest = &rest[spliced..];
            }
            assert_eq!(records, 321, "in steps of {step}");
        }
    }
}
