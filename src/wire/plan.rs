//! Turns a message's fields at one version into the flat list of steps that a walker takes.
//!
//! Versions, names and roles are settled here, once, so that a walk has nothing to look up.

use std::sync::OnceLock;

use super::schema::{Field, Kind, Layouts, Role, Subject, untagged};
use super::{Api, FieldName, LENGTH_BYTES, REPLY_HEAD_BYTES};

/// A request's length, API key, version and correlation id.
pub(super) const BEFORE_CLIENT_ID: usize = LENGTH_BYTES + 8;

/// Which part of which message is walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Request,
    Reply,
    /// A reply from the end of its correlation id to where broker addresses may stand.
    ReplyToTail,
    /// A Metadata reply from the end of its cluster id, for its topics' names, ids and errors alone.
    TopicIds,
    /// A Fetch reply's frame without its tail, with the spans of its entries.
    FetchPartitions,
}

/// A step's place in its plan.
pub(super) type Place = u16;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Skip(u16),
    SkipClientId,
    SkipText,
    SkipBytes,
    /// A list of entries of this size.
    SkipList(u8),
    SkipTags,
    /// Starts a loop that `Next` closes. `end` is the place after that. A named one is reported.
    List {
        name: Option<FieldName>,
        end: Place,
    },
    /// Starts a loop over tagged fields.
    TagList {
        end: Place,
    },
    Next {
        start: Place,
    },
    /// Reports the entry, and then does as `Next`.
    EndEntry {
        start: Place,
        about: Option<Subject>,
    },
    /// Goes on into the tagged field if it is this one, and otherwise skips to `end`.
    Tag {
        number: u8,
        end: Place,
    },
    /// Goes on into a nullable struct, or to `end` if it is null.
    Nullable {
        end: Place,
    },
    Throttle,
    Error,
    /// An error after which the rest may have any version's shape.
    FinalError,
    /// An error that stands before the name of what it is about.
    HoldError,
    ReleaseError,
    Name(Names),
    NameType,
    NameThenType(Names),
    /// Beside a name, an id of zeros means that there is none.
    TopicId {
        is_optional: bool,
    },
    /// A topic's name for [`Scope::ReplyToTail`]. Too long a one is malformed or reads as empty.
    TopicKey {
        may_be_long: bool,
    },
    TopicKeyId,
    /// A Metadata topic's error, name and perhaps id.
    ListedTopic {
        has_id: bool,
    },
    Partition,
    /// A quiet one is reported only if it has an error.
    PartitionThenError {
        is_quiet: bool,
    },
    Broker,
    Session,
    Bounds,
    PreferredReplica,
    RecordBytes,
    Batches,
}

/// What a string names, or which table of types says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Names {
    Topic,
    Group,
    Transaction,
    ConfigResource,
    AclResource,
    CoordinatorKey,
    Untyped,
}

/// Plans are made at an API's first use, and kept.
pub(super) fn of(api: Api, version: i16, scope: Scope) -> Option<&'static [Step]> {
    type ByVersion = OnceLock<Vec<Vec<Step>>>;
    const SCOPES: usize = Scope::FetchPartitions as usize + 1;
    static PLANS: [[ByVersion; SCOPES]; Api::SLOTS] =
        [const { [const { OnceLock::new() }; SCOPES] }; Api::SLOTS];
    let plans = PLANS[api.slot()][scope as usize]
        .get_or_init(|| (0..).map_while(|version| Planner::plan(api, version, scope)).collect());
    plans.get(usize::try_from(version).ok()?).map(Vec::as_slice)
}

struct Planner {
    api: Api,
    version: i16,
    scope: Scope,
    steps: Vec<Step>,
    /// The last place that a step jumps to, which must stay the start of a step.
    target: usize,
}

