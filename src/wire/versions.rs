//! An ApiVersions reply: the versions that a broker takes of each API.

use super::FieldName::{ApiKey, ApiKeys, ErrorCode, MaxVersion, MinVersion};
use super::{Api, Message, ReadError, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ApiVersions<'a> {
    pub is_error: bool,
    /// The list of ranges, which is absent after an error.
    pub list: Value<'a>,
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
        let reply = Message::reply_through(ApiKeys, (Api::API_VERSIONS, version), arrived, size)?;
        Ok(Self { is_error: reply.get(ErrorCode).int() != Some(0), list: reply.get(ApiKeys) })
    }

    /// Reads a whole reply of v0, the version that weir itself asks for.
    pub fn read_v0(frame: &'a [u8]) -> Result<Self, ReadError> {
        Self::read(0, frame, frame.len())
    }

    pub fn ranges(&self) -> impl Iterator<Item = ApiRange<'a>> + Clone + use<'a> {
        self.list.entries().map(|entry| {
            let number = |name| entry.get(name).int().unwrap_or(0) as i16;
            let before_tags = entry.get(MaxVersion).span().end - entry.span().start;
            let tags = entry.raw().get(before_tags..).unwrap_or_default();
            let (min, max) = (number(MinVersion), number(MaxVersion));
            ApiRange { api: Api(number(ApiKey)), min, max, tags }
        })
    }

    pub fn of(&self, api: Api) -> Option<ApiRange<'a>> {
        self.ranges().find(|range| range.api == api)
    }
}
