//! Turns the `spring.kafka.*` lines of a Spring Boot file into those of a Java client.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Result, bail};

use super::names::{self, Meaning};
use super::syntax::{self, Line};

const PREFIX: &str = "spring.kafka.";
const CLIENTS: [&str; 4] = ["producer.", "consumer.", "admin.", "streams."];

/// A file that has Kafka's own names as well is read by those.
pub(super) fn is_springs(lines: &[Line]) -> bool {
    let is_plain =
        |line: &Line| ["bootstrap.servers", "security.protocol"].contains(&line.name.as_str());
    lines.iter().any(|line| line.name.starts_with(PREFIX)) && !lines.iter().any(is_plain)
}

pub(super) fn translate(lines: &[Line]) -> Result<Vec<Line>> {
    let mut translated = Vec::new();
    for line in lines.iter().chain(&overrides()) {
        let Some(name) = line.name.strip_prefix(PREFIX) else {
            // Another framework's security settings are still refused.
            let is_deciding = names::behind_a_prefix(&line.name).is_some();
            translated.extend(is_deciding.then(|| ((false, ""), line.clone())));
            continue;
        };
        let client = CLIENTS.into_iter().find(|client| name.starts_with(client)).unwrap_or("");
        let name = name[client.len()..].replace('[', ".").replace(']', "").replace("..", ".");
        let mut raw = syntax::fill_in(&line.raw, |inside| placeholder(inside, lines));
        let native = name.strip_prefix("properties.");
        let name = native.or_else(|| names::spelt_loosely(&name)).unwrap_or(&name).to_owned();
        if name.starts_with("jaas.options.") || name == "ssl.bundle" {
            bail!(
                "line {}: weir cannot honour {PREFIX}{name}: give Kafka's own setting under {PREFIX}properties",
                line.number
            );
        }
        if native.is_none() && name.starts_with("ssl.") && name.ends_with(".location") {
            if raw.starts_with("classpath") {
                bail!("line {}: weir has no class path: give the store as file:PATH", line.number);
            }
            raw = ["file://", "file:", "file\\:"]
                .iter()
                .fold(raw, |raw, scheme| raw.trim_start_matches(scheme).to_owned());
        }
        translated.push(((native.is_some(), client), Line { name, raw, ..line.clone() }));
    }
    // A line under `properties` overrides Spring's own name for the same setting.
    translated.sort_by_key(|&((is_native, _), _)| is_native);
    let by_client: BTreeMap<_, _> = translated
        .iter()
        .filter(|(_, line)| matches!(names::property(&line.name), Ok(Meaning::Read(_))))
        .map(|((_, client), line)| ((&line.name, *client), line))
        .collect();
    for (one, other) in by_client.values().zip(by_client.values().skip(1)) {
        if one.name == other.name && one.raw != other.raw {
            bail!(
                "lines {} and {} give different clients a different {}, and weir connects in one way: keep one",
                one.number.min(other.number),
                one.number.max(other.number),
                one.name
            );
        }
    }
    Ok(translated.into_iter().map(|(_, line)| line).collect())
}

/// In Spring, a variable such as `SPRING_KAFKA_BOOTSTRAP_SERVERS` overrides the file. It counts as
/// line 0.
fn overrides() -> Vec<Line> {
    let line = |(name, value): (OsString, OsString)| {
        let written = name.into_string().ok().filter(|name| name.starts_with("SPRING_KAFKA_"))?;
        let raw = value.to_string_lossy().replace('\\', "\\\\");
        Some(Line { number: 0, name: syntax::canonical(&written), written, raw })
    };
    std::env::vars_os().filter_map(line).collect()
}

/// `${NAME}` or `${NAME:default}`, from a variable or another line. The result keeps its escapes.
fn placeholder(inside: &str, lines: &[Line]) -> Option<String> {
    let (name, default) =
        inside.split_once(':').map_or((inside, None), |(name, it)| (name, Some(it)));
    let variable = |name: &str| Some(std::env::var(name).ok()?.replace('\\', "\\\\"));
    variable(name)
        .or_else(|| variable(&name.to_uppercase().replace(['.', '-'], "_")))
        .or_else(|| Some(lines.iter().rfind(|line| line.written == name)?.raw.clone()))
        .or_else(|| default.map(str::to_owned))
}
