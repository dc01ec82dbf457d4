//! The errors that clients were answered with in a period, and who is to blame for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::activity::{Activity, BrokerActivity, client_name};
use super::mistakes::{advice, doctors_rule};
use super::verdict::{Culprit, Verdict};
use crate::admin::status::ErrorCount;

/// A line names this many topics, and counts the rest.
const MOST_TOPICS: usize = 3;

/// Each connection's client and totals, by its id. Those that have lately closed are included.
pub(super) type Totals = HashMap<u64, (String, Vec<ErrorCount>)>;

pub(super) fn totals(activity: &Activity) -> Totals {
    let open = activity.connections.iter().map(|c| (c.now.id, &c.now.client_id, &c.now.errors));
    let closed = activity.status.closed_connections.iter().map(|c| (c.id, &c.client_id, &c.errors));
    let all = open.chain(closed).filter(|(.., errors)| !errors.is_empty());
    all.map(|(id, client, errors)| (id, (client_name(client).to_owned(), errors.clone()))).collect()
}

/// The counts that have grown, and by how much, each with its client.
pub(super) fn new_since(before: &Totals, now: Totals) -> Vec<(String, ErrorCount)> {
    let mut new = Vec::new();
    for (id, (client, errors)) in now {
        let earlier = before.get(&id).map_or(&[][..], |(_, errors)| errors);
        for error in errors {
            let is_same = |other: &&ErrorCount| {
                (&other.api, &other.error, &other.topic) == (&error.api, &error.error, &error.topic)
            };
            let seen = earlier.iter().find(is_same).map_or(0, |other| other.count);
            if let count @ 1.. = error.count.saturating_sub(seen) {
                new.push((client.clone(), ErrorCount { count, ..error }));
            }
        }
    }
    new
}

/// The commonest of a broker's errors that no client brought on itself.
pub(super) fn of_broker(broker: &BrokerActivity, activity: &Activity) -> Option<String> {
    let is_brokers = |error: &str| {
        let mut seen = activity.errors.iter().filter(|(_, seen)| seen.error == error);
        advice("", error).is_none() || seen.any(|(_, seen)| advice(&seen.api, error).is_none())
    };
    let errors = broker.errors.iter().filter(|(error, _)| is_brokers(error));
    let (error, times) = errors.max_by_key(|&(_, times)| times)?;
    Some(format!("{} answers with errors: {times} of {error}", broker.name()))
}

/// One verdict for each client and kind of mistake.
pub(super) fn of_clients(activity: &Activity) -> Vec<Verdict> {
    let mut mistakes = BTreeMap::<_, BTreeSet<&str>>::new();
    for (client, ErrorCount { api, error, topic, .. }) in &activity.errors {
        if let Some(advice) = advice(api, error) {
            mistakes.entry((client.as_str(), error, advice)).or_default().extend(topic.as_deref());
        }
    }
    // Only the broker's count is left of a connection that closed and has been forgotten.
    for error in activity.brokers.iter().flat_map(|broker| broker.errors.keys()) {
        let is_named = activity.errors.iter().any(|(_, seen)| seen.error == *error);
        if let Some(advice) = advice("", error).filter(|_| !is_named) {
            mistakes.entry(("a client", error, advice)).or_default();
        }
    }
    let verdicts = mistakes.into_iter().map(|((client, error, advice), topics)| {
        let text = format!("{client} gets {error}{}: {advice}", for_topics(&topics));
        let verdict = Verdict::new(Culprit::Application, text);
        match doctors_rule(error) {
            Some(rule) => verdict.covering(rule, &[client], Some(&Vec::from_iter(topics))),
            None => verdict,
        }
    });
    verdicts.collect()
}

fn for_topics(topics: &BTreeSet<&str>) -> String {
    let named = topics.iter().take(MOST_TOPICS).copied().collect::<Vec<_>>().join(", ");
    match topics.len() {
        0 => String::new(),
        1 => format!(" for topic {named}"),
        2..=MOST_TOPICS => format!(" for topics {named}"),
        all => format!(" for topics {named} and {} more", all - MOST_TOPICS),
    }
}
