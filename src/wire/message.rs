//! A message that is whole in memory, read by the names of its fields.

use std::ops::Range;

use super::plan::BEFORE_CLIENT_ID;
use super::schema::{Field, Kind, Layouts, Role, record, untagged};
use super::{Api, FieldName, LENGTH_BYTES, Landmark, Malformed, REPLY_HEAD_BYTES, ReadError};
use super::{Reader, Subject, Walker};

type Result<T> = std::result::Result<T, ReadError>;

pub(super) const NO_LAYOUT: Malformed = Malformed("weir has no layout for its API and version");

/// A frame whose every length and count has been checked. It borrows the frame and copies nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub api: Api,
    pub version: i16,
    pub correlation_id: i32,
    is_request: bool,
    pub(super) body: Value<'a>,
}

impl<'a> Message<'a> {
    /// `frame` starts with its length.
    pub fn request(frame: &'a [u8]) -> Result<Self> {
        let mut head = Reader::new(frame, false);
        head.skip(LENGTH_BYTES)?;
        let (api, version, correlation_id) = (Api(head.i16()?), head.i16()?, head.i32()?);
        let fields = Layouts::of(api, version).ok_or(NO_LAYOUT)?.request;
        let mut reader = Reader::new(frame, api.is_flexible(version));
        reader.skip(BEFORE_CLIENT_ID)?;
        reader.classic_string()?;
        reader.skip_tags()?;
        let body = Value::body(frame, fields, version, &mut reader)?;
        reader.skip_tags()?;
        Ok(Self { api, version, correlation_id, is_request: true, body })
    }

    /// `frame` starts with its length. An ApiVersions reply with an error has no other fields.
    pub fn reply(api: Api, version: i16, frame: &'a [u8]) -> Result<Self> {
        Self::read_reply(api, version, frame, frame.len(), None)
    }

    /// The fields up to and including `last` of a reply of `size` bytes, once they have `arrived`.
    pub fn reply_through(
        last: FieldName,
        (api, version): (Api, i16),
        arrived: &'a [u8],
        size: usize,
    ) -> Result<Self> {
        Self::read_reply(api, version, arrived, size, Some(last))
    }

    /// Where a reply has the count of one of its own lists, and that count.
    pub fn reply_count(
        list: FieldName,
        (api, version): (Api, i16),
        arrived: &[u8],
    ) -> Result<(Range<usize>, usize)> {
        let fields = Layouts::of(api, version).ok_or(NO_LAYOUT)?.reply;
        let mut reader = Reader::partial(arrived, usize::MAX, api.is_flexible(version));
        reader.skip(REPLY_HEAD_BYTES)?;
        reader.skip_tags()?;
        let mut before = untagged(fields, version).take_while(|field| field.name != list);
        before.try_for_each(|field| skip_field(&mut reader, field, version))?;
        let (start, count) = (reader.position(), reader.count()?);
        Ok((start..reader.position(), count))
    }

    fn read_reply(
        api: Api,
        version: i16,
        arrived: &'a [u8],
        size: usize,
        mut last: Option<FieldName>,
    ) -> Result<Self> {
        let fields = Layouts::of(api, version).ok_or(NO_LAYOUT)?.reply;
        let mut reader = Reader::partial(arrived, size, api.is_flexible(version));
        reader.skip(REPLY_HEAD_BYTES - size_of::<i32>())?;
        let correlation_id = reader.i32()?;
        if api.has_reply_header_tags(version) {
            reader.skip_tags()?;
        }
        // A broker that does not know the version answers in the shape of another.
        if api == Api::API_VERSIONS && reader.clone().i16()? != 0 {
            last = Some(FieldName::ErrorCode);
        }
        let end = fields.iter().position(|field| Some(field.name) == last);
        let fields = end.and_then(|end| fields.get(..=end)).unwrap_or(fields);
        let body = Value::body(arrived, fields, version, &mut reader)?;
        if last.is_none() {
            reader.skip_tags()?;
        }
        Ok(Self { api, version, correlation_id, is_request: false, body })
    }

