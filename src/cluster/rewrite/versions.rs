//! Keeps clients to the versions that weir can parse.

use super::Edit;
use crate::wire::{Api, LENGTH_BYTES, REPLY_HEAD_BYTES, ReadError, Reader, Writer};

/// Lowers maxima only: some librdkafka releases stop compressing if Produce's minimum is raised.
pub(crate) fn api_versions(
    version: i16,
    arrived: &[u8],
    size: usize,
    is_offered: impl Fn(Api) -> bool,
) -> Result<Edit, ReadError> {
    let flexible = Api::API_VERSIONS.is_flexible(version);
    let mut reader = Reader::partial(arrived, size, flexible);
    // This reply's header never has tags, and an error may come in any version's shape.
    reader.skip(REPLY_HEAD_BYTES)?;
    if reader.i16()? != 0 {
        return Ok(Edit::default());
    }
    let before_list = arrived.get(LENGTH_BYTES..reader.position()).unwrap_or_default();

    let (mut list, mut kept, mut changed) = (Writer::new(flexible), 0, false);
    for _ in 0..reader.count()? {
        let (api, min, max) = (Api(reader.i16()?), reader.i16()?, reader.i16()?);
        let tags_start = reader.position();
        reader.skip_tags()?;
        let cap = api.version_cap().unwrap_or(i16::MAX);
        let keep = min <= cap && is_offered(api);
        changed |= !keep || max > cap;
        if keep {
            list.i16(api.0).i16(min).i16(max.min(cap));
            list.raw(arrived.get(tags_start..reader.position()).unwrap_or_default());
            kept += 1;
        }
    }
    if !changed {
        return Ok(Edit::default());
    }
    let mut writer = Writer::frame(flexible);
    writer.raw(before_list).count(kept).raw(&list.into_bytes());
    Ok(Edit { replaces: reader.position(), bytes: writer.into_frame(reader.remaining()) })
}
