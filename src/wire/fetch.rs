//! Whole Fetch requests, and the partitions of whole Fetch replies.

use std::ops::Range;

use super::message::NO_LAYOUT;
use super::{
    Api, FieldName, Landmark, Malformed, ReadError, Reader, RequestHead, Subject, Walker, Writer,
};

pub(crate) const SESSIONS_SINCE: i16 = 7;
pub(crate) const RACKS_SINCE: i16 = 11;
pub(crate) const TOPIC_IDS_SINCE: i16 = 13;
/// A partition's fixed fields in a request, at their longest.
pub(crate) const LONGEST_ENTRY: usize = 32;

const CONSUMER: i32 = -1;
const REPLICA_STATE_TAG: u32 = 1;
const READ_COMMITTED: i8 = 1;

type Result<T> = std::result::Result<T, ReadError>;

/// Which fetch session a request belongs to, and its place in it (KIP-227).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionMark {
    pub id: i32,
    pub epoch: i32,
}

impl SessionMark {
    pub const NONE: Self = Self::closing(0);

    /// For a full fetch that ends session `id`, if there is one, and asks for another.
    pub const fn opening(id: i32) -> Self {
        Self { id, epoch: 0 }
    }

    pub const fn closing(id: i32) -> Self {
        Self { id, epoch: -1 }
    }

    pub fn is_incremental(self) -> bool {
        self.epoch > 0
    }

    pub fn next(self) -> Self {
        Self { epoch: self.epoch.checked_add(1).unwrap_or(1), ..self }
    }
}

/// The fixed fields before the partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub max_wait_millis: i32,
    pub min_bytes: i32,
    pub max_bytes: i32,
    pub isolation: i8,
    pub session: SessionMark,
}

impl Terms {
    fn read(reader: &mut Reader<'_>, version: i16) -> Result<Self> {
        Ok(Self {
            max_wait_millis: reader.i32()?,
            min_bytes: reader.i32()?,
            max_bytes: if version >= 3 { reader.i32()? } else { i32::MAX },
            isolation: if version >= 4 { reader.i8()? } else { 0 },
            session: match version {
                SESSIONS_SINCE.. => SessionMark { id: reader.i32()?, epoch: reader.i32()? },
                _ => SessionMark::NONE,
            },
        })
    }

    pub fn to_bytes(self, version: i16) -> Vec<u8> {
        let mut writer = Writer::new(false);
        writer.i32(self.max_wait_millis).i32(self.min_bytes);
        if version >= 3 {
            writer.i32(self.max_bytes);
        }
        if version >= 4 {
            writer.raw(&self.isolation.to_be_bytes());
        }
        if version >= SESSIONS_SINCE {
            writer.i32(self.session.id).i32(self.session.epoch);
        }
        writer.into_bytes()
    }

    pub fn reads_committed(&self) -> bool {
        self.isolation == READ_COMMITTED
    }
}

/// One partition of a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Asked<'a> {
    pub index: i32,
    pub offset: i64,
    pub max_bytes: i32,
    /// All its fixed fields, as they came.
    pub entry: &'a [u8],
}

/// The partitions under one topic of a request that has been checked.
#[derive(Debug)]
pub(crate) struct Partitions<'a> {
    reader: Reader<'a>,
    version: i16,
    left: usize,
}

impl<'a> Iterator for Partitions<'a> {
    type Item = Asked<'a>;

    #[inline]
    fn next(&mut self) -> Option<Asked<'a>> {
        self.left = self.left.checked_sub(1)?;
        let entry = self.reader.take(entry_length(self.version)).ok()?;
        self.reader.skip_tags().ok()?;
        // From v9, a leader epoch stands between the index and the offset.
        let offset = entry.get(if self.version >= 9 { 8 } else { 4 }..)?;
        Some(Asked {
            index: i32::from_be_bytes(*entry.first_chunk()?),
            offset: i64::from_be_bytes(*offset.first_chunk()?),
            max_bytes: i32::from_be_bytes(*entry.last_chunk()?),
            entry,
        })
    }
}

