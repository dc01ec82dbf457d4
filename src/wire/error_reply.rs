//! The reply with which a broker fails a request, in the shape of the request's API.
//!
//! The rules here are held against the replies that Kafka's own code makes, in
//! `generated/error_replies.txt`.

use std::collections::BTreeSet;

use super::message::has_marker;
use super::schema::{Field, Kind, Layouts, Role, untagged};
use super::{Api, ErrorCode, FieldName, Message, Subject, Value, Writer};

impl Message<'_> {
    /// The frame that fails all of this request with `code`, naming its topics, partitions,
    /// groups and so on. `text` goes wherever the reply has room for a message.
    ///
    /// Returns `None` if the frame would be over `most` bytes: it can be many times the request.
    ///
    /// Some replies have codes only in their entries, so a request with no entries gets none.
    /// It is for the caller not to answer a Produce with `acks=0`.
    pub fn error_reply(&self, code: ErrorCode, text: Option<&str>, most: usize) -> Option<Vec<u8>> {
        // A string's length has 15 bits.
        let text = text.map(|text| &text[..text.floor_char_boundary(i16::MAX as usize)]);
        let mut reply = Reply { code, text, ..self.begin_reply(most) };
        reply.write_struct(Layouts::of(self.api, self.version)?.reply, Some(self.body), false)?;
        Some(reply.writer.into_frame(0))
    }

    /// The frame that answers a request with nothing but its `failed` entries, in the reply's
    /// `list`. Each has its code, and perhaps a short text.
    pub fn partial_error_reply<'v>(
        &self,
        list: FieldName,
        failed: impl ExactSizeIterator<Item = (Value<'v>, ErrorCode, Option<&'static str>)>,
        most: usize,
    ) -> Option<Vec<u8>> {
        let mut reply = Reply { fails_acknowledgements: true, ..self.begin_reply(most) };
        let mut failed = Some(failed);
        for field in untagged(Layouts::of(self.api, self.version)?.reply, self.version) {
            let Some(failed) = failed.take_if(|_| field.name == list) else {
                reply.write_unset(field)?;
                continue;
            };
            reply.writer.count(failed.len());
            for (entry, code, text) in failed {
                (reply.code, reply.text) = (code, text);
                reply.write_struct(field.members, Some(entry), true)?;
            }
        }
        reply.writer.no_tags();
        Some(reply.writer.into_frame(0))
    }

    /// One of this reply's entries as it would be if it had failed: only its names are kept.
    pub fn failed_entry(&self, entry: Value<'_>, code: ErrorCode) -> Option<Vec<u8>> {
        let writer = Writer::new(self.api.is_flexible(self.version));
        let mut reply = Reply { code, writer, ..self.begin_reply(usize::MAX) };
        reply.write_struct(entry.field.members, Some(entry), true)?;
        Some(reply.writer.into_bytes())
    }

    fn begin_reply<'t>(&self, most: usize) -> Reply<'t> {
        let Self { api, version, .. } = *self;
        let mut writer = Writer::frame(api.is_flexible(version));
        writer.i32(self.correlation_id);
        if api.has_reply_header_tags(version) {
            writer.no_tags();
        }
        let (code, text) = (ErrorCode(0), None);
        Reply { api, version, code, text, fails_acknowledgements: false, most, writer }
    }
}

struct Reply<'a> {
    api: Api,
    version: i16,
    code: ErrorCode,
    text: Option<&'a str>,
    /// The code is also that of the acknowledgements which a ShareFetch carries.
    fails_acknowledgements: bool,
    most: usize,
    writer: Writer,
}

