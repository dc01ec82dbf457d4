//! Asking for a topic by name creates it, on a broker that allows that, unless a flag says no.
//!
//! Versions before 4 have no such flag. They go to the broker as v4, whose reply is turned back.

use std::ops::Range;

use crate::session::Edits;
use crate::session::filter::Request;
use crate::wire::{REPLY_HEAD_BYTES, ReadError, Reader};

const VERSION: Range<usize> = 6..8;
pub(super) const FLAG_SINCE: i16 = 4;
const NO_CREATION: &[u8] = &[0];

/// Where the flag is or would be, in a request that names topics.
pub(super) fn creation_flag(request: &Request<'_>) -> Result<Option<usize>, ReadError> {
    let (version, mut body) = (request.head.version, request.body()?);
    let topics = body.count()?;
    if topics == 0 {
        return Ok(None);
    }
    // Otherwise each try would walk the topics again.
    request.whole()?;
    for _ in 0..topics {
        body.skip(if version >= 10 { 16 } else { 0 })?;
        body.string()?;
        body.skip_tags()?;
    }
    body.fitting(usize::from(version >= FLAG_SINCE))?;
    Ok(Some(body.position()))
}

/// Returns whether the reply must be turned back.
pub(super) fn forbid_creation(request: &Request<'_>, edits: &mut Edits) -> Result<bool, ReadError> {
    let Some(at) = creation_flag(request)? else { return Ok(false) };
    let has_flag = request.head.version >= FLAG_SINCE;
    if !has_flag {
        edits.replace(VERSION, FLAG_SINCE.to_be_bytes().to_vec());
    }
    edits.replace(at..at + usize::from(has_flag), NO_CREATION);
    Ok(!has_flag)
}

/// Takes out of a v4 reply the fields that `version` does not have.
pub(super) fn turn_back(frame: &[u8], version: i16, edits: &mut Edits) -> Result<(), ReadError> {
    type Read = fn(&mut Reader<'_>) -> Result<(), ReadError>;
    let (byte, number, text): (Read, Read, Read) =
        (|reader| reader.skip(1), |reader| reader.skip(4), |reader| reader.string().map(drop));
    let mut field = |since: i16, read: Read, reader: &mut Reader<'_>| {
        let start = reader.position();
        read(reader)?;
        if version < since {
            edits.replace(start..reader.position(), b"");
        }
        Ok::<_, ReadError>(())
    };
    let reader = &mut Reader::new(frame, false);
    reader.skip(REPLY_HEAD_BYTES)?;
    field(3, number, reader)?; // throttle time
    for _ in 0..reader.count()? {
        let (_id, _host, _port) = (reader.i32()?, reader.string()?, reader.i32()?);
        field(1, text, reader)?; // rack
    }
    field(2, text, reader)?; // cluster id
    field(1, number, reader)?; // controller
    for _ in 0..reader.count()? {
        let (_error, _name) = (reader.i16()?, reader.string()?);
        field(1, byte, reader)?; // is internal
        for _ in 0..reader.count()? {
            let (_error, _index, _leader) = (reader.i16()?, reader.i32()?, reader.i32()?);
            for _replicas_then_in_sync in 0..2 {
                let count = reader.count()?;
                reader.skip(count * size_of::<i32>())?;
            }
        }
    }
    Ok(())
}
