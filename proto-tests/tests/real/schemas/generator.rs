//! Writes `src/wire/generated` from Kafka's schemas, and checks that what is committed is current.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use proto_tests::kafka::Release;

use super::layout::{Field, Versions, fields_of, versions};
use super::schema::Schema;

const COMMAND: &str = "REGENERATE=1 proto-tests/run --test real generated_tables";
const WIDTH: usize = 100;

struct Api {
    key: i16,
    name: String,
    last_version: i16,
    first_flexible: Option<u32>,
    /// Its request and its reply, if a broker takes it from clients.
    messages: Option<[Vec<Field>; 2]>,
}

#[test]
fn the_generated_tables_are_current() {
    let schemas = Schema::all_of(Release::LATEST);
    let apis = apis(&schemas, &Schema::all_of(Release::PREVIOUS));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../src/wire/generated");
    let (latest, previous) = (Release::LATEST, Release::PREVIOUS);
    let files = [
        ("apis.rs", "Every API's key, name and versions.", api_table(&apis)),
        ("errors.rs", "Every error code and its name.", error_table()),
        ("messages.rs", "The fields of each API that clients use.", messages(&apis)),
        ("names.rs", "The name of every field.", names(&apis)),
        (
            "error_replies.txt",
            "Requests, and how Kafka fails them.",
            error_replies(&apis, &schemas),
        ),
    ];
    for (file, summary, code) in files {
        let text = format!(
            "//! {summary}\n//!\n\
             //! Generated from Kafka {latest} and {previous}. Do not edit, but run:\n\
             //! `{COMMAND}`\n\n{code}"
        );
        if env::var_os("REGENERATE").is_some() {
            fs::write(folder.join(file), &text).unwrap();
        }
        let committed = fs::read_to_string(folder.join(file)).unwrap();
        assert!(committed == text, "src/wire/generated/{file} is stale. Run: {COMMAND}");
    }
}

fn apis(latest: &[Schema], previous: &[Schema]) -> Vec<Api> {
    fn find<'a>(schemas: &'a [Schema], key: i16, suffix: &str) -> Option<&'a Schema> {
        schemas.iter().find(|it| it.api_key == Some(key) && it.name.ends_with(suffix))
    }
    let describe = |key| {
        let request = find(latest, key, "Request").expect("no gap among the keys");
        // The schema of an API that has been removed has no versions.
        let is_removed = request.versions().next().is_none();
        let last_seen = if is_removed { find(previous, key, "Request").unwrap() } else { request };
        let flexible = versions(&last_seen.flexible_versions);
        let fields =
            |suffix| fields_of(find(latest, key, suffix).unwrap(), find(previous, key, suffix));
        Api {
            key,
            name: request.name.strip_suffix("Request").unwrap().to_owned(),
            last_version: last_seen.versions().last().unwrap(),
            first_flexible: (flexible != 0).then(|| flexible.trailing_zeros()),
            messages: (request.listeners.iter().any(|listener| listener == "broker"))
                .then(|| ["Request", "Response"].map(fields)),
        }
    };
    (0..=latest.iter().filter_map(|schema| schema.api_key).max().unwrap()).map(describe).collect()
}

fn api_table(apis: &[Api]) -> String {
    let (mut constants, mut rows) = (String::new(), String::new());
    for Api { key, name, last_version, first_flexible, .. } in apis {
        constants += &format!("    pub const {}: Self = Self({key});\n", shouted(name));
        rows += &format!("    ({name:?}, {last_version}, {first_flexible:?}),\n");
    }
    format!(
        "use crate::wire::Api;\n\n\
         #[allow(dead_code, reason = \"weir does not single out every API\")]\n\
         impl Api {{\n{constants}}}\n\n\
         /// By key: the name, the last version and the first flexible version.\n\
         pub(in crate::wire) static APIS: [(&str, i16, Option<i16>); {}] = [\n{rows}];\n",
        apis.len()
    )
}

fn error_table() -> String {
    let (mut constants, mut rows) = (String::new(), String::new());
    let printed = run_java("ErrorCodes.java", &[]);
    for (code, name) in printed.lines().map(|line| line.split_once(' ').unwrap()) {
        constants += &format!("    pub const {name}: Self = Self({code});\n");
        rows += &format!("    (ErrorCode({code}), {name:?}),\n");
    }
    format!(
        "use crate::wire::ErrorCode;\n\n\
         #[allow(dead_code, reason = \"weir does not single out every error\")]\n\
         impl ErrorCode {{\n{constants}}}\n\n\
         pub(in crate::wire) static ERRORS: &[(ErrorCode, &str)] = &[\n{rows}];\n"
    )
}

