//! What each setting comes to in the end, and which layer decided it.

use clap::{Arg, ArgAction};

use super::layers::{Given, Value};
use super::{Loaded, definitions};
use crate::setting::MayHoldSecret;

pub(crate) struct Effective {
    /// Its heading in `--help`.
    pub topic: Option<String>,
    pub name: String,
    pub value: Shown,
    pub origin: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Shown {
    Unset,
    Hidden,
    PartlyHidden(String),
    One(String),
    List(Vec<String>),
}

impl Loaded {
    /// Grouped by topic, as in `--help`.
    pub fn effective(&self) -> Vec<Effective> {
        let definitions = definitions();
        let mut settings: Vec<_> = definitions.get_arguments().map(|arg| self.one(arg)).collect();
        let topics: Vec<_> = settings.iter().map(|setting| setting.topic.clone()).collect();
        settings.sort_by_key(|setting| topics.iter().position(|topic| *topic == setting.topic));
        settings
    }

    fn one(&self, arg: &Arg) -> Effective {
        let name = arg.get_long().unwrap_or_default();
        let (value, origin) = match self.layers.given.get(name) {
            Some(Given { value: Value::Secret(source), .. }) => (Shown::Hidden, source.to_string()),
            Some(Given { value: Value::Words(words), origin }) => {
                (show(arg, words.clone()), origin.to_string())
            }
            None => {
                let words = arg.get_default_values().iter().map(|word| word.display().to_string());
                (show(arg, words.collect()), "default".to_owned())
            }
        };
        let topic = arg.get_help_heading().map(str::to_owned);
        Effective { topic, name: name.to_owned(), value, origin }
    }
}

fn show(arg: &Arg, words: Vec<String>) -> Shown {
    let Some(last) = words.last().cloned() else { return Shown::Unset };
    match arg.get::<MayHoldSecret>().map(|MayHoldSecret(safe_part)| safe_part(&last)) {
        Some(None) => Shown::Hidden,
        Some(Some(safe)) if safe.contains("[hidden]") => Shown::PartlyHidden(safe),
        Some(Some(safe)) => Shown::One(safe),
        None if matches!(arg.get_action(), ArgAction::Append) => Shown::List(words),
        None => Shown::One(last),
    }
}