    pub fn get(&self, name: FieldName) -> Value<'a> {
        self.body.get(name)
    }

    pub fn body(&self) -> Value<'a> {
        self.body
    }

    /// Visits every landmark, with its span in the frame.
    pub fn walk(
        &self,
        visit: impl FnMut(Landmark<'a>, Range<usize>),
    ) -> std::result::Result<(), Malformed> {
        let start = if self.is_request { Walker::request } else { Walker::reply };
        let mut walker = start(self.api, self.version, self.body.frame.len()).ok_or(NO_LAYOUT)?;
        walker.walk_spans(self.body.frame, visit).map(drop)
    }
}

/// A field, or an entry of a list.
///
/// A field that the message lacks at its version is *absent*: it has no number, bytes or entries,
/// and its own fields are absent too. So are tagged fields. Look-ups chain without checks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'a> {
    pub(super) field: &'static Field,
    members: &'static [Field],
    pub(super) is_list: bool,
    frame: &'a [u8],
    start: usize,
    end: usize,
    version: i16,
    flexible: bool,
}

/// Stands for a message's body and for what is absent. Its name is never read.
static UNNAMED: Field = record(FieldName::Value, &[]);

impl<'a> Value<'a> {
    fn body(
        frame: &'a [u8],
        members: &'static [Field],
        version: i16,
        reader: &mut Reader<'_>,
    ) -> Result<Self> {
        let (start, flexible) = (reader.position(), reader.is_flexible());
        untagged(members, version).try_for_each(|field| skip_field(reader, field, version))?;
        let end = reader.position();
        Ok(Self { field: &UNNAMED, members, is_list: false, frame, start, end, version, flexible })
    }

    /// The field of this struct that has `name`. It takes time in step with the fields up to it.
    pub fn get(&self, name: FieldName) -> Self {
        let absent =
            Self { field: &UNNAMED, members: &[], is_list: false, end: self.start, ..*self };
        self.fields().find(|value| value.field.name == name).unwrap_or(absent)
    }

    /// An integer of any width. A boolean is 0 or 1.
    pub fn int(&self) -> Option<i64> {
        let mut reader = self.reader();
        match self.field.kind {
            _ if self.is_list => None,
            Kind::Number(1) => reader.i8().ok().map(i64::from),
            Kind::Number(2) => reader.i16().ok().map(i64::from),
            Kind::Number(4) => reader.i32().ok().map(i64::from),
            Kind::Number(_) => reader.i64().ok(),
            Kind::Port => reader.array().ok().map(u16::from_be_bytes).map(i64::from),
            _ => None,
        }
    }

