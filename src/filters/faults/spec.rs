//! Reads a fault as it is typed: `KIND KEY=VALUE…`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use super::selector::Selector;
use super::trigger::Trigger;
use crate::units;
use crate::wire::{Api, ErrorCode};

const KINDS: [&str; 7] =
    ["error", "lose-reply", "delay", "throttle", "down", "freeze", "rebalance"];
#[rustfmt::skip]
const KEYS: [&str; 14] = [
    "code", "by", "api", "topic", "group", "client", "broker",
    "nth", "times", "every", "chance", "seed", "after", "for",
];
/// Keeps sums of times from overflowing the clock.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Spec {
    /// As it was typed, but for its white space.
    pub text: String,
    pub kind: Kind,
    pub selector: Selector,
    pub trigger: Trigger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Error(ErrorCode),
    LoseReply,
    Delay(Duration),
    Throttle(Duration),
    Down(Duration),
    Freeze(Duration),
    Rebalance,
}

impl Kind {
    /// How long each hit goes on, if it is an outage.
    pub fn outage(self) -> Option<Duration> {
        if let Self::Down(length) | Self::Freeze(length) = self { Some(length) } else { None }
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let example = "write KIND KEY=VALUE…, such as 'lose-reply api=Produce nth=3'";
        let (name, pairs) = words.split_first().ok_or(example)?;
        let name = one_of("kind of fault", name, KINDS.map(|kind| (kind, kind)))?;
        let mut keys = Keys::read(pairs)?;
        let kind = match name {
            "error" => Kind::Error(keys.need("code", "NOT_LEADER_OR_FOLLOWER", code)?),
            "lose-reply" => Kind::LoseReply,
            "delay" => Kind::Delay(keys.need("by", "2s", duration)?),
            "throttle" => Kind::Throttle(keys.need("by", "2s", duration)?),
            "down" => Kind::Down(keys.need("for", "10s", duration)?),
            "freeze" => Kind::Freeze(keys.need("for", "10s", duration)?),
            _ => Kind::Rebalance,
        };
        let (selector, mut trigger) = (keys.selector()?, keys.trigger()?);
        if let Some(key) = keys.0.keys().next() {
            return Err(format!("`{name}` takes no `{key}`"));
        }
        if kind == Kind::Rebalance && (!selector.apis.is_empty() || selector.topic.is_some()) {
            return Err("`rebalance` strikes at a member's heartbeat, so it takes no `api` or \
                        `topic`: choose by `group` or `client`"
                .into());
        }
        // These would otherwise follow one another without end.
        if (kind.outage().is_some() || kind == Kind::Rebalance) && !trigger.repeats() {
            trigger.times.get_or_insert(NonZeroU64::MIN);
        }
        Ok(Self { text: words.join(" "), kind, selector, trigger })
    }
}

/// The pairs that have not been used yet.
struct Keys<'a>(BTreeMap<&'static str, &'a str>);

type Parser<T> = fn(&str) -> Result<T, String>;

