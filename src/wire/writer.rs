//! Field writers for the few bytes that weir makes itself.

use bytes::BufMut;

use super::LENGTH_BYTES;

/// Lengths are cast unchecked: each comes from a frame or a setting that is far smaller.
#[derive(Clone, Debug)]
pub(crate) struct Writer {
    bytes: Vec<u8>,
    flexible: bool,
}

impl Writer {
    pub fn new(flexible: bool) -> Self {
        Self { bytes: Vec::new(), flexible }
    }

    /// Starts a frame, to be ended by [`Writer::into_frame`].
    pub fn frame(flexible: bool) -> Self {
        Self { bytes: vec![0; LENGTH_BYTES], flexible }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.put_slice(bytes);
        self
    }

    pub fn i16(&mut self, value: i16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn varint(&mut self, mut value: u32) -> &mut Self {
        while value >= 0x80 {
            self.bytes.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    /// The length of a byte field or the count of an array.
    pub fn count(&mut self, count: usize) -> &mut Self {
        if self.flexible { self.varint(count as u32 + 1) } else { self.i32(count as i32) }
    }

    pub fn null_array(&mut self) -> &mut Self {
        if self.flexible { self.varint(0) } else { self.i32(-1) }
    }

    pub fn null_string(&mut self) -> &mut Self {
        if self.flexible { self.varint(0) } else { self.i16(-1) }
    }

    pub fn string(&mut self, text: &[u8]) -> &mut Self {
        if self.flexible { self.count(text.len()) } else { self.i16(text.len() as i16) }.raw(text)
    }

    pub fn tag(&mut self, tag: u32, value: &[u8]) -> &mut Self {
        self.varint(tag).varint(value.len() as u32).raw(value)
    }

    /// Ends a struct that has no tagged fields.
    pub fn no_tags(&mut self) -> &mut Self {
        if self.flexible { self.varint(0) } else { self }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Fills in the length of a frame, `unwritten` more bytes of which will follow these.
    pub fn into_frame(mut self, unwritten: usize) -> Vec<u8> {
        let length = (self.bytes.len() + unwritten).saturating_sub(LENGTH_BYTES);
        if let Some(prefix) = self.bytes.first_chunk_mut() {
            *prefix = (length as u32).to_be_bytes();
        }
        self.bytes
    }
}
