//! An ApiVersions reply: the versions that a broker takes of each API.
//!
//! Every new connection gets one with about a hundred entries, so it is read without the tables.

use std::ops::Range;

use super::{Api, REPLY_HEAD_BYTES, ReadError, Reader};

#[derive(Clone, Debug)]
pub(crate) struct ApiVersions<'a> {
    pub is_error: bool,
    /// Where the list of ranges lies, with its count. There is none after an error.
    pub list: Range<usize>,
    frame: &'a [u8],
    first_entry: Reader<'a>,
    count: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ApiRange<'a> {
    pub api: Api,
    pub min: i16,
    pub max: i16,
    /// The entry's tagged fields, as they came.
    pub tags: &'a [u8],
}

impl<'a> ApiVersions<'a> {
    /// Reads a reply of `size` bytes, as soon as its list has `arrived`.
    pub fn read(version: i16, arrived: &'a [u8], size: usize) -> Result<Self, ReadError> {
        let mut reader = Reader::partial(arrived, size, Api::API_VERSIONS.is_flexible(version));
        reader.skip(REPLY_HEAD_BYTES)?;
        // A broker that does not know the version answers in the shape of another.
        let (is_error, start) = (reader.i16()? != 0, reader.position());
        let count = if is_error { 0 } else { reader.count()? };
        let first_entry = reader.clone();
        (0..count).try_for_each(|_| ApiRange::read(&mut reader, arrived).map(drop))?;
        Ok(Self { is_error, list: start..reader.position(), frame: arrived, first_entry, count })
    }

    /// Reads a whole reply of v0, the version that weir itself asks for.
    pub fn read_v0(frame: &'a [u8]) -> Result<Self, ReadError> {
        Self::read(0, frame, frame.len())
    }

    pub fn ranges(&self) -> impl Iterator<Item = ApiRange<'a>> + Clone + use<'a> {
        let (mut reader, frame) = (self.first_entry.clone(), self.frame);
        (0..self.count).map_while(move |_| ApiRange::read(&mut reader, frame).ok())
    }

    pub fn of(&self, api: Api) -> Option<ApiRange<'a>> {
        self.ranges().find(|range| range.api == api)
    }
}

impl<'a> ApiRange<'a> {
    #[inline(always)]
    fn read(reader: &mut Reader<'a>, frame: &'a [u8]) -> Result<Self, ReadError> {
        let (api, min, max) = (Api(reader.i16()?), reader.i16()?, reader.i16()?);
        let tags_start = reader.position();
        reader.skip_tags()?;
        Ok(Self {
            api,
            min,
            max,
            tags: frame.get(tags_start..reader.position()).unwrap_or_default(),
        })
    }
}
