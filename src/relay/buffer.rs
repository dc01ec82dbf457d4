//! Bytes that must wait. An empty buffer owns no memory.

use std::cell::RefCell;
use std::io::IoSlice;

pub(super) const SCRATCH_BYTES: usize = 256 * 1024;

thread_local! {
    /// For bytes that go on at once, which are nearly all.
    pub(super) static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_BYTES].into());
}

#[derive(Debug, Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn joining(pieces: &[IoSlice<'_>]) -> Self {
        let mut bytes = Vec::with_capacity(pieces.iter().map(|piece| piece.len()).sum());
        pieces.iter().for_each(|piece| bytes.extend_from_slice(piece));
        Self { bytes, start: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.reserve_exact(bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    pub fn advance(&mut self, length: usize) {
        self.start += length;
        // A few last bytes must not pin a large allocation.
        if self.bytes().len() <= self.capacity() / 8 {
            *self = Self { bytes: self.bytes().to_vec(), start: 0 };
        }
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, start: 0 }
    }
}