impl Planner {
    fn plan(api: Api, version: i16, scope: Scope) -> Option<Vec<Step>> {
        let Layouts { request, reply } = Layouts::of(api, version)?;
        let mut planner = Self { api, version, scope, steps: Vec::new(), target: 0 };
        let reply_fields = untagged(reply, version);
        match scope {
            Scope::Request => {
                planner.skip(BEFORE_CLIENT_ID as u16);
                planner.steps.push(Step::SkipClientId);
                planner.tags(&[]);
                planner.whole_struct(request);
            }
            Scope::Reply => {
                planner.skip(REPLY_HEAD_BYTES as u16);
                if api.has_reply_header_tags(version) {
                    planner.tags(&[]);
                }
                planner.whole_struct(reply);
            }
            Scope::ReplyToTail | Scope::FetchPartitions => {
                if scope == Scope::FetchPartitions {
                    planner.skip(REPLY_HEAD_BYTES as u16);
                }
                planner.tags(&[]);
                planner.row(reply_fields.take_while(|it| it.name != FieldName::NodeEndpoints));
            }
            Scope::TopicIds => {
                let wanted = [FieldName::ControllerId, FieldName::Topics];
                planner.row(reply_fields.filter(|field| wanted.contains(&field.name)));
            }
        }
        Some(planner.steps)
    }

    fn is_whole(&self) -> bool {
        matches!(self.scope, Scope::Request | Scope::Reply)
    }

    fn whole_struct(&mut self, fields: &'static [Field]) {
        self.row(untagged(fields, self.version));
        self.tags(fields);
    }

    fn row(&mut self, fields: impl Iterator<Item = &'static Field>) {
        let fields: Vec<_> = fields.collect();
        let is_name = |field: &&Field| {
            !field.is_list && field.role.is_some() && field.subject(self.version).is_some()
        };
        let last_name = fields.iter().rposition(is_name).filter(|_| self.scope != Scope::TopicIds);
        let has_topic_name = fields.iter().any(|field| field.role == Some(Role::Topic));
        let (mut at, mut holds_error) = (0, false);
        while let Some(rest @ [field, ..]) = fields.get(at..) {
            let mut taken = 1;
            if field.is_list {
                self.list(field);
            } else if let Some((step, count)) = self.run(rest) {
                self.steps.push(step);
                taken = count;
            } else if field.role == Some(Role::Error) && last_name.is_some_and(|last| at < last) {
                self.steps.push(Step::HoldError);
                holds_error = true;
            } else if field.role == Some(Role::TopicId) && self.is_whole() {
                self.steps.push(Step::TopicId { is_optional: has_topic_name });
            } else {
                self.single(field);
            }
            at += taken;
            if holds_error && last_name.is_some_and(|last| at > last) {
                self.steps.push(Step::ReleaseError);
                holds_error = false;
            }
        }
    }

    /// A step that takes several fields at once from the start of `fields`, and how many.
    fn run(&self, fields: &[&Field]) -> Option<(Step, usize)> {
        use FieldName::{BrokerId, HighWatermark, Host, LastStableOffset, LogStartOffset, NodeId};
        let name = |index: usize| fields.get(index).map(|field| field.name);
        let role = |index: usize| fields.get(index).and_then(|field| field.role);
        Some(match (role(0), role(1), name(0), name(1)) {
            (Some(Role::Error), Some(Role::Topic), ..) if self.scope == Scope::TopicIds => {
                let has_id = role(2) == Some(Role::TopicId);
                (Step::ListedTopic { has_id }, 2 + usize::from(has_id))
            }
            (Some(Role::Partition), Some(Role::Error), ..) => {
                let is_quiet = self.api == Api::PRODUCE && self.scope == Scope::ReplyToTail;
                (Step::PartitionThenError { is_quiet }, 2)
            }
            (Some(Role::TypedName), Some(Role::NameType), ..) => {
                (Step::NameThenType(self.typed_names()), 2)
            }
            (.., Some(NodeId | BrokerId), Some(Host)) => (Step::Broker, 3),
            (.., Some(HighWatermark), _) if self.api == Api::FETCH => {
                let bounds = [HighWatermark, LastStableOffset, LogStartOffset];
                (Step::Bounds, fields.iter().take_while(|it| bounds.contains(&it.name)).count())
            }
            _ => return None,
        })
    }

