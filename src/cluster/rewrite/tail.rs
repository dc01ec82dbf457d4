//! The leaders' addresses that follow the partitions of Produce, Fetch and share replies.

use super::{Addresses, RewriteError};
use crate::cluster::{Cluster, Listing};
use crate::wire::layouts::Endpoints;
use crate::wire::{Malformed, ReadError, Reader, Writer};

const ENDPOINTS_TAG: u32 = 0;
const EMPTY_ARRAY: &[u8] = &[1];
/// Tags that Kafka does not define and clients skip. One takes a byte and the other two, which
/// reaches the sizes that a value's length skips when its varint grows.
const PADDING_TAGS: [u32; 2] = [127, 16383];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Free,
    /// The frame's length has gone out already.
    Fixed,
}

/// Returns the new tail, or `None` if it names no broker.
pub(crate) fn tail(
    place: Endpoints,
    bytes: &[u8],
    length: Length,
    cluster: &Cluster,
) -> Result<Option<Vec<u8>>, RewriteError> {
    if matches!((place, bytes), (Endpoints::InTagZero, [0]) | (Endpoints::BeforeTags, [1, 0])) {
        return Ok(None);
    }
    let tail = Tail::read(place, bytes)?;
    let Some(endpoints) = tail.endpoints else { return Ok(None) };
    let found = read_endpoints(&mut Reader::new(endpoints, true))?;
    if found.is_empty() {
        return Ok(None);
    }
    let mut rewritten = Writer::new(true);
    found.replace(endpoints, 0, &mut rewritten, cluster, Listing::Partial);
    let rewritten = rewritten.into_bytes();

    if length == Length::Free {
        return Ok(Some(tail.write(Some(&rewritten), None)));
    }
    // Without the addresses, clients ask Metadata for the new leader.
    let fitted = tail.fit(Some(&rewritten), bytes.len()).or_else(|| tail.fit(None, bytes.len()));
    Ok(Some(fitted.ok_or(Malformed("its tagged fields leave no way to hide its addresses"))?))
}

fn read_endpoints(reader: &mut Reader<'_>) -> Result<Addresses, ReadError> {
    let mut found = Addresses::default();
    for _ in 0..reader.count()? {
        found.read(reader)?;
        let _rack = reader.string()?;
        reader.skip_tags()?;
    }
    Ok(found)
}

struct Tail<'a> {
    place: Endpoints,
    endpoints: Option<&'a [u8]>,
    other_tags: Vec<(u32, &'a [u8])>,
    stray: &'a [u8],
}

impl<'a> Tail<'a> {
    fn read(place: Endpoints, bytes: &'a [u8]) -> Result<Self, ReadError> {
        let mut reader = Reader::new(bytes, true);
        let (mut endpoints, mut other_tags) = (None, Vec::new());
        if place == Endpoints::BeforeTags {
            read_endpoints(&mut reader)?;
            endpoints = bytes.get(..reader.position());
        }
        for _ in 0..reader.tag_count()? {
            let (tag, length) = reader.tag_head()?;
            let value = reader.take(length)?;
            if (place, tag) != (Endpoints::InTagZero, ENDPOINTS_TAG) {
                other_tags.push((tag, value));
            } else if endpoints.replace(value).is_some() {
                return Err(Malformed("a tagged field is repeated").into());
            }
        }
        Ok(Self { place, endpoints, other_tags, stray: reader.take(reader.remaining())? })
    }

    fn write(&self, endpoints: Option<&[u8]>, padding: Option<(u32, &[u8])>) -> Vec<u8> {
        let mut writer = Writer::new(true);
        let mut tags = self.other_tags.clone();
        match self.place {
            Endpoints::InTagZero => tags.extend(endpoints.map(|value| (ENDPOINTS_TAG, value))),
            Endpoints::BeforeTags => _ = writer.raw(endpoints.unwrap_or(EMPTY_ARRAY)),
        }
        tags.extend(padding);
        tags.sort_by_key(|&(tag, _)| tag);
        writer.varint(tags.len() as u32);
        for (tag, value) in tags {
            writer.tag(tag, value);
        }
        writer.raw(self.stray);
        writer.into_bytes()
    }

    /// Writes the tail in exactly `length` bytes, if padding can make it so.
    fn fit(&self, endpoints: Option<&[u8]>, length: usize) -> Option<Vec<u8>> {
        const MOST_TAG_OVERHEAD: usize = 8;
        let bare = self.write(endpoints, None);
        let zeros = vec![0; length.checked_sub(bare.len())?];
        if zeros.is_empty() {
            return Some(bare);
        }
        let unused = |tag: &u32| self.other_tags.iter().all(|(other, _)| other != tag);
        PADDING_TAGS
            .into_iter()
            .filter(unused)
            .flat_map(|tag| (2..=MOST_TAG_OVERHEAD).map(move |overhead| (tag, overhead)))
            .filter_map(|(tag, overhead)| Some((tag, zeros.get(overhead..)?)))
            .map(|padding| self.write(endpoints, Some(padding)))
            .find(|padded| padded.len() == length)
    }
}
