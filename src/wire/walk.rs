//! Follows a message's structure as it streams, needing only one small field at a time.

use std::ops::Range;

use super::fetch::Bounds;
use super::plan::{self, Names, Place, Scope, Step};
use super::{Api, BatchHead, Landmark, Malformed, ReadError, Reader, Subject};

/// Kafka allows a topic's name 249 characters, and DNS a host's 253.
pub(super) const LONGEST_NAME: usize = 512;
/// No layout nests more lists: a Streams group, a subtopology, a topic and its configs.
const DEEPEST: usize = 4;

/// One list being walked.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    entries_after: u32,
    entry_start: u32,
}

/// An error code that waits for the name of what it is about.
#[derive(Clone, Copy, Debug, Default)]
struct HeldError {
    code: i16,
    start: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Walker {
    steps: &'static [Step],
    next: Place,
    levels: [Level; DEEPEST],
    depth: u8,
    version: i16,
    flexible: bool,
    /// The opaque bytes are records, to be shown as they pass.
    is_in_records: bool,
    name_type: i8,
    held: HeldError,
    tags_left: u32,
    /// Bytes of a partition's records that follow the opaque ones, and start with a batch.
    batches_left: u32,
    opaque: usize,
    length: usize,
    frame_left: usize,
}

impl Walker {
    /// Walks a request frame of `size` bytes from its first byte, if weir has its layout.
    pub fn request(api: Api, version: i16, size: usize) -> Option<Self> {
        Self::within(Scope::Request, api, version, size)
    }

    /// Walks a reply frame of `size` bytes from its first byte, if weir has its layout.
    pub fn reply(api: Api, version: i16, size: usize) -> Option<Self> {
        Self::within(Scope::Reply, api, version, size)
    }

    /// Walks the `length` bytes after the correlation id of a reply that may end with broker
    /// addresses, and stops at that tail. It reports no lists, entries or batches, and a Produce's
    /// partitions only if they failed.
    pub fn new(api: Api, version: i16, length: usize) -> Option<Self> {
        matches!(api, Api::PRODUCE | Api::FETCH | Api::SHARE_FETCH | Api::SHARE_ACKNOWLEDGE)
            .then(|| Self::within(Scope::ReplyToTail, api, version, length))?
    }

    /// Walks the `length` bytes after a Metadata reply's cluster id.
    pub fn topic_ids(api: Api, version: i16, length: usize) -> Option<Self> {
        (api == Api::METADATA).then(|| Self::within(Scope::TopicIds, api, version, length))?
    }

    /// Walks a Fetch reply's frame to the end of its partitions, as [`Walker::new`] would but with
    /// its lists and entries.
    pub(super) fn partitions(version: i16, size: usize) -> Option<Self> {
        Self::within(Scope::FetchPartitions, Api::FETCH, version, size)
    }

    fn within(scope: Scope, api: Api, version: i16, length: usize) -> Option<Self> {
        Some(Self {
            steps: plan::of(api, version, scope)?,
            next: 0,
            levels: [Level::default(); DEEPEST],
            depth: 0,
            version,
            flexible: api.is_flexible(version),
            is_in_records: false,
            name_type: 0,
            held: HeldError::default(),
            tags_left: 0,
            batches_left: 0,
            opaque: 0,
            length,
            frame_left: length,
        })
    }

    /// How many of the coming bytes the walker has no need to see.
    pub fn opaque(&self) -> usize {
        self.opaque
    }

    /// Steps over at most [`Walker::opaque`] bytes, and returns how many.
    pub fn skip(&mut self, most: usize) -> usize {
        let length = most.min(self.opaque);
        self.opaque -= length;
        self.frame_left -= length;
        self.is_in_records &= self.opaque > 0;
        length
    }

    /// How many bytes it has walked or skipped.
    pub fn position(&self) -> usize {
        self.length - self.frame_left
    }