    /// A field that is no list, or one entry of a list.
    fn single(&mut self, field: &Field) {
        let is_fetch_reply = self.api == Api::FETCH && self.scope != Scope::Request;
        let role = field.role.filter(|_| self.scope != Scope::TopicIds);
        let step = match (role, field.kind) {
            (Some(Role::Topic), _) if self.is_whole() => Step::Name(Names::Topic),
            (Some(Role::Topic), _) => Step::TopicKey {
                may_be_long: self.api == Api::PRODUCE && self.scope == Scope::ReplyToTail,
            },
            (Some(Role::TopicId), _) if self.is_whole() => Step::TopicId { is_optional: false },
            (Some(Role::TopicId), _) => Step::TopicKeyId,
            (Some(Role::Partition), _) => Step::Partition,
            (Some(Role::Group), _) => Step::Name(Names::Group),
            (Some(Role::Transaction), _) => Step::Name(Names::Transaction),
            (Some(Role::TypedName), _) => Step::Name(self.typed_names()),
            (Some(Role::NameType), _) => Step::NameType,
            (Some(Role::Error), _) if self.api == Api::API_VERSIONS => Step::FinalError,
            (Some(Role::Error), _) => Step::Error,
            (Some(Role::Throttle), _) => Step::Throttle,
            _ if is_fetch_reply && field.name == FieldName::SessionId => Step::Session,
            _ if field.name == FieldName::PreferredReadReplica => Step::PreferredReplica,
            (_, Kind::Text) => Step::SkipText,
            (_, Kind::Bytes) => Step::SkipBytes,
            (_, Kind::Records) if self.is_whole() => Step::Batches,
            (_, Kind::Records) => Step::RecordBytes,
            (_, Kind::Struct) if !field.is_list && field.is_nullable(self.version) => {
                let inside = |planner: &mut Self, _| planner.whole_struct(field.members);
                return self.block(|end| Step::Nullable { end }, inside);
            }
            (_, Kind::Struct) => return self.whole_struct(field.members),
            (_, kind) => return self.skip(kind.width().unwrap_or(0).into()),
        };
        self.steps.push(step);
    }

    fn list(&mut self, field: &Field) {
        if let (None, Some(width)) = (field.role, field.kind.width()) {
            return self.steps.push(Step::SkipList(width));
        }
        let name = (self.is_whole() || self.scope == Scope::FetchPartitions).then_some(field.name);
        let inside = |planner: &mut Self, start| {
            planner.single(field);
            planner.steps.push(match name {
                Some(_) => Step::EndEntry { start, about: field.subject(planner.version) },
                None => Step::Next { start },
            });
        };
        self.block(|end| Step::List { name, end }, inside);
    }

    /// The tables keep at most one tagged field in a struct, and it is a list.
    fn tags(&mut self, fields: &[Field]) {
        let known = fields.iter().filter(|field| field.is_in(self.version));
        match known.filter_map(|field| field.tag.map(|number| (number, field))).next() {
            _ if !self.api.is_flexible(self.version) => {}
            None => self.steps.push(Step::SkipTags),
            Some((number, field)) => self.block(
                |end| Step::TagList { end },
                |planner, start| {
                    planner.block(|end| Step::Tag { number, end }, |it, _| it.list(field));
                    planner.steps.push(Step::Next { start });
                },
            ),
        }
    }

    /// Adds the step `opening`, which is told where the steps that `inside` adds end.
    fn block(&mut self, opening: impl Fn(Place) -> Step, inside: impl FnOnce(&mut Self, Place)) {
        let at = self.steps.len();
        self.steps.push(opening(0));
        inside(self, self.steps.len() as Place);
        self.target = self.steps.len();
        self.steps[at] = opening(self.target as Place);
    }

    fn skip(&mut self, length: u16) {
        let is_target = self.target == self.steps.len();
        match self.steps.last_mut() {
            Some(Step::Skip(before)) if !is_target => *before += length,
            _ => self.steps.push(Step::Skip(length)),
        }
    }

    fn typed_names(&self) -> Names {
        match self.api {
            Api::DESCRIBE_CONFIGS
            | Api::ALTER_CONFIGS
            | Api::INCREMENTAL_ALTER_CONFIGS
            | Api::LIST_CONFIG_RESOURCES => Names::ConfigResource,
            Api::DESCRIBE_ACLS | Api::CREATE_ACLS | Api::DELETE_ACLS => Names::AclResource,
            Api::FIND_COORDINATOR if self.scope == Scope::Request => Names::CoordinatorKey,
            _ => Names::Untyped,
        }
    }
}