    /// What a string, a UUID, a byte field or a partition's records hold, unless that is null.
    pub fn bytes(&self) -> Option<&'a [u8]> {
        let mut reader = self.reader();
        let length = match self.field.kind {
            _ if self.is_list => return None,
            Kind::Text => reader.nullable_string_length().ok()??,
            Kind::Bytes | Kind::Records => reader.nullable_count().ok()??,
            Kind::Uuid => 16,
            _ => return None,
        };
        reader.take(length).ok()
    }

    /// Whether it is there and is null, which for a list often means "all".
    pub fn is_null(&self) -> bool {
        match self.field.kind {
            _ if self.is_list => self.reader().nullable_count() == Ok(None),
            Kind::Text | Kind::Bytes | Kind::Records => self.bytes().is_none(),
            Kind::Struct => self.has_marker() && self.reader().i8().is_ok_and(|it| it < 0),
            _ => false,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Self> + Clone + use<'a> {
        let (list, mut reader) = (*self, self.reader());
        let count = if self.is_list { reader.count().unwrap_or(0) } else { 0 };
        (0..count).map_while(move |_| {
            let start = reader.position();
            skip_single(&mut reader, list.field, list.version).ok()?;
            Some(Self { is_list: false, start, end: reader.position(), ..list })
        })
    }

    /// Where a list has its count.
    pub fn count_span(&self) -> Range<usize> {
        let mut reader = self.reader();
        self.start..reader.count().map_or(self.start, |_| reader.position())
    }

    pub fn is_list(&self) -> bool {
        self.is_list
    }

    pub fn is_named(&self, name: FieldName) -> bool {
        self.field.name == name
    }

    /// What it names, or what each of its entries does.
    pub fn subject(&self) -> Option<Subject> {
        self.field.subject(self.version)
    }

    /// The name of a `subject`, if it is one or has one among its own fields. It may be null.
    pub fn name_of(&self, subject: Subject) -> Option<Self> {
        self.in_role(match subject {
            Subject::Topic => Role::Topic,
            Subject::Partition => Role::Partition,
            Subject::Group => Role::Group,
            Subject::Transaction => Role::Transaction,
            Subject::Resource => Role::TypedName,
        })
    }

    /// The same for a topic's id. Kafka writes zeros where there is none.
    pub fn topic_id(&self) -> Option<[u8; 16]> {
        self.in_role(Role::TopicId)?.bytes()?.try_into().ok()
    }

    fn in_role(&self, role: Role) -> Option<Self> {
        let has_role = |field: &Field| field.role == Some(role);
        if self.members.is_empty() {
            return Some(*self).filter(|it| !it.is_list && has_role(it.field));
        }
        // The table is asked first, since reaching a field means stepping over those before it.
        untagged(self.members, self.version).find(|field| !field.is_list && has_role(field))?;
        self.fields().find(|value| !value.is_list && has_role(value.field))
    }

    /// Where it lies in the frame, with its length or count.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The bytes at [`Value::span`].
    pub fn raw(&self) -> &'a [u8] {
        self.frame.get(self.span()).unwrap_or_default()
    }

    pub fn fields(&self) -> impl Iterator<Item = Self> + Clone + use<'a> {
        let (parent, mut reader) = (*self, self.reader());
        let is_null = self.has_marker() && !reader.i8().is_ok_and(|marker| marker >= 0);
        let members = if self.is_list || is_null { &[] } else { self.members };
        untagged(members, self.version).map_while(move |field| {
            let start = reader.position();
            skip_field(&mut reader, field, parent.version).ok()?;
            let (members, is_list, end) = (field.members, field.is_list, reader.position());
            Some(Self { field, members, is_list, start, end, ..parent })
        })
    }

    fn has_marker(&self) -> bool {
        has_marker(self.field, self.version)
    }

    fn reader(&self) -> Reader<'a> {
        Reader::within(self.frame, self.span(), self.flexible)
    }
}

/// A struct that may be null starts with a byte that says whether it is.
pub(super) fn has_marker(field: &Field, version: i16) -> bool {
    field.kind == Kind::Struct && !field.is_list && field.is_nullable(version)
}

/// The recursion follows the tables and not the input, so its depth is fixed.
fn skip_field(reader: &mut Reader<'_>, field: &Field, version: i16) -> Result<()> {
    let count = if field.is_list { reader.count()? } else { 1 };
    match field.kind.width() {
        Some(width) => reader.skip(count.saturating_mul(width.into())),
        None => (0..count).try_for_each(|_| skip_single(reader, field, version)),
    }
}

fn skip_single(reader: &mut Reader<'_>, field: &Field, version: i16) -> Result<()> {
    let length = match field.kind {
        Kind::Text => reader.string_length()?,
        Kind::Bytes | Kind::Records => reader.count()?,
        Kind::Struct if has_marker(field, version) && reader.i8()? < 0 => 0,
        Kind::Struct => {
            untagged(field.members, version).try_for_each(|it| skip_field(reader, it, version))?;
            return reader.skip_tags();
        }
        fixed => fixed.width().unwrap_or(0).into(),
    };
    reader.skip(length)
}