/// A line for each API and version: a request and its error reply, in hex and without lengths.
fn error_replies(apis: &[Api], schemas: &[Schema]) -> String {
    let mut requests = Vec::new();
    for Api { key, name, .. } in apis.iter().filter(|api| api.messages.is_some()) {
        let schema = schemas.iter().find(|it| it.name == format!("{name}Request")).unwrap();
        for version in schema.versions() {
            let (correlation_id, client_id) = ([0, 0, 0, 7], [0, 0]);
            let body = schema.sample(version, "cluster", ([127, 0, 0, 1], 9092).into());
            let head =
                [&key.to_be_bytes()[..], &version.to_be_bytes(), &correlation_id, &client_id];
            requests
                .push(head.concat().iter().chain(&body).map(|it| format!("{it:02x}")).collect());
        }
    }
    run_java("ErrorReplies.java", &requests)
}

/// Runs a program of this folder against the latest Kafka, and returns what it prints.
fn run_java(file: &str, arguments: &[String]) -> String {
    let source = format!("{}/tests/real/schemas/{file}", env!("CARGO_MANIFEST_DIR"));
    let mut java = Command::new("java");
    java.args(["-cp", &Release::get(Release::LATEST).libs(), &source]).args(arguments);
    let output = java.output().expect("run java");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn names(apis: &[Api]) -> String {
    fn collect(fields: &[Field], names: &mut BTreeSet<String>) {
        for field in fields {
            names.insert(field.name.clone());
            collect(&field.members, names);
        }
    }
    let mut names = BTreeSet::new();
    for fields in apis.iter().flat_map(|api| api.messages.iter().flatten()) {
        collect(fields, &mut names);
    }
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub(crate) enum FieldName {{\n{}}}\n",
        lines(names, 1)
    )
}

fn messages(apis: &[Api]) -> String {
    let (mut arms, mut tables) = (String::new(), String::new());
    for api in apis {
        let Some(messages) = &api.messages else { continue };
        let (name, all) = (shouted(&api.name), (2 << api.last_version) - 1);
        let [request, reply] = messages.each_ref().map(|fields| list(fields, all, 1));
        arms += &format!("        Api::{name} => {name},\n");
        tables += &format!(
            "\nconst {name}: Layouts = Layouts {{ request: &[\n{request}], reply: &[\n{reply}] }};\n"
        );
    }
    format!(
        "use super::names::FieldName::*;\nuse crate::wire::Api;\nuse crate::wire::schema::*;\n\n\
         pub(in crate::wire) fn layouts_of(api: Api) -> Option<Layouts> {{\n    \
         Some(match api {{\n{arms}        _ => return None,\n    }})\n}}\n{tables}"
    )
}

/// The fields of a struct that exists in the versions `within`.
fn list(fields: &[Field], within: Versions, depth: usize) -> String {
    let present = fields.iter().filter(|field| field.versions & within != 0);
    lines(present.map(|field| expression(field, within, depth)), depth)
}

fn expression(field: &Field, within: Versions, depth: usize) -> String {
    let Field { name, kind, .. } = field;
    let present = field.versions & within;
    let mut code = match list(&field.members, present, depth + 1).as_str() {
        "" => format!("{kind}({name})"),
        members => format!("{kind}({name}, &[\n{members}{}])", indent(depth)),
    };
    if field.is_list {
        code += ".list()";
    }
    match bounds(present) {
        _ if present == within => {}
        (first, last) if last == bounds(within).1 => code += &format!(".since({first})"),
        (first, last) => code += &format!(".between({first}, {last})"),
    }
    match field.nullable & present {
        0 => {}
        nullable if nullable == present => code += ".nullable()",
        nullable => code += &format!(".nullable_in{:?}", bounds(nullable)),
    }
    match field.default.as_str() {
        "" | "0" | "false" => {}
        "null" => code += ".or_null()",
        "true" => code += ".or(1)",
        number => code += &format!(".or({number})"),
    }
    if let Some(tag) = &field.tag {
        code += &format!(".tagged({tag})");
    }
    if let Some(role) = field.role {
        code += &format!(".is(Role::{role})");
    }
    code
}

fn bounds(versions: Versions) -> (u32, u32) {
    (versions.trailing_zeros(), versions.ilog2())
}

/// Fills lines with `items`. One that has several lines itself shares none of them.
fn lines(items: impl IntoIterator<Item = String>, depth: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line)
                if !line.contains('\n')
                    && !item.contains('\n')
                    && line.len() + item.len() + 2 <= WIDTH =>
            {
                *line += &format!(" {item},");
            }
            _ => lines.push(format!("{}{item},", indent(depth))),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn indent(depth: usize) -> String {
    "    ".repeat(depth)
}

/// `ListOffsets` as `LIST_OFFSETS`.
fn shouted(name: &str) -> String {
    let mut shouted = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !shouted.is_empty() {
            shouted.push('_');
        }
        shouted.push(letter.to_ascii_uppercase());
    }
    shouted
}
