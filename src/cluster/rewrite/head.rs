//! Replies whose addresses come early enough to be rewritten before their length goes out.

use super::{Addresses, Edit, RewriteError};
use crate::cluster::{Broker, Cluster, Listing};
use crate::printable::printable;
use crate::wire::{Api, LENGTH_BYTES, REPLY_HEAD_BYTES, ReadError, Reader, Writer};

const BROKER_ENDPOINTS: i8 = 1;

pub(crate) fn has_addresses_in_head(api: Api) -> bool {
    matches!(api, Api::METADATA | Api::FIND_COORDINATOR | Api::DESCRIBE_CLUSTER)
}

/// Rewrites a frame of `size` bytes, as soon as what has `arrived` holds all its addresses.
pub(crate) fn head(
    api: Api,
    version: i16,
    arrived: &[u8],
    size: usize,
    cluster: &Cluster,
    from: &Broker,
) -> Result<Edit, RewriteError> {
    let flexible = api.is_flexible(version);
    let mut reader = Reader::partial(arrived, size, flexible);
    reader.skip(REPLY_HEAD_BYTES)?;
    reader.skip_tags()?;

    let mut found = Addresses::default();
    let (cluster_id, listing) = match api {
        Api::METADATA => (metadata(&mut reader, version, &mut found)?, Listing::Complete),
        Api::DESCRIBE_CLUSTER => (describe(&mut reader, version, &mut found)?, Listing::Partial),
        _ => (coordinators(&mut reader, version, &mut found).map(|()| &[][..])?, Listing::Partial),
    };
    cluster.check_id(from, printable(cluster_id))?;

    let replaces = reader.position();
    let read = arrived.get(..replaces).unwrap_or_default();
    let mut writer = Writer::frame(flexible);
    found.replace(read, LENGTH_BYTES, &mut writer, cluster, listing);
    Ok(Edit { replaces, bytes: writer.into_frame(size - replaces) })
}

/// Returns the cluster id.
fn metadata<'a>(
    reader: &mut Reader<'a>,
    version: i16,
    found: &mut Addresses,
) -> Result<&'a [u8], ReadError> {
    if version >= 3 {
        let _throttle = reader.i32()?;
    }
    for _ in 0..reader.count()? {
        found.read(reader)?;
        if version >= 1 {
            found.read_rack(reader)?;
        }
        reader.skip_tags()?;
    }
    if version >= 2 { reader.string() } else { Ok(&[]) }
}

/// Returns the cluster id.
fn describe<'a>(
    reader: &mut Reader<'a>,
    version: i16,
    found: &mut Addresses,
) -> Result<&'a [u8], ReadError> {
    let (_throttle, _error, _message) = (reader.i32()?, reader.i16()?, reader.string()?);
    let endpoint_type = if version >= 1 { reader.i8()? } else { BROKER_ENDPOINTS };
    let (cluster_id, _controller) = (reader.string()?, reader.i32()?);
    if endpoint_type == BROKER_ENDPOINTS {
        for _ in 0..reader.count()? {
            found.read(reader)?;
            found.read_rack(reader)?;
            if version >= 2 {
                let _is_fenced = reader.i8()?;
            }
            reader.skip_tags()?;
        }
    }
    Ok(cluster_id)
}

fn coordinators(
    reader: &mut Reader<'_>,
    version: i16,
    found: &mut Addresses,
) -> Result<(), ReadError> {
    if version >= 1 {
        let _throttle = reader.i32()?;
    }
    if version <= 3 {
        let error = reader.i16()?;
        if version >= 1 {
            let _message = reader.string()?;
        }
        return if error == 0 { found.read(reader) } else { Ok(()) };
    }
    for _ in 0..reader.count()? {
        let _key = reader.string()?;
        let mut entry = reader.clone();
        let (_id, _host, _port) = (reader.i32()?, reader.string()?, reader.i32()?);
        let (error, _message) = (reader.i16()?, reader.string()?);
        reader.skip_tags()?;
        if error == 0 {
            found.read(&mut entry)?;
        }
    }
    Ok(())
}
