//! Finds the `KafkaClient` section of a JAAS file.

use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};

const QUOTED: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;

/// The number of the section's first line, and what stands between its braces.
pub(super) fn client_section(text: &str) -> Result<(usize, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let comments = Regex::new(&format!(r"{QUOTED}|(//.*|/\*(?s:.*?)\*/)"))?;
    let text = comments.replace_all(&text, |found: &Captures<'_>| match found.get(1) {
        Some(comment) => " ".to_owned() + &"\n".repeat(comment.as_str().matches('\n').count()),
        None => found[0].to_owned(),
    });
    let section = Regex::new(&format!(r#"\bKafkaClient\s*\{{((?:{QUOTED}|[^}}"'])*)\}}"#))?;
    let body = section.captures(&text).and_then(|found| found.get(1));
    let body =
        body.context("it has no section `KafkaClient { … };`, or a quote in that is not closed")?;
    Ok((1 + text[..body.start()].matches('\n').count(), body.as_str().trim().to_owned()))
}
