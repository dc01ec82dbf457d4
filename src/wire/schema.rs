//! The terms in which the generated tables describe a message.

use super::generated::{APIS, layouts_of};
use super::{Api, FieldName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An integer or a boolean of this many bytes.
    Number(u8),
    Port,
    Float,
    Uuid,
    Text,
    Bytes,
    Records,
    Struct,
}

impl Kind {
    /// Its size on the wire, if that never varies.
    pub fn width(self) -> Option<u8> {
        match self {
            Self::Number(width) => Some(width),
            Self::Port => Some(2),
            Self::Float => Some(8),
            Self::Uuid => Some(16),
            Self::Text | Self::Bytes | Self::Records | Self::Struct => None,
        }
    }
}

/// What a field means, whatever its API calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Topic,
    TopicId,
    Partition,
    Group,
    Transaction,
    /// A name whose meaning a [`Role::NameType`] beside it gives.
    TypedName,
    NameType,
    Error,
    ErrorText,
    Throttle,
}

/// What an entry of a list is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Topic,
    Partition,
    Group,
    Transaction,
    /// A config's or an ACL's resource or a coordinator's key, which may be any of the others.
    Resource,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub name: FieldName,
    /// Its own kind, or in a list the kind of each entry.
    pub kind: Kind,
    pub is_list: bool,
    pub members: &'static [Field],
    pub role: Option<Role>,
    pub tag: Option<u8>,
    /// The value of a number that is not set. `None` stands for null.
    pub default: Option<i64>,
    versions: (i16, i16),
    nullable_versions: (i16, i16),
}

const ALWAYS: (i16, i16) = (0, i16::MAX);
const NEVER: (i16, i16) = (1, 0);

const fn field(name: FieldName, kind: Kind, members: &'static [Field]) -> Field {
    Field {
        name,
        kind,
        is_list: false,
        members,
        role: None,
        tag: None,
        default: Some(0),
        versions: ALWAYS,
        nullable_versions: NEVER,
    }
}

/// Makes a constructor for each of the schemas' primitive types.
macro_rules! primitives {
    ($($type:ident: $kind:expr),*) => {$(
        pub(super) const fn $type(name: FieldName) -> Field {
            field(name, $kind, &[])
        }
    )*};
}

primitives! {
    bool: Kind::Number(1), int8: Kind::Number(1), int16: Kind::Number(2), int32: Kind::Number(4),
    int64: Kind::Number(8), uint16: Kind::Port, float64: Kind::Float, uuid: Kind::Uuid,
    string: Kind::Text, bytes: Kind::Bytes, records: Kind::Records
}

pub(super) const fn record(name: FieldName, members: &'static [Field]) -> Field {
    field(name, Kind::Struct, members)
}

impl Field {
    pub const fn list(self) -> Self {
        Self { is_list: true, ..self }
    }

    pub const fn since(self, first: i16) -> Self {
        self.between(first, i16::MAX)
    }

    pub const fn between(self, first: i16, last: i16) -> Self {
        Self { versions: (first, last), ..self }
    }

    pub const fn nullable(self) -> Self {
        Self { nullable_versions: ALWAYS, ..self }
    }

    pub const fn nullable_in(self, first: i16, last: i16) -> Self {
        Self { nullable_versions: (first, last), ..self }
    }

    pub const fn or(self, default: i64) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn or_null(self) -> Self {
        Self { default: None, ..self }
    }

    pub const fn is(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    pub const fn tagged(self, tag: u8) -> Self {
        Self { tag: Some(tag), ..self }
    }

    pub fn is_in(&self, version: i16) -> bool {
        (self.versions.0..=self.versions.1).contains(&version)
    }

    pub fn is_nullable(&self, version: i16) -> bool {
        (self.nullable_versions.0..=self.nullable_versions.1).contains(&version)
    }

    /// What it names, or what the first name among its members does.
    pub fn subject(&self, version: i16) -> Option<Subject> {
        let named_by = |field: &Field| match field.role? {
            Role::Topic | Role::TopicId => Some(Subject::Topic),
            Role::Partition => Some(Subject::Partition),
            Role::Group => Some(Subject::Group),
            Role::Transaction => Some(Subject::Transaction),
            Role::TypedName => Some(Subject::Resource),
            Role::NameType | Role::Error | Role::ErrorText | Role::Throttle => None,
        };
        let mut singles = untagged(self.members, version).filter(|member| !member.is_list);
        named_by(self).or_else(|| singles.find_map(named_by))
    }
}

/// The fields that stand in a row at `version`, before the tagged ones.
pub(super) fn untagged(
    fields: &'static [Field],
    version: i16,
) -> impl Iterator<Item = &'static Field> + Clone {
    fields.iter().filter(move |field| field.is_in(version) && field.tag.is_none())
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layouts {
    pub request: &'static [Field],
    pub reply: &'static [Field],
}

impl Layouts {
    /// Returns `None` for an API that brokers do not take from clients, or too new a version.
    pub fn of(api: Api, version: i16) -> Option<Self> {
        let &(_, last_version, _) = APIS.get(api.slot())?;
        layouts_of(api).filter(|_| (0..=last_version).contains(&version))
    }
}