/// A request that has been checked from end to end.
#[derive(Clone, Debug)]
pub(crate) struct FetchRequest<'a> {
    pub version: i16,
    pub terms: Terms,
    pub is_from_replica: bool,
    pub partition_count: usize,
    /// Tagged fields on a topic or a partition, which a rewritten list would lose.
    pub has_inner_tags: bool,
    /// Where the frame has a rack field that names none.
    pub empty_rack: Option<Range<usize>>,
    terms_span: Range<usize>,
    topics: &'a [u8],
    forgotten: &'a [u8],
}

impl<'a> FetchRequest<'a> {
    pub fn read(head: &RequestHead<'a>, frame: &'a [u8]) -> Result<Self> {
        let (version, mut reader) = (head.version, Reader::new(frame, is_flexible(head.version)));
        let since = |start, reader: &Reader<'_>| frame.get(start..reader.position()).unwrap_or(&[]);
        reader.skip(head.body.position())?;
        let mut is_from_replica = version < 15 && reader.i32()? != CONSUMER;
        let start = reader.position();
        let terms = Terms::read(&mut reader, version)?;
        let terms_span = start..reader.position();

        let start = reader.position();
        let (partition_count, has_inner_tags) = check_topics(&mut reader, version)?;
        let topics = since(start, &reader);
        let start = reader.position();
        read_forgotten(&mut reader, version, |_, _| ())?;
        let forgotten = since(start, &reader);

        let start = reader.position();
        let lacks_rack = version >= RACKS_SINCE && reader.string()?.is_empty();
        let empty_rack = lacks_rack.then(|| start..reader.position());
        for _ in 0..reader.tag_count()? {
            let (tag, length) = reader.tag_head()?;
            let value = reader.take(length)?;
            is_from_replica |=
                tag == REPLICA_STATE_TAG && !value.starts_with(&CONSUMER.to_be_bytes());
        }
        if reader.remaining() > 0 {
            return Err(Malformed("bytes follow its last field").into());
        }
        Ok(Self {
            version,
            terms,
            is_from_replica,
            partition_count,
            has_inner_tags,
            empty_rack,
            terms_span,
            topics,
            forgotten,
        })
    }

    /// Visits each topic's name or id, with its partitions.
    pub fn for_each_topic(&self, mut visit: impl FnMut(&'a [u8], &mut Partitions<'a>)) {
        let mut it =
            Partitions { reader: self.reader(self.topics), version: self.version, left: 0 };
        let mut read = || -> Result<()> {
            for _ in 0..it.reader.count()? {
                let topic = read_topic(&mut it.reader, self.version)?;
                it.left = it.reader.count()?;
                visit(topic, &mut it);
                it.by_ref().for_each(drop);
                it.reader.skip_tags()?;
            }
            Ok(())
        };
        // These bytes have been read once already, so this cannot fail.
        let _ = read();
    }

    pub fn for_each_forgotten(&self, visit: impl FnMut(&'a [u8], i32)) {
        let _ = read_forgotten(&mut self.reader(self.forgotten), self.version, visit);
    }

    /// Where the frame has its [`Terms`].
    pub fn terms_span(&self) -> Range<usize> {
        self.terms_span.clone()
    }

    /// Where it has its asked and forgotten partitions.
    pub fn lists_span(&self) -> Range<usize> {
        self.terms_span.end..self.terms_span.end + self.topics.len() + self.forgotten.len()
    }

    fn reader(&self, bytes: &'a [u8]) -> Reader<'a> {
        Reader::new(bytes, is_flexible(self.version))
    }
}

/// A request for no partitions that ends fetch session `id`.
pub(crate) fn closing_request(version: i16, id: i32) -> Vec<u8> {
    let mut writer = Writer::frame(false);
    writer.i16(Api::FETCH.0).i16(version).i32(0).string(b"weir");
    let mut body = Writer::new(is_flexible(version));
    body.no_tags();
    if version < 15 {
        body.i32(CONSUMER);
    }
    let session = SessionMark::closing(id);
    let terms = Terms { max_wait_millis: 0, min_bytes: 0, max_bytes: 0, isolation: 0, session };
    body.raw(&terms.to_bytes(version)).count(0).count(0);
    if version >= RACKS_SINCE {
        body.string(b"");
    }
    body.no_tags();
    writer.raw(&body.into_bytes());
    writer.into_frame(0)
}

pub(crate) fn is_flexible(version: i16) -> bool {
    Api::FETCH.is_flexible(version)
}

fn read_topic<'a>(reader: &mut Reader<'a>, version: i16) -> Result<&'a [u8]> {
    if version >= TOPIC_IDS_SINCE { reader.take(16) } else { reader.string() }
}

