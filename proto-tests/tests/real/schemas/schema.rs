//! Kafka's message schemas, read from its client jar, and sample messages written from them.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use bytes::BufMut;
use proto_tests::kafka::Release;
use serde::Deserialize;
use tempfile::TempDir;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schema {
    pub name: String,
    pub api_key: Option<i16>,
    #[serde(default)]
    pub listeners: Vec<String>,
    valid_versions: String,
    #[serde(default)]
    pub flexible_versions: String,
    #[serde(default)]
    pub fields: Vec<Field>,
    #[serde(default)]
    common_structs: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    #[serde(default, rename = "type")]
    pub kind: String,
    pub versions: String,
    #[serde(default)]
    tagged_versions: String,
    #[serde(default)]
    pub nullable_versions: String,
    #[serde(default)]
    pub entity_type: String,
    /// A number, which some schemas put in quotes.
    pub tag: Option<serde_json::Value>,
    pub default: Option<serde_json::Value>,
    #[serde(default)]
    fields: Vec<Field>,
}

impl Schema {
    pub fn all_of(release: &str) -> Vec<Self> {
        let unpacked = TempDir::new().unwrap();
        let jar = Release::get(release).jar("kafka-clients");
        let mut unpack = Command::new("jar");
        unpack.arg("xf").arg(jar).arg("common/message").current_dir(&unpacked);
        assert!(unpack.status().expect("run jar, from the JDK").success());

        let files = fs::read_dir(unpacked.path().join("common/message")).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        let parse = |path: PathBuf| {
            let text = fs::read_to_string(&path).unwrap();
            let json: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
            // By way of a `Value`, because a schema of 3.9 repeats a key.
            let schema = serde_json::from_str(&json).and_then(serde_json::from_value);
            schema.unwrap_or_else(|why| panic!("{}: {why}", path.display()))
        };
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).map(parse).collect()
    }

    pub fn versions(&self) -> impl Iterator<Item = i16> {
        (0..100).filter(|&version| includes(&self.valid_versions, version))
    }

    /// The path of each field that holds an address or a part of one, such as `Brokers.Host`.
    pub fn address_fields(&self) -> Vec<String> {
        self.addresses_among(&self.fields, "")
    }

    /// The header's tags and a body with every field, and one element in every array.
    pub fn sample(&self, version: i16, cluster_id: &str, address: SocketAddr) -> Vec<u8> {
        let is_flexible = includes(&self.flexible_versions, version);
        let sample = Sample { schema: self, version, is_flexible, cluster_id, address };
        let mut bytes = if is_flexible { vec![0] } else { vec![] };
        sample.put_struct(&mut bytes, &self.fields);
        bytes
    }

    fn addresses_among(&self, fields: &[Field], prefix: &str) -> Vec<String> {
        let within = |field: &Field| {
            let path = format!("{prefix}{}", field.name);
            match self.members(field) {
                [] if field.is_address() => vec![path],
                members => self.addresses_among(members, &format!("{path}.")),
            }
        };
        fields.iter().flat_map(within).collect()
    }

    pub fn members<'a>(&'a self, field: &'a Field) -> &'a [Field] {
        let common = self.common_structs.iter().find(|common| common.name == field.element());
        &common.unwrap_or(field).fields
    }
}

impl Field {
    pub fn element(&self) -> &str {
        self.kind.trim_start_matches("[]")
    }

    fn is_address(&self) -> bool {
        let name = self.name.to_lowercase();
        let name = name.trim_end_matches('s');
        let texts = ["host", "hostname", "addre", "addresse", "endpoint", "server", "url", "uri"];
        name.ends_with("port")
            || self.element() == "string" && texts.iter().any(|word| name.ends_with(word))
    }
}

/// Whether a range such as `3+`, `0-2`, `1` or `none` has `version` in it.
pub fn includes(range: &str, version: i16) -> bool {
    let (first, last) = match range.strip_suffix('+') {
        Some(first) => (first, "99"),
        None => range.split_once('-').unwrap_or((range, range)),
    };
    first.parse().is_ok_and(|first: i16| (first..=last.parse().unwrap()).contains(&version))
}

/// A string is its field's name. Most numbers are 1: that asks for an acknowledgement, and
/// names broker 1.
struct Sample<'a> {
    schema: &'a Schema,
    version: i16,
    is_flexible: bool,
    cluster_id: &'a str,
    address: SocketAddr,
}

impl Sample<'_> {
    fn put_struct(&self, bytes: &mut Vec<u8>, fields: &[Field]) {
        let present = fields.iter().filter(|field| includes(&field.versions, self.version));
        let (mut tagged, plain): (Vec<_>, Vec<_>) =
            present.partition(|field| includes(&field.tagged_versions, self.version));
        for field in plain {
            self.put_field(bytes, field);
        }
        if !self.is_flexible {
            return;
        }
        let tag = |field: &Field| -> u8 {
            field.tag.as_ref().expect("a tag").to_string().trim_matches('"').parse().unwrap()
        };
        tagged.sort_by_key(|field| tag(field));
        bytes.put_u8(short_varint(tagged.len()));
        for field in tagged {
            let mut value = vec![];
            self.put_field(&mut value, field);
            bytes.extend([tag(field), short_varint(value.len())]);
            bytes.extend(value);
        }
    }

    fn put_field(&self, bytes: &mut Vec<u8>, field: &Field) {
        let is_array = field.kind.starts_with("[]");
        if is_array {
            self.put_length(bytes, 1, 4);
        }
        let number = match field.name.as_str() {
            "Port" => self.address.port().into(),
            name if name.ends_with("ErrorCode") => 0,
            // In an ACL, 1 stands for "any", which only a filter may have.
            "ResourceType" | "ResourcePatternType" | "Operation" | "PermissionType" => 3,
            _ => 1,
        };
        match field.element() {
            "bool" | "int8" => bytes.put_uint(number, 1),
            "int16" | "uint16" => bytes.put_uint(number, 2),
            "int32" => bytes.put_uint(number, 4),
            "int64" | "float64" => bytes.put_uint(number, 8),
            "uuid" => bytes.put_u128(1),
            "bytes" | "records" => self.put_length(bytes, 0, 4),
            "string" if field.is_address() => self.put_text(bytes, &self.address.ip().to_string()),
            "string" if field.name == "ClusterId" => self.put_text(bytes, self.cluster_id),
            "string" => self.put_text(bytes, &field.name),
            _ => {
                if !is_array && includes(&field.nullable_versions, self.version) {
                    bytes.put_u8(1);
                }
                self.put_struct(bytes, self.schema.members(field));
            }
        }
    }

    fn put_text(&self, bytes: &mut Vec<u8>, text: &str) {
        self.put_length(bytes, text.len(), 2);
        bytes.put(text.as_bytes());
    }

    fn put_length(&self, bytes: &mut Vec<u8>, length: usize, classic_width: usize) {
        if self.is_flexible {
            bytes.put_u8(short_varint(length + 1));
        } else {
            bytes.put_uint(length as u64, classic_width);
        }
    }
}

fn short_varint(value: usize) -> u8 {
    i8::try_from(value).expect("a varint of one byte") as u8
}
