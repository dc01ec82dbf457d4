//! The JSON lines of `/tap` and its query, which `weir tap` also uses. Their names are a promise.

use serde::{Deserialize, Serialize};

use crate::wire::Api;

pub(crate) const LINES_TYPE: &str = "application/x-ndjson";

/// One request and its reply.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Exchange {
    /// When the request began to arrive, in RFC 3339 and UTC.
    pub time: String,
    pub client_id: String,
    /// These two are as in `/status`.
    pub principal: String,
    pub connection: u64,
    /// `None` for a seed that is not known as a broker.
    pub broker: Option<i32>,
    pub api: String,
    pub version: i16,
    pub topics: Vec<String>,
    /// Whether it names too many topics for all to be listed.
    pub more_topics: bool,
    pub group: Option<String>,
    /// `None` for an API that carries none.
    pub records: Option<u64>,
    /// The sum of the next two.
    pub bytes: u64,
    pub request_bytes: u64,
    pub reply_bytes: u64,
    /// Until the outcome, with any wait in weir.
    pub seconds: f64,
    /// Kafka's names, each once.
    pub errors: Vec<String>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Answered,
    /// A Produce with acks=0, which gets no reply.
    Sent,
    /// The connection closed first.
    #[default]
    Closed,
}

/// Stands where lines are missing because the watcher was too slow.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Gap {
    pub lost: u64,
}

/// The exchanges that a watcher asks for. They must fit one of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub(crate) struct Selection {
    /// Only these client ids. `*` stands for any text (repeatable)
    #[arg(long = "client", value_name = "PATTERN")]
    pub clients: Vec<String>,

    /// Only requests that name such a topic, or whose reply does (repeatable)
    #[arg(long = "topic", value_name = "PATTERN")]
    pub topics: Vec<String>,

    /// Only requests that name such a group (repeatable)
    #[arg(long = "group", value_name = "PATTERN")]
    pub groups: Vec<String>,

    /// Only this API, such as Produce or OffsetCommit (repeatable)
    #[arg(long = "api", value_name = "NAME", value_delimiter = ',', value_parser = api_named)]
    pub apis: Vec<Api>,

    /// Only requests that got an error, or whose connection closed before the reply
    #[arg(long)]
    pub errors: bool,
}

impl Selection {
    pub fn to_query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let lists = [("client", &self.clients), ("topic", &self.topics), ("group", &self.groups)];
        for (key, patterns) in lists {
            query.extend_pairs(patterns.iter().map(|pattern| (key, pattern)));
        }
        query.extend_pairs(self.apis.iter().map(|api| ("api", api.to_string())));
        query.extend_pairs(self.errors.then_some(("errors", "true"))).finish()
    }

    pub fn from_query(query: &str) -> Result<Self, String> {
        let mut selection = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            match (&*key, &*value) {
                ("client", _) => selection.clients.push(value.into()),
                ("topic", _) => selection.topics.push(value.into()),
                ("group", _) => selection.groups.push(value.into()),
                ("api", names) => {
                    for name in names.split(',') {
                        selection.apis.push(api_named(name)?);
                    }
                }
                ("errors", "" | "true" | "1") => selection.errors = true,
                ("errors", "false" | "0") => selection.errors = false,
                ("errors", _) => return Err("write errors=true or errors=false".to_owned()),
                _ => return Err(format!("{key:?} is not client, topic, group, api or errors")),
            }
        }
        Ok(selection)
    }
}

/// Takes `OffsetCommit`, `offset-commit` and `OFFSET_COMMIT` alike.
fn api_named(text: &str) -> Result<Api, String> {
    let plain = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
    let (wanted, mut nearest) = (plain(text), (0.0, Api::PRODUCE));
    for api in (0..Api::SLOTS).map(Api::in_slot).filter(|api| api.is_known()) {
        let name = plain(&api.to_string());
        if name == wanted {
            return Ok(api);
        }
        let likeness = strsim::jaro_winkler(&name, &wanted);
        nearest = if likeness > nearest.0 { (likeness, api) } else { nearest };
    }
    Err(format!("{text:?} is not one of Kafka's APIs: did you mean {}?", nearest.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_survives_its_query() {
        let selection = Selection {
            clients: vec!["a&b=c d*".into(), String::new()],
            topics: vec!["注文,+".into()],
            groups: vec!["%41#".into()],
            apis: vec![Api::FETCH, Api::OFFSET_COMMIT],
            errors: true,
        };
        assert_eq!(Selection::from_query(&selection.to_query()), Ok(selection));
    }

    #[test]
    fn an_api_may_be_spelt_as_any_tool_spells_it() {
        for name in ["OffsetCommit", "offset-commit", " OFFSET_COMMIT"] {
            assert_eq!(api_named(name), Ok(Api::OFFSET_COMMIT));
        }
        assert!(api_named("Prodcue").unwrap_err().ends_with("did you mean Produce?"));
    }
}