impl Reply<'_> {
    /// `asked` is the part of the request that the struct answers.
    fn write_struct(
        &mut self,
        fields: &'static [Field],
        asked: Option<Value<'_>>,
        is_entry: bool,
    ) -> Option<()> {
        let fields = untagged(fields, self.version);
        let has_code = fields.clone().any(|field| field.role == Some(Role::Error));
        let is_for_topics = is_about_topics(self.code)
            && fields.clone().any(|field| self.reaches_topics(field, asked));
        let fails_entries = !has_code || is_for_topics || self.repeats_code(is_entry);
        for field in fields {
            // A Fetch that fails in its partitions ends its session, of which the broker missed a request.
            let may_echo = is_entry || (field.name == FieldName::SessionId && !is_for_topics);
            let echo = asked.filter(|_| may_echo).and_then(|asked| self.echo(field, asked));
            match (field.role, echo) {
                // Of a ShareFetch partition's two codes, this is not the fetch's.
                _ if field.name == FieldName::AcknowledgeErrorCode => {
                    let mut batches = asked?.get(FieldName::AcknowledgementBatches).entries();
                    let has_failed = self.fails_acknowledgements && batches.next().is_some();
                    self.writer.i16(if has_failed { self.code.0 } else { 0 });
                }
                _ if field.name == FieldName::AcknowledgeErrorMessage => self.write_unset(field)?,
                (Some(Role::Error), _) => {
                    self.writer.i16(if is_for_topics { 0 } else { self.code.0 });
                }
                (Some(Role::ErrorText), _) => match self.text.filter(|_| !is_for_topics) {
                    Some(text) => drop(self.writer.string(text.as_bytes())),
                    None => self.write_null_text(field),
                },
                (_, Some(echo)) if echo.is_null() => self.write_null_text(field),
                (_, Some(echo)) => drop(self.writer.raw(echo.raw())),
                _ if field.is_list && self.lists_entries(field, fails_entries) => {
                    self.write_entries(field, asked?)?;
                }
                _ => self.write_unset(field)?,
            }
        }
        self.writer.no_tags();
        (self.writer.len() <= self.most).then_some(())
    }

    fn write_entries(&mut self, list: &Field, asked: Value<'_>) -> Option<()> {
        let (request, mut count, mut result) = ((self.api, self.version), 0, Some(()));
        for_each_answered(request, list, asked, &mut |_| count += 1);
        self.writer.count(count);
        for_each_answered(request, list, asked, &mut |entry| {
            result = result.and_then(|()| self.write_struct(list.members, Some(entry), true));
        });
        result
    }

    fn write_null_text(&mut self, field: &Field) {
        if field.is_nullable(self.version) {
            self.writer.null_string()
        } else {
            self.writer.string(b"")
        };
    }

    /// Writes what a broker does for a field of which it knows nothing.
    fn write_unset(&mut self, field: &Field) -> Option<()> {
        let default = unset_number(self.api, field);
        let is_null = default.is_none() && field.is_nullable(self.version);
        match field.kind {
            _ if field.is_list && is_null => self.writer.null_array(),
            _ if field.is_list => self.writer.count(0),
            Kind::Text if is_null => self.writer.null_string(),
            Kind::Text => self.writer.string(unset_text(self.api, field)),
            Kind::Bytes | Kind::Records => self.writer.count(0),
            Kind::Struct if is_null => self.writer.raw(&[0xff]),
            Kind::Struct => {
                if has_marker(field, self.version) {
                    self.writer.raw(&[1]);
                }
                return self.write_struct(field.members, None, false);
            }
            fixed => {
                let bytes = i128::from(default.unwrap_or(0)).to_be_bytes();
                self.writer.raw(bytes.get(bytes.len() - usize::from(fixed.width()?)..)?)
            }
        };
        Some(())
    }

    /// What `field` repeats from the request's entry, by which the client matches the two.
    fn echo<'a>(&self, field: &Field, asked: Value<'a>) -> Option<Value<'a>> {
        use FieldName::{Entity, Name, ProducerId, SessionId, User};
        let is_it = |value: &Value<'_>| match (field.role, self.api, field.name) {
            (Some(_), ..) => !field.is_list && !value.is_list && value.field.role == field.role,
            (_, Api::FETCH, SessionId)
            | (_, Api::WRITE_TXN_MARKERS, ProducerId)
            | (_, Api::ALTER_CLIENT_QUOTAS, Entity) => value.field.name == field.name,
            (_, Api::ALTER_USER_SCRAM_CREDENTIALS, User) => value.field.name == Name,
            _ => false,
        };
        // An entry may be a bare name or index.
        [asked].into_iter().chain(asked.fields()).find(is_it)
    }

    /// Whether `list` has an entry for each of the request's, and is not left empty.
    fn lists_entries(&self, list: &Field, fails_entries: bool) -> bool {
        match self.api {
            Api::LIST_PARTITION_REASSIGNMENTS => list.kind == Kind::Struct,
            // Its entries are directories, which the request does not name.
            Api::DESCRIBE_LOG_DIRS => false,
            _ => fails_entries && self.has_codes(list),
        }
    }

    /// Whether `field` holds error codes.
    fn has_codes(&self, field: &Field) -> bool {
        field.role == Some(Role::Error)
            || untagged(field.members, self.version).any(|member| self.has_codes(member))
    }

    /// Whether `field` can carry the code for topics or partitions that `asked` names.
    fn reaches_topics(&self, field: &Field, asked: Option<Value<'_>>) -> bool {
        let mut reaches = false;
        if let Some(asked) = asked
            .filter(|_| field.is_list && self.has_codes(field) && self.lists_entries(field, true))
        {
            for_each_answered((self.api, self.version), field, asked, &mut |entry| {
                reaches = reaches
                    || matches!(
                        field.subject(self.version),
                        Some(Subject::Topic | Subject::Partition)
                    )
                    || untagged(field.members, self.version)
                        .any(|inner| self.reaches_topics(inner, Some(entry)));
            });
        }
        reaches
    }

    /// Whether the entries are failed one by one although the reply has a code for them all.
    fn repeats_code(&self, is_entry: bool) -> bool {
        match self.api {
            Api::FETCH => self.version < super::fetch::TOPIC_IDS_SINCE,
            Api::METADATA
            | Api::ELECT_LEADERS
            | Api::ALTER_PARTITION_REASSIGNMENTS
            | Api::DESCRIBE_USER_SCRAM_CREDENTIALS => !is_entry,
            _ => false,
        }
    }
}