impl<'a> Keys<'a> {
    fn read(pairs: &[&'a str]) -> Result<Self, String> {
        let mut keys = BTreeMap::new();
        for pair in pairs {
            let (key, value) =
                pair.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or_else(|| {
                    format!(
                        "`{}` is not KEY=VALUE, with no space around the =",
                        pair.escape_debug()
                    )
                })?;
            let key = one_of("key", key, KEYS.map(|key| (key, key)))?;
            if keys.insert(key, value).is_some() {
                return Err(format!("`{key}` is given twice"));
            }
        }
        Ok(Self(keys))
    }

    fn take<T>(&mut self, key: &str, parse: Parser<T>) -> Result<Option<T>, String> {
        self.0
            .remove(key)
            .map(|value| parse(value).map_err(|why| format!("`{key}`: {why}")))
            .transpose()
    }

    fn need<T>(&mut self, key: &str, example: &str, parse: Parser<T>) -> Result<T, String> {
        self.take(key, parse)?
            .ok_or_else(|| format!("this kind needs `{key}`, such as {key}={example}"))
    }

    fn selector(&mut self) -> Result<Selector, String> {
        let pattern: Parser<_> = |text| Ok(text.to_owned());
        Ok(Selector {
            apis: self.take("api", |list| list.split(',').map(api).collect())?.unwrap_or_default(),
            topic: self.take("topic", pattern)?,
            group: self.take("group", pattern)?,
            client: self.take("client", pattern)?,
            broker: self.take("broker", |id| id.parse().map_err(|_| "use a node id".into()))?,
        })
    }

    fn trigger(&mut self) -> Result<Trigger, String> {
        let count: Parser<_> = |text| text.parse().map_err(|_| "use a whole number from 1".into());
        let chance = self.take("chance", chance)?;
        let seed =
            self.take("seed", |text| text.parse().map_err(|_| "use a whole number".into()))?;
        if seed.is_some() && chance.is_none() {
            return Err("`seed` goes with `chance`".into());
        }
        Ok(Trigger {
            nth: self.take("nth", count)?,
            times: self.take("times", count)?,
            every: self.take("every", count)?,
            after: self
                .take("after", |text| Ok(units::duration(text)?.min(LONGEST)))?
                .unwrap_or_default(),
            window: self.take("for", duration)?,
            seed: seed.unwrap_or(0),
            chance,
        })
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    Ok(units::positive_duration(text)?.min(LONGEST))
}

fn chance(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let chance = number.parse().ok().map(|number: f64| number / whole);
    let chance = chance.filter(|&chance| chance > 0.0 && chance <= 1.0);
    chance.ok_or("use a number above 0 and up to 1, such as 0.1, or a share such as 10%".into())
}

fn api(name: &str) -> Result<Api, String> {
    let apis = (0..Api::SLOTS).map(Api::in_slot).filter(|api| api.is_known());
    one_of("API", name, apis.map(|api| (Api::slot_name(api.slot()), api)))
}

fn code(name: &str) -> Result<ErrorCode, String> {
    let number = name.parse().ok().map(ErrorCode);
    let code = match ErrorCode::all().find(|&(code, _)| Some(code) == number) {
        Some((code, _)) => code,
        None => one_of("error code", name, ErrorCode::all().map(|(code, name)| (name, code)))?,
    };
    if code == ErrorCode::NONE { Err("a fault never invents a success".into()) } else { Ok(code) }
}

/// Finds `word` whatever its case and separators, or else names the nearest.
fn one_of<T>(
    what: &str,
    word: &str,
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> Result<T, String> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let wanted = plain(word);
    let ranked = choices.into_iter().map(|it| (strsim::jaro_winkler(&wanted, &plain(it.0)), it));
    match ranked.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice) {
        Some((name, value)) if plain(name) == wanted => Ok(value),
        nearest => Err(format!(
            "`{}` is no {what}: did you mean `{}`?",
            word.escape_debug(),
            nearest.map_or("", |(name, _)| name)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_be_typed_in_any_case_and_codes_as_numbers() {
        let read = |text: &str| text.parse::<Spec>().map(|spec| (spec.kind, spec.selector));
        let clean = read("error code=NOT_LEADER_OR_FOLLOWER api=Produce,OffsetCommit").unwrap();
        assert_eq!(clean.0, Kind::Error(ErrorCode(6)));
        assert_eq!(
            read(" Error\tCODE=NotLeaderOrFollower  api=produce,offset-commit\r\n"),
            Ok(clean.clone())
        );
        assert_eq!(read("error api=PRODUCE,OFFSET_COMMIT code=6"), Ok(clean));
    }

    #[test]
    fn a_mistake_is_refused_with_its_fix() {
        for (text, fix) in [
            ("", "write KIND"),
            ("loose-reply", "`lose-reply`"),
            ("delay by=1s topik=a", "`topic`"),
            ("error code=NOT_LEADER_FOR_PARTITION", "`NOT_LEADER_OR_FOLLOWER`"),
            ("error code=NONE", "never invents a success"),
            ("error", "code=NOT_LEADER"),
            ("delay by=1s api=Prodcue", "`Produce`"),
            ("delay by = 1s", "no space around"),
            ("down", "for=10s"),
            ("lose-reply by=1s", "takes no `by`"),
            ("lose-reply nth=0", "from 1"),
            ("lose-reply nth=1 nth=2", "twice"),
            ("lose-reply chance=10", "10%"),
            ("lose-reply seed=1", "`chance`"),
            ("rebalance topic=a", "`group`"),
        ] {
            let error = text.parse::<Spec>().unwrap_err();
            assert!(error.contains(fix), "{text}: {error}");
        }
    }
}
