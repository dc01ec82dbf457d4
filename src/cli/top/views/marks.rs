//! Which of the doctor's rules each client id, topic or group breaks now.

use std::collections::{BTreeSet, HashMap};

use super::Look;
use super::cells::{name, or_dash};
use crate::admin::usage::Finding;
use crate::cli::text::{Span, Tone};
use crate::cli::top::activity::Activity;

#[derive(Default)]
pub(super) struct Marks<'a>(BTreeSet<&'a str>);

pub(super) fn by_name<'a>(
    activity: &'a Activity,
    name: impl Fn(&'a Finding) -> Option<&'a str>,
) -> HashMap<&'a str, Marks<'a>> {
    let mut marks = HashMap::<_, Marks<'_>>::new();
    for finding in activity.status.findings.iter().filter(|finding| finding.until.is_none()) {
        if let Some(name) = name(finding) {
            marks.entry(name).or_default().0.insert(&finding.rule);
        }
    }
    marks
}

impl Marks<'_> {
    /// The row's name, which stands out even where there is no room for the rules.
    pub fn name(&self, text: &str, look: Look) -> Span {
        name(if self.0.is_empty() { Tone::Plain } else { Tone::Warning }, text, look)
    }

    pub fn rules(&self, look: Look) -> Span {
        if self.0.is_empty() {
            return or_dash(None::<&str>);
        }
        name(Tone::Warning, &Vec::from_iter(self.0.iter().copied()).join(","), look)
    }
}
