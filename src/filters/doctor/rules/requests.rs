//! `throttled`, `metadata-storm` and `busy-polling`.

use std::time::Instant;

use super::library::Library;
use super::{Count, Rule, Symptom, grade};
use crate::filters::doctor::Name;
use crate::filters::doctor::ledger::{Client, Ledger};
use crate::filters::doctor::recent::WINDOW;

/// A tenth of the window.
const THROTTLED_MILLIS: f64 = 3000.0;
const METADATA_A_SECOND: f64 = 5.0;
/// Every connection may ask a few times at its start, and many clients may share an id.
const METADATA_A_CONNECTION: f64 = 10.0;
const EMPTY_FETCHES_A_SECOND: f64 = 50.0;

pub(super) fn throttled(
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    let throttled = &client.recent.throttled_millis;
    let millis = throttled.sum(now) as f64;
    let grade = grade(|share| millis >= THROTTLED_MILLIS * share)?;
    let evidence = format!(
        "It is over a quota: in the last {:.0} s, brokers told its connections to wait {:.1} s.",
        throttled.seconds(now),
        millis / 1000.0
    );
    let symptom = Symptom::new(Rule::Throttled, grade, id, library, evidence);
    if client.recent.produces.sum(now) == 0 {
        let fix = "Ask for a higher quota (kafka-configs), or have its producers compress.".into();
        return Some(Symptom { fix, ..symptom });
    }
    Some(symptom)
}

pub(super) fn metadata_storm(
    ledger: &Ledger,
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    // A client is right to keep asking while a leader, a broker or a topic is missing.
    if client.troubled_at.max(ledger.outage_at).is_some_and(|at| now - at < WINDOW / 2) {
        return None;
    }
    let metadata = &client.recent.metadata;
    let connections = client.open_connections.max(client.recent.connections.sum(now)) as f64;
    let grade = grade(|share| {
        metadata.steady_rate(now) >= METADATA_A_SECOND * share
            && metadata.sum(now) as f64 >= METADATA_A_CONNECTION * connections * share
    })?;
    let evidence = format!(
        "It sent {} Metadata requests in {:.0} s, with no error to explain them.",
        Count(metadata.sum(now)),
        metadata.seconds(now)
    );
    Some(Symptom::new(Rule::MetadataStorm, grade, id, library, evidence))
}

pub(super) fn busy_polling(
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    let (empty, all) = (&client.recent.hasty_fetches, &client.recent.fetches);
    let grade = grade(|share| {
        empty.steady_rate(now) >= EMPTY_FETCHES_A_SECOND * share
            && empty.rate(now) >= all.rate(now) * 0.8 * share
    })?;
    let evidence = format!(
        "{} fetches in {:.0} s brought no records, because each lets the broker wait only {} ms.",
        Count(empty.sum(now)),
        empty.seconds(now),
        client.hasty_wait_millis
    );
    let read = client.topics.iter().filter(|(_, usage)| !usage.readings.is_empty());
    let topic = read.max_by_key(|(_, usage)| usage.readings.len()).map(|(name, _)| name);
    Some(Symptom::new(Rule::BusyPolling, grade, id, library, evidence).about(topic, None))
}
