//! The system properties that a Java client would be started with.

use std::path::PathBuf;

/// As Kafka's scripts and the JVM take them. The first that has the property counts.
const VARIABLES: [&str; 4] = ["KAFKA_OPTS", "JAVA_OPTS", "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS"];

/// The file that `-Dproperty=FILE` names.
pub(crate) fn file(property: &str) -> Option<PathBuf> {
    let option = format!("-D{property}=");
    VARIABLES.iter().find_map(|name| {
        let options = std::env::var(name).ok()?;
        let path = options.split_whitespace().rev().find_map(|it| it.strip_prefix(&option))?;
        // A second `=` tells Java to read no other file.
        Some(path.trim_matches(['=', '"', '\'']).trim_start_matches("file:").into())
    })
}