pub(crate) fn write_topic(writer: &mut Writer, version: i16, topic: &[u8]) {
    if version >= TOPIC_IDS_SINCE {
        writer.raw(topic)
    } else {
        writer.string(topic)
    };
}

pub(crate) fn entry_length(version: i16) -> usize {
    match version {
        ..5 => 16,
        5..9 => 24,
        9..12 => 28,
        12.. => LONGEST_ENTRY,
    }
}

/// Returns the number of partitions, and whether any tagged field went by.
fn check_topics(reader: &mut Reader<'_>, version: i16) -> Result<(usize, bool)> {
    let (mut partitions, mut has_tags) = (0, false);
    let (entry, no_tags) = (entry_length(version), usize::from(is_flexible(version)));
    for _ in 0..reader.count()? {
        read_topic(reader, version)?;
        let (count, start) = (reader.count()?, reader.position());
        for _ in 0..count {
            reader.take(entry)?;
            reader.skip_tags()?;
        }
        reader.skip_tags()?;
        partitions += count;
        has_tags |= reader.position() - start > count * (entry + no_tags) + no_tags;
    }
    Ok((partitions, has_tags))
}

fn read_forgotten<'a>(
    reader: &mut Reader<'a>,
    version: i16,
    mut visit: impl FnMut(&'a [u8], i32),
) -> Result<()> {
    if version >= SESSIONS_SINCE {
        for _ in 0..reader.count()? {
            let topic = read_topic(reader, version)?;
            for _ in 0..reader.count()? {
                visit(topic, reader.i32()?);
            }
            reader.skip_tags()?;
        }
    }
    Ok(())
}

/// Where a partition's log starts and ends, as a reply gives it. What is not known is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub high_watermark: i64,
    pub last_stable: i64,
    pub log_start: i64,
}

impl Bounds {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'_>, version: i16) -> Result<Self> {
        Ok(Self {
            high_watermark: reader.i64()?,
            last_stable: if version >= 4 { reader.i64()? } else { -1 },
            log_start: if version >= 5 { reader.i64()? } else { -1 },
        })
    }

    /// The offset that a consumer can read up to.
    pub fn end(&self, reads_committed: bool) -> i64 {
        if reads_committed && self.last_stable >= 0 {
            self.last_stable
        } else {
            self.high_watermark
        }
    }

    /// Writes a reply's entry for a partition with no records and no error, from v7 on.
    pub fn write_entry(
        &self,
        writer: &mut Writer,
        version: i16,
        index: i32,
        reads_committed: bool,
    ) {
        writer.i32(index).i16(0).i64(self.high_watermark).i64(self.last_stable).i64(self.log_start);
        // Kafka lists aborted transactions only for those who skip them.
        if reads_committed {
            writer.count(0)
        } else {
            writer.null_array()
        };
        if version >= 11 {
            let no_preferred_replica = -1;
            writer.i32(no_preferred_replica);
        }
        writer.count(0).no_tags();
    }
}

/// Visits the topic, index and bytes of each partition in a reply of v7 or later, which may lack
/// its tail. Returns where the array of topics starts.
pub(crate) fn for_each_answered<'a>(
    reply: &'a [u8],
    version: i16,
    mut visit: impl FnMut(&'a [u8], i32, Range<usize>),
) -> Result<usize> {
    let mut walker = Walker::partitions(version, reply.len()).ok_or(NO_LAYOUT)?;
    let (mut topics_start, mut topic, mut index) = (0, &[][..], 0);
    walker.walk_spans(reply, |landmark, span| match landmark {
        Landmark::List { name: FieldName::Responses, .. } => topics_start = span.start,
        Landmark::Topic(key) => topic = key,
        Landmark::Partition { index: found, .. } => index = found,
        Landmark::Entry { about: Some(Subject::Partition) } => visit(topic, index, span),
        _ => {}
    })?;
    Ok(topics_start)
}
