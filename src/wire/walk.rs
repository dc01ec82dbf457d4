//! Follows a reply's structure as it streams, needing only one small field at a time.

use super::fetch::Bounds;
use super::layouts::{self, DEEPEST, Field, Mark, Step};
use super::{Api, Malformed, ReadError, Reader};

/// Kafka allows 249 characters.
const LONGEST_TOPIC_NAME: usize = 512;

/// Something worth knowing that a [`Walker`] passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landmark<'a> {
    Throttle {
        millis: i32,
    },
    Error {
        code: i16,
    },
    Session {
        id: i32,
    },
    /// A topic's name or id.
    Topic(&'a [u8]),
    /// The id is zero before Metadata v10.
    NameAndId(&'a [u8], [u8; 16]),
    /// A topic that a Metadata reply gives an error for. The name is empty if it was asked by id.
    RefusedTopic {
        name: &'a [u8],
        code: i16,
    },
    Partition {
        index: i32,
        error: i16,
    },
    Bounds(Bounds),
    /// The broker that the client should read this partition from instead (KIP-392), or -1.
    PreferredReplica {
        id: i32,
    },
    Records {
        length: usize,
    },
    /// As many of the records as are at hand.
    RecordBytes(&'a [u8]),
}

/// One struct being walked, perhaps as an element of an array.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    steps: &'static [Step],
    next: u8,
    elements_after: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Walker {
    levels: [Level; DEEPEST],
    depth: u8,
    version: i16,
    flexible: bool,
    is_in_records: bool,
    tags_left: u32,
    opaque: usize,
    frame_left: usize,
}

impl Walker {
    /// Walks the `length` bytes after a reply's correlation id, if its API has a layout.
    pub fn new(api: Api, version: i16, length: usize) -> Option<Self> {
        Some(Self::over(layouts::of(api)?, api, version, length))
    }

    /// Walks the `length` bytes after a Metadata reply's cluster id.
    pub fn topic_ids(api: Api, version: i16, length: usize) -> Option<Self> {
        (api == Api::METADATA).then(|| Self::over(layouts::METADATA_TOPICS, api, version, length))
    }

    pub fn over(steps: &'static [Step], api: Api, version: i16, length: usize) -> Self {
        Self {
            levels: [Level { steps, ..Level::default() }; DEEPEST],
            depth: 1,
            version,
            flexible: api.is_flexible(version),
            is_in_records: false,
            tags_left: 0,
            opaque: 0,
            frame_left: length,
        }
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
        length
    }

    pub fn is_at_tail(&self) -> bool {
        self.depth == 0 && self.opaque == 0
    }

    /// Walks to the tail, or to the first field of `input` that is incomplete.
    /// Returns how far that was; the rest must be offered again. Each landmark comes with the
    /// place in `input` where it ends.
    pub fn walk(
        &mut self,
        input: &[u8],
        mut visit: impl FnMut(Landmark<'_>, usize),
    ) -> Result<usize, Malformed> {
        let mut walked = 0;
        loop {
            let skipped = self.skip(input.len() - walked);
            if self.is_in_records && skipped > 0 {
                let bytes = input.get(walked..walked + skipped).unwrap_or_default();
                visit(Landmark::RecordBytes(bytes), walked + skipped);
            }
            walked += skipped;
            if self.opaque > 0 || self.depth == 0 {
                return Ok(walked);
            }
            let rest = input.get(walked..).unwrap_or_default();
            let mut reader = Reader::partial(rest, self.frame_left, self.flexible);
            self.is_in_records = false;
            let mut passed = None;
            match self.step(&mut reader, &mut |landmark| passed = Some(landmark)) {
                Ok(opaque) => self.opaque = opaque,
                Err(ReadError::Short) => return Ok(walked),
                Err(ReadError::Malformed(why)) => return Err(why),
            }
            walked += reader.position();
            self.frame_left -= reader.position();
            if let Some(landmark) = passed {
                visit(landmark, walked);
            }
        }
    }

    /// Reads one field and returns the length of the opaque bytes that belong to it.
    /// Changes nothing unless it succeeds, so that a short field can be tried again.
    fn step<'a>(
        &mut self,
        reader: &mut Reader<'a>,
        visit: &mut impl FnMut(Landmark<'a>),
    ) -> Result<usize, ReadError> {
        if self.tags_left > 0 {
            let (_, length) = reader.tag_head()?;
            self.tags_left -= 1;
            return Ok(length);
        }
        let current = usize::from(self.depth) - 1;
        let Some(field) = self.next_field(current) else { return Ok(0) };
        let mut opaque = 0;
        match field {
            Field::Fixed(length) => opaque = reader.fitting(length.into())?,
            Field::Marked(mark) => visit(read_mark(mark, reader, self.version)?),
            Field::Text => opaque = reader.string_length()?,
            Field::TopicName => visit(Landmark::Topic(read_topic_name(reader)?)),
            Field::TopicNameOrEmpty => match reader.string_length()? {
                length @ ..=LONGEST_TOPIC_NAME => visit(Landmark::Topic(reader.take(length)?)),
                length => {
                    opaque = length;
                    visit(Landmark::Topic(&[]));
                }
            },
            Field::Integers => {
                let count = reader.count()?;
                opaque = reader.fitting(count * size_of::<i32>())?;
            }
            Field::Records => {
                opaque = reader.count()?;
                self.is_in_records = true;
                visit(Landmark::Records { length: opaque });
            }
            Field::Tags => self.tags_left = reader.tag_count()? as u32,
            Field::Array(steps) => {
                if let Some(elements_after) = (reader.count()? as u32).checked_sub(1) {
                    self.levels[current + 1] = Level { steps, next: 0, elements_after };
                    self.depth += 1;
                }
            }
        }
        self.levels[current].next += 1;
        Ok(opaque)
    }

    /// Finds the next field of this version, or leaves the level if it has none.
    fn next_field(&mut self, current: usize) -> Option<Field> {
        let level = &mut self.levels[current];
        loop {
            match level.steps.get(usize::from(level.next)) {
                Some(step) if (step.first..=step.last).contains(&self.version) => {
                    return Some(step.field);
                }
                Some(_) => level.next += 1,
                None if level.elements_after > 0 => {
                    level.elements_after -= 1;
                    level.next = 0;
                }
                None => {
                    self.depth -= 1;
                    return None;
                }
            }
        }
    }
}

fn read_topic_name<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], ReadError> {
    match reader.string_length()? {
        length @ ..=LONGEST_TOPIC_NAME => reader.take(length),
        _ => Err(Malformed("a topic name is too long").into()),
    }
}

fn read_mark<'a>(
    mark: Mark,
    reader: &mut Reader<'a>,
    version: i16,
) -> Result<Landmark<'a>, ReadError> {
    Ok(match mark {
        Mark::Throttle => Landmark::Throttle { millis: reader.i32()? },
        Mark::Error => Landmark::Error { code: reader.i16()? },
        Mark::Session => Landmark::Session { id: reader.i32()? },
        Mark::ListedTopic => {
            let (code, name) = (reader.i16()?, read_topic_name(reader)?);
            let id = if version >= 10 { reader.array()? } else { [0; 16] };
            match code {
                0 => Landmark::NameAndId(name, id),
                _ => Landmark::RefusedTopic { name, code },
            }
        }
        Mark::Bounds => Landmark::Bounds(Bounds::read(reader, version)?),
        Mark::PreferredReplica => Landmark::PreferredReplica { id: reader.i32()? },
        Mark::TopicId => Landmark::Topic(reader.take(16)?),
        Mark::Index => Landmark::Partition { index: reader.i32()?, error: 0 },
        Mark::Partition => Landmark::Partition { index: reader.i32()?, error: reader.i16()? },
    })
}