/// Visits the entries under `asked` that the reply's `list` answers, one for one.
fn for_each_answered<'a>(
    (api, version): (Api, i16),
    list: &Field,
    asked: Value<'a>,
    visit: &mut dyn FnMut(Value<'a>),
) {
    let subject = list.subject(version);
    let mut lists = asked.fields().filter(|value| value.is_list);
    match api {
        // Each user is answered once, however many of its credentials change.
        Api::ALTER_USER_SCRAM_CREDENTIALS => {
            let mut users = BTreeSet::new();
            let changes = lists.flat_map(|list| list.entries());
            changes.filter(|it| users.insert(it.get(FieldName::Name).bytes())).for_each(visit);
        }
        // The request groups its topics by directory, and the reply does not.
        Api::ALTER_REPLICA_LOG_DIRS if subject == Some(Subject::Topic) => {
            let directories = asked.get(FieldName::Dirs).entries();
            directories.flat_map(|it| it.get(FieldName::Topics).entries()).for_each(visit);
        }
        // The first that fits, since a Fetch's second list of topics is of those to forget.
        _ => {
            let found = lists.find(|it| subject.is_none() || it.field.subject(version) == subject);
            found.iter().flat_map(Value::entries).for_each(visit);
        }
    }
}

/// A broker gives these codes for a topic or a partition, and clients look for them only there.
fn is_about_topics(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::OFFSET_OUT_OF_RANGE
            | ErrorCode::CORRUPT_MESSAGE
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::LEADER_NOT_AVAILABLE
            | ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::REPLICA_NOT_AVAILABLE
            | ErrorCode::INVALID_TOPIC_EXCEPTION
            | ErrorCode::TOPIC_AUTHORIZATION_FAILED
            | ErrorCode::KAFKA_STORAGE_ERROR
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::UNKNOWN_LEADER_EPOCH
            | ErrorCode::UNSUPPORTED_COMPRESSION_TYPE
            | ErrorCode::OFFSET_NOT_AVAILABLE
            | ErrorCode::UNSTABLE_OFFSET_COMMIT
            | ErrorCode::UNKNOWN_TOPIC_ID
    )
}

/// A field's value in an error reply, which is mostly its default. `None` stands for null.
fn unset_number(api: Api, field: &Field) -> Option<i64> {
    use FieldName::*;
    match (api, field.name) {
        (Api::PRODUCE, BaseOffset)
        | (Api::FETCH, HighWatermark)
        | (Api::OFFSET_FETCH, CommittedOffset)
        | (Api::FIND_COORDINATOR, NodeId | Port)
        | (Api::DELETE_RECORDS, LowWatermark)
        | (Api::INIT_PRODUCER_ID, ProducerEpoch)
        | (Api::CREATE_DELEGATION_TOKEN, IssueTimestampMs | ExpiryTimestampMs | MaxTimestampMs) => {
            Some(-1)
        }
        (Api::JOIN_GROUP, ProtocolName) | (Api::DESCRIBE_CLIENT_QUOTAS, Entries) => None,
        _ => field.default,
    }
}

fn unset_text(api: Api, field: &Field) -> &'static [u8] {
    use FieldName::*;
    match (api, field.name) {
        (Api::CREATE_DELEGATION_TOKEN, PrincipalType | TokenRequesterPrincipalType) => b"User",
        (Api::CREATE_DELEGATION_TOKEN, PrincipalName | TokenRequesterPrincipalName) => b"ANONYMOUS",
        _ => b"",
    }
}