    /// Whether the walk is over. Any bytes that the frame has left are its tail.
    pub fn is_at_tail(&self) -> bool {
        usize::from(self.next) >= self.steps.len()
            && self.opaque == 0
            && self.tags_left == 0
            && self.batches_left == 0
    }

    /// As [`Walker::walk_spans`], but each landmark comes with the place in `input` where it ends.
    pub fn walk(
        &mut self,
        input: &[u8],
        mut visit: impl FnMut(Landmark<'_>, usize),
    ) -> Result<usize, Malformed> {
        let start = self.position();
        self.walk_spans(input, |landmark, span| visit(landmark, span.end.saturating_sub(start)))
    }

    /// Walks to the tail, or to the first field of `input` that is incomplete. Returns how far that
    /// was. The rest, which is less than 600 bytes, must be offered again with what follows it.
    ///
    /// Spans count from the start of the walk, and cover a name's length and a type that follows it.
    /// That of an entry, or of an error that stands before its name, may begin in an earlier input.
    pub fn walk_spans<'a>(
        &mut self,
        input: &'a [u8],
        mut visit: impl FnMut(Landmark<'a>, Range<usize>),
    ) -> Result<usize, Malformed> {
        let base = self.position();
        let mut reader = Reader::partial(input, self.frame_left, self.flexible);
        let mut walked = 0;
        let result = self.run(&mut reader, base, &mut walked, &mut visit);
        self.frame_left -= walked;
        match result {
            Ok(()) | Err(ReadError::Short) => Ok(walked),
            Err(ReadError::Malformed(why)) => Err(why),
        }
    }

    /// Keeps `walked` at the end of the last field that was read in full.
    #[inline(always)]
    fn run<'a>(
        &mut self,
        reader: &mut Reader<'a>,
        base: usize,
        walked: &mut usize,
        visit: &mut impl FnMut(Landmark<'a>, Range<usize>),
    ) -> Result<(), ReadError> {
        loop {
            if self.opaque > 0 {
                let (start, skipped) = (base + reader.position(), reader.take_arrived(self.opaque));
                self.opaque -= skipped.len();
                *walked = reader.position();
                if self.is_in_records && !skipped.is_empty() {
                    visit(Landmark::RecordBytes(skipped), start..start + skipped.len());
                }
                if self.opaque > 0 {
                    return Ok(());
                }
                self.is_in_records = false;
            }
            self.opaque = if self.tags_left > 0 {
                let (_, length) = reader.tag_head()?;
                self.tags_left -= 1;
                length
            } else if self.batches_left > 0 {
                self.batch(reader, base, visit)?
            } else if let Some(step) = self.steps.get(usize::from(self.next)) {
                self.step(step, reader, base, visit)?
            } else {
                return Ok(());
            };
            *walked = reader.position();
        }
    }

    /// Reads one field and returns the length of the opaque bytes that belong to it.
    /// Changes nothing unless it succeeds, so that a short field can be tried again.
    #[inline(always)]
    fn step<'a>(
        &mut self,
        step: &Step,
        reader: &mut Reader<'a>,
        base: usize,
        visit: &mut impl FnMut(Landmark<'a>, Range<usize>),
    ) -> Result<usize, ReadError> {
        let (mut start, mut next, mut opaque) = (base + reader.position(), self.next + 1, 0);
        // A closure could not be given a landmark that borrows the reader to read itself.
        macro_rules! report {
            ($landmark:expr) => {
                visit($landmark, start..base + reader.position())
            };
        }
        match *step {
            Step::Skip(length) => opaque = reader.fitting(length.into())?,
            Step::SkipClientId => opaque = reader.classic_length()?,
            Step::SkipText => opaque = reader.string_length()?,
            Step::SkipBytes => opaque = reader.count()?,
            Step::SkipList(width) => {
                let length = reader.count()?.saturating_mul(width.into());
                opaque = reader.fitting(length)?;
            }
            Step::SkipTags => self.tags_left = reader.tag_count()? as u32,
            Step::List { name, end } => {
                let count = reader.count()?;
                next = self.enter(count, base + reader.position())?.unwrap_or(end);
                if let Some(name) = name {
                    report!(Landmark::List { name, count });
                }
            }
            Step::TagList { end } => next = self.enter(reader.tag_count()?, 0)?.unwrap_or(end),
            Step::Next { start: first } => {
                next = self.end_entry(&mut start).map_or(next, |()| first)
            }
            Step::EndEntry { start: first, about } => {
                next = self.end_entry(&mut start).map_or(next, |()| first);
                report!(Landmark::Entry { about });
            }
            Step::Tag { number, end } => {
                let (tag, length) = reader.tag_head()?;
                if tag != u32::from(number) {
                    (next, opaque) = (end, length);
                }
            }
            Step::Nullable { end } => next = if reader.i8()? < 0 { end } else { next },
            Step::Throttle => report!(Landmark::Throttle { millis: reader.i32()? }),
            Step::Error => report!(Landmark::Error { code: reader.i16()? }),
            Step::FinalError => {
                let code = reader.i16()?;
                next = if code == 0 { next } else { self.steps.len() as Place };
                report!(Landmark::Error { code });
            }
            Step::HoldError => self.held = HeldError { code: reader.i16()?, start: start as u32 },
            Step::ReleaseError => {
                let (code, start) = (self.held.code, self.held.start as usize);
                visit(Landmark::Error { code }, start..start + size_of::<i16>());
            }
            Step::Name(names) => {
                let subject = subject(names, self.name_type);
                match reader.nullable_string_length()? {
                    Some(length @ ..=LONGEST_NAME) => report!(named(subject, reader.take(length)?)),
                    Some(length) => {
                        opaque = length;
                        visit(
                            Landmark::LongName(subject),
                            start..base + reader.position() + opaque,
                        );
                    }
                    None => {}
                }
            }
            Step::NameType => self.name_type = reader.i8()?,
            Step::NameThenType(names) => match reader.string_length()? {
                length @ ..=LONGEST_NAME => {
                    let name = reader.take(length)?;
                    report!(named(subject(names, reader.i8()?), name));
                }
                length => {
                    opaque = reader.fitting(length + size_of::<i8>())?;
                    visit(
                        Landmark::LongName(Subject::Resource),
                        start..base + reader.position() + opaque,
                    );
                }
            },
            Step::TopicId { is_optional } => {
                let id = reader.array()?;
                if !is_optional || id != [0; 16] {
                    report!(Landmark::TopicId(id));
                }
            }
            Step::TopicKey { may_be_long } => match reader.string_length()? {
                length @ ..=LONGEST_NAME => report!(Landmark::Topic(reader.take(length)?)),
                length if may_be_long => {
                    opaque = length;
                    report!(Landmark::Topic(&[]));
                }
                _ => return Err(LONG_TOPIC.into()),
            },
            Step::TopicKeyId => report!(Landmark::Topic(reader.take(16)?)),
            Step::ListedTopic { has_id } => {
                let (code, name) = (reader.i16()?, short_text(reader, LONG_TOPIC)?);
                let id = if has_id { reader.array()? } else { [0; 16] };
                report!(match code {
                    0 => Landmark::NameAndId(name, id),
                    _ => Landmark::RefusedTopic { name, code },
                });
            }
            Step::Partition => report!(Landmark::Partition { index: reader.i32()?, error: 0 }),
            Step::PartitionThenError { is_quiet } => {
                let (index, error) = (reader.i32()?, reader.i16()?);
                if error != 0 || !is_quiet {
                    report!(Landmark::Partition { index, error });
                }
            }
            Step::Broker => {
                let (id, host) = (reader.i32()?, short_text(reader, LONG_HOST)?);
                report!(Landmark::Broker { id, host, port: reader.i32()? });
            }
            Step::Session => report!(Landmark::Session { id: reader.i32()? }),
            Step::Bounds => report!(Landmark::Bounds(Bounds::read(reader, self.version)?)),
            Step::PreferredReplica => {
                if reader.i32()? >= 0 {
                    report!(Landmark::Redirect);
                }
            }
            Step::RecordBytes => {
                opaque = reader.count()?;
                self.is_in_records = opaque > 0;
                report!(Landmark::Records { length: opaque });
            }
            Step::Batches => {
                let length = reader.count()?;
                self.batches_left = length as u32;
                report!(Landmark::Records { length });
            }
        }
        self.next = next;
        Ok(opaque)
    }

    /// Returns the place of the first step inside the list, unless the list is empty.
    #[inline]
    fn enter(&mut self, count: usize, entry_start: usize) -> Result<Option<Place>, Malformed> {
        let Some(entries_after) = (count as u32).checked_sub(1) else { return Ok(None) };
        let level = self.levels.get_mut(usize::from(self.depth)).ok_or(TOO_DEEP)?;
        *level = Level { entries_after, entry_start: entry_start as u32 };
        self.depth += 1;
        Ok(Some(self.next + 1))
    }

    /// Moves `position` back to the entry's start. Returns `None` if it was the list's last.
    #[inline]
    fn end_entry(&mut self, position: &mut usize) -> Option<()> {
        let level = self.levels.get_mut(usize::from(self.depth.checked_sub(1)?))?;
        *position = std::mem::replace(&mut level.entry_start, *position as u32) as usize;
        if level.entries_after == 0 {
            self.depth -= 1;
            return None;
        }
        level.entries_after -= 1;
        Some(())
    }

    /// What is not a whole batch is opaque: a broker cuts a reply's last one short.
    fn batch<'a>(
        &mut self,
        reader: &mut Reader<'a>,
        base: usize,
        visit: &mut impl FnMut(Landmark<'a>, Range<usize>),
    ) -> Result<usize, ReadError> {
        let (start, mut size) = (reader.position(), self.batches_left);
        if size as usize >= BatchHead::BYTES
            && let Some(head) = BatchHead::read(reader.take(BatchHead::BYTES)?)
            && head.size <= size
        {
            size = head.size;
            visit(Landmark::Batch(head), base + start..base + reader.position());
        }
        self.batches_left -= size;
        Ok(size as usize - (reader.position() - start))
    }
}

const LONG_TOPIC: Malformed = Malformed("a topic name is too long");
const LONG_HOST: Malformed = Malformed("a host name is too long");
const TOO_DEEP: Malformed = Malformed("its lists nest too deeply");

fn short_text<'a>(reader: &mut Reader<'a>, too_long: Malformed) -> Result<&'a [u8], ReadError> {
    match reader.string_length()? {
        length @ ..=LONGEST_NAME => reader.take(length),
        _ => Err(too_long.into()),
    }
}

/// The numbers are those of Kafka's `ConfigResource.Type`, `ResourceType` and `CoordinatorType`.
fn subject(names: Names, name_type: i8) -> Subject {
    use Names::{AclResource, ConfigResource, CoordinatorKey};
    match (names, name_type) {
        (Names::Topic, _) | (ConfigResource | AclResource, 2) => Subject::Topic,
        (Names::Group, _) | (ConfigResource, 32) | (AclResource, 3) | (CoordinatorKey, 0) => {
            Subject::Group
        }
        (Names::Transaction, _) | (AclResource, 5) | (CoordinatorKey, 1) => Subject::Transaction,
        _ => Subject::Resource,
    }
}

fn named(subject: Subject, name: &[u8]) -> Landmark<'_> {
    match subject {
        Subject::Topic => Landmark::Topic(name),
        Subject::Group => Landmark::Group(name),
        Subject::Transaction => Landmark::Transaction(name),
        Subject::Partition | Subject::Resource => Landmark::Resource(name),
    }
}
