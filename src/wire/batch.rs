//! The head of a record batch, which describes its records with no need to decompress them.

use super::{ReadError, Reader};

/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
const MAGIC: i8 = 2;

/// As `compression.type` spells them.
pub(crate) const CODECS: [&str; 6] = ["none", "gzip", "snappy", "lz4", "zstd", "unknown"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BatchHead {
    /// The size of the whole batch, with this head.
    pub size: u32,
    pub records: i32,
    /// The first record's offset. A producer leaves it 0.
    pub base_offset: i64,
    /// It is -1 unless the producer is idempotent.
    pub producer_id: i64,
    attributes: i16,
}

impl BatchHead {
    pub const BYTES: usize = 61;

    /// Returns `None` if the bytes do not start with the head of a batch in today's format.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Self::parse(&mut Reader::new(bytes.first_chunk::<{ Self::BYTES }>()?, false)).ok().flatten()
    }

    #[inline]
    fn parse(head: &mut Reader<'_>) -> Result<Option<Self>, ReadError> {
        let (base_offset, length, _leader_epoch) = (head.i64()?, head.i32()?, head.i32()?);
        let (magic, _checksum, attributes) = (head.i8()?, head.i32()?, head.i16()?);
        let (_last_offset_delta, _first_time, _last_time) = (head.i32()?, head.i64()?, head.i64()?);
        let (producer_id, _epoch, _sequence) = (head.i64()?, head.i16()?, head.i32()?);
        let (size, records) = (PREFIX_BYTES as u32 + length.max(0) as u32, head.i32()?);
        let is_batch = magic == MAGIC && size as usize >= Self::BYTES;
        Ok(is_batch.then_some(Self { size, records, base_offset, producer_id, attributes }))
    }

    /// Its codec's place in [`CODECS`].
    pub fn codec(&self) -> usize {
        ((self.attributes & 0b111) as usize).min(CODECS.len() - 1)
    }

    /// Whether it holds a transaction's marker in place of records.
    pub fn is_control(&self) -> bool {
        self.attributes & 0b10_0000 != 0
    }
}
