//! What weir's tables say of a message: the fields of two releases merged, each with its role.

use super::schema::{self, Schema, includes};

/// A set of versions, with a bit for each.
pub type Versions = u32;

pub fn versions(range: &str) -> Versions {
    (0..32).filter(|&version| includes(range, version)).map(|version| 1 << version).sum()
}

pub struct Field {
    pub name: String,
    /// The type of the field or of its elements: a primitive's name, or `record` for a struct.
    pub kind: String,
    pub is_list: bool,
    pub versions: Versions,
    pub nullable: Versions,
    pub default: String,
    pub role: Option<&'static str>,
    pub tag: Option<String>,
    pub members: Vec<Field>,
}

/// The fields of `latest`, and those of the low versions that only `previous` has.
pub fn fields_of(latest: &Schema, previous: Option<&Schema>) -> Vec<Field> {
    let mut fields = convert(latest, &latest.fields, false);
    if let Some(previous) = previous {
        let dropped = (1 << latest.versions().next().expect("a version")) - 1;
        let old = || convert(previous, &previous.fields, false);
        restore(&mut fields, old(), dropped);
        for version in previous.versions().filter(|version| dropped & 1 << version != 0) {
            assert_eq!(shape(&fields, version), shape(&old(), version), "{}", latest.name);
        }
    }
    fields
}

fn convert(message: &Schema, fields: &[schema::Field], is_in_topic: bool) -> Vec<Field> {
    let is_topic = |field| matches!(role(message, field, false), Some("Topic" | "TopicId"));
    let is_in_topic = is_in_topic || fields.iter().any(is_topic);
    let convert_one = |field: &schema::Field| {
        let members = convert(message, message.members(field), is_in_topic);
        let default = field.default.as_ref().map(|value| value.to_string()).unwrap_or_default();
        Field {
            name: field.name[..1].to_uppercase() + &field.name[1..],
            kind: if members.is_empty() { field.element() } else { "record" }.to_owned(),
            is_list: field.kind.starts_with("[]"),
            versions: versions(&field.versions),
            nullable: versions(&field.nullable_versions),
            default: default.trim_matches('"').to_owned(),
            role: role(message, field, is_in_topic),
            tag: field.tag.as_ref().map(|tag| tag.to_string().trim_matches('"').to_owned()),
            members,
        }
    };
    // Of the tagged fields weir keeps only the list of brokers.
    let (kept, skipped): (Vec<_>, Vec<_>) = fields
        .iter()
        .map(convert_one)
        .partition(|it| it.tag.is_none() || it.name == "NodeEndpoints");
    for field in skipped {
        assert!(!has_name(&field), "{}.{} is tagged, so weir skips it", message.name, field.name);
    }
    kept
}

/// Whether it names something that a client needs a right to.
fn has_name(field: &Field) -> bool {
    matches!(field.role, Some("Topic" | "TopicId" | "Group" | "Transaction" | "TypedName"))
        || field.members.iter().any(has_name)
}

/// The variant of weir's `Role`. The schemas mark most names with an entity type, but not all.
fn role(message: &Schema, field: &schema::Field, is_in_topic: bool) -> Option<&'static str> {
    let finds_coordinator = message.name.starts_with("FindCoordinator");
    Some(match (field.entity_type.as_str(), field.kind.as_str(), field.name.as_str()) {
        ("topicName", ..) => "Topic",
        ("groupId", ..) | (_, "string", "GroupId") => "Group",
        ("transactionalId", ..) => "Transaction",
        (_, "uuid", "TopicId") => "TopicId",
        (_, "int32", "Index" | "Partition" | "PartitionId" | "PartitionIndex")
        | (_, "[]int32", "Partitions" | "PartitionIndexes")
            if is_in_topic =>
        {
            "Partition"
        }
        (_, "int16", name) if name.ends_with("ErrorCode") => "Error",
        (_, "string", name) if name.ends_with("ErrorMessage") => "ErrorText",
        (_, "int32", "ThrottleTimeMs") => "Throttle",
        (_, "int8", "ResourceType" | "ResourceTypeFilter" | "KeyType") => "NameType",
        (_, "string", "ResourceName" | "ResourceNameFilter") => "TypedName",
        (_, _, "Key" | "CoordinatorKeys") if finds_coordinator => "TypedName",
        _ => return None,
    })
}

/// Puts back, each after the field that it followed, the fields that left with `dropped` versions.
fn restore(fields: &mut Vec<Field>, old: Vec<Field>, dropped: Versions) {
    let mut next = 0;
    for old in old.into_iter().filter(|old| old.versions & dropped != 0) {
        if let Some(index) = fields.iter().position(|field| field.name == old.name) {
            restore(&mut fields[index].members, old.members, dropped);
            next = index + 1;
        } else {
            fields.insert(next, Field { versions: old.versions & dropped, ..old });
            next += 1;
        }
    }
}

/// All that decides the bytes of one version.
fn shape(fields: &[Field], version: i16) -> String {
    let present = fields.iter().filter(|field| field.versions & 1 << version != 0);
    let describe = |field: &Field| {
        let Field { name, kind, is_list, members, .. } = field;
        format!("{name} {kind} {is_list} [{}] ", shape(members, version))
    };
    present.map(describe).collect()
}
