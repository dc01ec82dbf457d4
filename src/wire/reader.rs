//! Bounded field readers over the part of a frame that has arrived.

use std::ops::Range;

/// Why no further bytes could make a frame valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ReadError {
    /// The field fits the frame, but has not all arrived.
    #[error("the frame is incomplete")]
    Short,
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

type Result<T> = std::result::Result<T, ReadError>;

fn malformed<T>(why: &'static str) -> Result<T> {
    Err(Malformed(why).into())
}

#[derive(Clone, Debug)]
pub(crate) struct Reader<'a> {
    /// The unread bytes of the frame that have arrived, and the position after them.
    rest: &'a [u8],
    arrived: usize,
    end: usize,
    flexible: bool,
}

impl<'a> Reader<'a> {
    /// Reads bytes that are all there.
    pub fn new(bytes: &'a [u8], flexible: bool) -> Self {
        Self::partial(bytes, bytes.len(), flexible)
    }

    /// Reads a frame that ends at `end`, which may lie before or beyond the end of `arrived`.
    pub fn partial(arrived: &'a [u8], end: usize, flexible: bool) -> Self {
        Self::within(arrived, 0..end, flexible)
    }

    /// Reads the bytes at `span`, with positions that count from the start of `frame`.
    pub(super) fn within(frame: &'a [u8], span: Range<usize>, flexible: bool) -> Self {
        let rest = frame.get(span.start..span.end.min(frame.len())).unwrap_or_default();
        Self { rest, arrived: span.start + rest.len(), end: span.end, flexible }
    }

    pub(super) fn is_flexible(&self) -> bool {
        self.flexible
    }

    pub fn position(&self) -> usize {
        self.arrived - self.rest.len()
    }

    /// Bytes to the frame's end, arrived or not.
    pub fn remaining(&self) -> usize {
        self.end - self.position()
    }

    /// Checks a claimed length against the frame, without waiting for its bytes.
    pub fn fitting(&self, length: usize) -> Result<usize> {
        if length > self.remaining() {
            return malformed("a field runs past the end of the frame");
        }
        Ok(length)
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let Some((bytes, rest)) = self.rest.split_at_checked(length) else {
            return self.fitting(length).and(Err(ReadError::Short));
        };
        self.rest = rest;
        Ok(bytes)
    }

    /// Takes as many of `length` bytes, which must fit the frame, as have arrived.
    #[inline]
    pub(super) fn take_arrived(&mut self, length: usize) -> &'a [u8] {
        let bytes;
        (bytes, self.rest) = self.rest.split_at(length.min(self.rest.len()));
        bytes
    }

    pub fn skip(&mut self, length: usize) -> Result<()> {
        self.take(length).map(drop)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| ReadError::Short)
    }

    #[inline]
    pub fn i8(&mut self) -> Result<i8> {
        self.array().map(i8::from_be_bytes)
    }

    #[inline]
    pub fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u32> {
        match self.rest {
            &[byte @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Ok(byte.into())
            }
            _ => self.long_varint(),
        }
    }

    #[inline]
    fn long_varint(&mut self) -> Result<u32> {
        let mut value = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).or_else(|_| malformed("a varint overflows"));
            }
        }
        malformed("a varint overflows")
    }

    /// Null reads as zero: weir copies lengths through, and seldom needs to tell the two apart.
    #[inline]
    fn checked_length(&self, claimed: i64) -> Result<usize> {
        match usize::try_from(claimed) {
            Ok(length) if length <= self.remaining() => Ok(length),
            Ok(_) => malformed("a length or count runs past the end of the frame"),
            Err(_) if claimed == -1 => Ok(0),
            Err(_) => malformed("a length or count is negative"),
        }
    }

    /// The length of a byte field or the count of an array, whose elements take a byte at least.
    #[inline(always)]
    pub fn count(&mut self) -> Result<usize> {
        let claimed =
            if self.flexible { i64::from(self.varint()?) - 1 } else { self.i32()?.into() };
        self.checked_length(claimed)
    }

    #[inline]
    pub fn string_length(&mut self) -> Result<usize> {
        if self.flexible {
            return self.count();
        }
        self.classic_length()
    }

    pub(super) fn classic_length(&mut self) -> Result<usize> {
        let claimed = self.i16()?;
        self.checked_length(claimed.into())
    }

    pub(super) fn nullable_count(&mut self) -> Result<Option<usize>> {
        let claimed =
            if self.flexible { i64::from(self.varint()?) - 1 } else { self.i32()?.into() };
        Ok(Some(self.checked_length(claimed)?).filter(|_| claimed >= 0))
    }

    pub(super) fn nullable_string_length(&mut self) -> Result<Option<usize>> {
        if self.flexible {
            return self.nullable_count();
        }
        let claimed = self.i16()?;
        Ok(Some(self.checked_length(claimed.into())?).filter(|_| claimed >= 0))
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.string_length()?;
        self.take(length)
    }

    /// A string with a 16-bit length even in a flexible version, as the client id has.
    pub fn classic_string(&mut self) -> Result<&'a [u8]> {
        let length = self.classic_length()?;
        self.take(length)
    }

    /// How many tagged fields follow: none before the flexible versions.
    #[inline(always)]
    pub fn tag_count(&mut self) -> Result<usize> {
        let claimed = if self.flexible { self.varint()? } else { 0 };
        self.checked_length(claimed.into())
    }

    /// A tagged field's number and the length of its value.
    pub fn tag_head(&mut self) -> Result<(u32, usize)> {
        let (tag, claimed) = (self.varint()?, self.varint()?);
        Ok((tag, self.checked_length(claimed.into())?))
    }

    #[inline(always)]
    pub fn skip_tags(&mut self) -> Result<()> {
        for _ in 0..self.tag_count()? {
            let (_, length) = self.tag_head()?;
            self.skip(length)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_false_count_is_refused_before_its_bytes_arrive() {
        let count = 1000_i32.to_be_bytes();
        assert_eq!(Reader::partial(&count, 1004, false).count(), Ok(1000));
        assert!(matches!(
            Reader::partial(&count, 1003, false).count(),
            Err(ReadError::Malformed(_))
        ));
    }

    #[test]
    fn a_field_that_has_not_arrived_is_only_short() {
        assert_eq!(Reader::partial(&[0, 2, b'a'], 4, false).string(), Err(ReadError::Short));
    }

    #[test]
    fn only_minus_one_means_null() {
        assert_eq!(Reader::new(&[0xff, 0xff], false).string(), Ok(&[][..]));
        assert!(matches!(Reader::new(&[0xff, 0xfe], false).string(), Err(ReadError::Malformed(_))));
    }

    #[test]
    fn varints_stop_at_32_bits() {
        assert_eq!(Reader::new(&[0xff, 0xff, 0xff, 0xff, 0x0f], true).varint(), Ok(u32::MAX));
        assert!(Reader::new(&[0xff, 0xff, 0xff, 0xff, 0x10], true).varint().is_err());
        assert!(Reader::new(&[0x80; 6], true).varint().is_err());
    }
}
