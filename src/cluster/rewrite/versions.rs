//! Keeps clients to the versions that weir can parse.

use super::Edit;
use crate::wire::{Api, ApiRange, ApiVersions, LENGTH_BYTES, ReadError, Writer};

/// Lowers maxima only: some librdkafka releases stop compressing if Produce's minimum is raised.
pub(crate) fn api_versions(
    version: i16,
    arrived: &[u8],
    size: usize,
    last_offered: impl Fn(Api) -> Option<i16>,
) -> Result<Edit, ReadError> {
    let versions = ApiVersions::read(version, arrived, size)?;
    let cap = |range: &ApiRange<'_>| last_offered(range.api).filter(|&cap| range.min <= cap);
    if versions.ranges().all(|range| cap(&range).is_some_and(|cap| range.max <= cap)) {
        return Ok(Edit::default());
    }
    let (flexible, span) = (Api::API_VERSIONS.is_flexible(version), &versions.list);
    let (mut list, mut kept) = (Writer::new(flexible), 0);
    for range in versions.ranges() {
        if let Some(cap) = cap(&range) {
            list.i16(range.api.0).i16(range.min).i16(range.max.min(cap)).raw(range.tags);
            kept += 1;
        }
    }
    let mut writer = Writer::frame(flexible);
    writer.raw(arrived.get(LENGTH_BYTES..span.start).unwrap_or_default());
    writer.count(kept).raw(&list.into_bytes());
    Ok(Edit { replaces: span.end, bytes: writer.into_frame(size - span.end) })
}
