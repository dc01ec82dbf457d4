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
    let flexible = Api::API_VERSIONS.is_flexible(version);
    let (mut list, mut kept, mut changed) = (Writer::new(flexible), 0, false);
    for ApiRange { api, min, max, tags } in versions.ranges() {
        let cap = last_offered(api).filter(|&cap| min <= cap);
        changed |= cap.is_none_or(|cap| max > cap);
        if let Some(cap) = cap {
            list.i16(api.0).i16(min).i16(max.min(cap)).raw(tags);
            kept += 1;
        }
    }
    if !changed {
        return Ok(Edit::default());
    }
    let span = versions.list.span();
    let mut writer = Writer::frame(flexible);
    writer.raw(arrived.get(LENGTH_BYTES..span.start).unwrap_or_default());
    writer.count(kept).raw(&list.into_bytes());
    Ok(Edit { replaces: span.end, bytes: writer.into_frame(size - span.end) })
}
