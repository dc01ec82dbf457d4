//! Describes the ledger for `/status`. Each list runs from the name that has been known longest.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Name;
use super::ledger::{Client, Errors, Group, Lag, Ledger, Seen, Topic};
use super::notes::Volume;
use super::table::Table;
use crate::admin::status::{ErrorCount, Status};
use crate::admin::usage;
use crate::wire::{Api, CODECS};

const MOST_NAMES: usize = 32;

pub(super) fn describe(ledger: &Ledger, status: &mut Status, now: Instant) {
    let clients = by_age(&ledger.clients, |client| client.seen);
    status.clients = clients.map(|(id, it)| client(id, it, now)).collect();

    // A group whose offsets have only been looked up is not one of this weir's.
    let is_used = |(_, it): &(_, &Group)| !it.clients.is_empty() || !it.errors.0.is_empty();
    let groups = by_age(&ledger.groups, |group| group.seen).filter(is_used);
    status.groups = groups.map(|(name, it)| group(ledger, name, it, now)).collect();

    let mut slowest = BTreeMap::<&str, (Option<u64>, Option<u64>)>::new();
    for topic in status.groups.iter().flat_map(|group| &group.topics) {
        let (fetch, committed) = slowest.entry(&topic.topic).or_default();
        (*fetch, *committed) = (topic.fetch_lag.max(*fetch), topic.committed_lag.max(*committed));
    }
    let describe = |(name, it): (&Name, _)| {
        let (fetch_lag, committed_lag) = slowest.get(&**name).copied().unwrap_or_default();
        usage::Topic { fetch_lag, committed_lag, ..topic(name, it, now) }
    };
    status.topics = by_age(&ledger.topics, |topic| topic.seen).map(describe).collect();
}

fn by_age<T>(
    table: &Table<Name, Box<T>>,
    seen: fn(&T) -> Seen,
) -> impl Iterator<Item = (&Name, &T)> {
    let mut entries: Vec<_> = table.iter().map(|(name, entry)| (name, &**entry)).collect();
    entries.sort_by_key(|(_, entry)| seen(entry).first);
    entries.into_iter()
}

fn client(id: &Name, client: &Client, now: Instant) -> usage::Client {
    let (totals, requests) = (&client.totals, client.requests.iter());
    let commits = [Api::OFFSET_COMMIT, Api::TXN_OFFSET_COMMIT];
    usage::Client {
        client_id: id.to_string(),
        software: client.software.as_deref().map(str::to_owned),
        user: client.user.as_deref().map(str::to_owned),
        idle_seconds: client.seen.idle(now).as_secs_f64(),
        open_connections: client.open_connections,
        new_connections: totals.connections,
        new_producer_ids: totals.producer_ids,
        failed_logins: totals.failed_logins,
        requests: requests
            .map(|(api, &count)| (Api::slot_name(api.slot()).into(), count))
            .collect(),
        errors: errors(&client.errors),
        produced: records(&totals.produced),
        fetched: records(&totals.fetched),
        commits: commits.iter().filter_map(|api| client.requests.get(api)).sum(),
        throttled_seconds: totals.throttled_millis as f64 / 1000.0,
        topics: names(&client.topics),
        groups: names(&client.groups),
    }
}

fn topic(name: &Name, topic: &Topic, now: Instant) -> usage::Topic {
    usage::Topic {
        topic: name.to_string(),
        idle_seconds: topic.seen.idle(now).as_secs_f64(),
        produced: records(&topic.produced),
        fetched: records(&topic.fetched),
        errors: errors(&topic.errors),
        clients: names(&topic.clients),
        ..usage::Topic::default()
    }
}

fn group(ledger: &Ledger, name: &Name, group: &Group, now: Instant) -> usage::Group {
    let (lags, mut all) = (group.lags(&ledger.clients), Lag::default());
    lags.values().for_each(|lag| all.add(lag));
    // A group that never commits has no committed lag.
    let committed = |lag: &Lag| all.has_offsets.then_some(lag.committed);
    let by_topic = lags.iter().map(|(topic, lag)| usage::GroupTopic {
        topic: topic.to_string(),
        fetch_lag: Some(lag.fetch),
        committed_lag: committed(lag),
    });
    usage::Group {
        group: name.to_string(),
        idle_seconds: group.seen.idle(now).as_secs_f64(),
        joins: group.joins,
        leaves: group.leaves,
        reasons: group.reasons.iter().map(|(reason, &count)| (reason.to_string(), count)).collect(),
        commits: group.commits,
        errors: errors(&group.errors),
        fetch_lag: (all.partitions > 0).then_some(all.fetch),
        committed_lag: committed(&all),
        topics: by_topic.collect(),
        clients: names(&group.clients),
    }
}

fn names<T>(table: &Table<Name, T>) -> Vec<String> {
    table.iter().take(MOST_NAMES).map(|(name, _)| name.to_string()).collect()
}

fn errors(errors: &Errors) -> Vec<ErrorCount> {
    let counts = errors.0.iter().map(|(((api, code), topic), &count)| ErrorCount {
        api: Api::slot_name(api.slot()).to_owned(),
        error: code.to_string(),
        topic: topic.as_deref().map(str::to_owned),
        count,
    });
    counts.collect()
}

fn records(volume: &Volume) -> usage::Records {
    let Volume { bytes, records, batches, batch_bytes } = *volume;
    let used = CODECS.into_iter().zip(batch_bytes).filter(|&(_, bytes)| bytes > 0);
    let batch_bytes = used.map(|(codec, bytes)| (codec.to_owned(), bytes)).collect();
    usage::Records { bytes, records, batches, batch_bytes }
}
