//! Writes as metrics what the doctor has put in a [`Status`].

use std::collections::BTreeMap;

use super::rules::Rule;
use crate::admin::Page;
use crate::admin::status::{ErrorCount, Status};
use crate::admin::usage::{Client, Group, GroupTopic, Records, Topic};

/// Only the names that have been known longest have series, so a leak of names makes no new ones.
const MOST_NAMES: usize = 256;

pub(super) fn write(page: &mut Page, status: &Status) {
    findings(page, status);
    clients(page, &labelled(&status.clients, |client| ("client_id", &client.client_id)));
    topics(page, &labelled(&status.topics, |topic| ("topic", &topic.topic)));
    groups(page, &labelled(&status.groups, |group| ("group", &group.group)));
}

type Label<'a> = (&'a str, &'a str);
type Labelled<'a, T> = [(Label<'a>, &'a T)];

fn labelled<'a, T>(all: &'a [T], label: fn(&'a T) -> Label<'a>) -> Vec<(Label<'a>, &'a T)> {
    all.iter().take(MOST_NAMES).map(|entry| (label(entry), entry)).collect()
}

fn findings(page: &mut Page, status: &Status) {
    let lasting = status.findings.iter().filter(|finding| finding.until.is_none());
    page.gauge("weir_findings", "Findings of the doctor that last.");
    for rule in Rule::ALL.map(Rule::name) {
        page.sample(&[("rule", rule)], lasting.clone().filter(|it| it.rule == rule).count());
    }
    page.gauge("weir_finding_info", "Whom a finding that lasts is about.");
    for finding in lasting {
        let [client, topic, group] = [&finding.client_id, &finding.topic, &finding.group]
            .map(|name| name.as_deref().unwrap_or(""));
        let rule = ("rule", &*finding.rule);
        page.sample(&[rule, ("client_id", client), ("topic", topic), ("group", group)], 1);
    }
}

fn clients(page: &mut Page, all: &Labelled<'_, Client>) {
    page.gauge("weir_client_info", "A client's library, and the user that it logs in as.");
    for &(label, client) in all {
        let [software, user] = [&client.software, &client.user].map(|it| it.as_deref());
        page.sample(
            &[label, ("software", software.unwrap_or("")), ("user", user.unwrap_or(""))],
            1,
        );
    }
    page.counter("weir_client_requests_total", "A client's requests.");
    breakdown(page, all, "api", |client| &client.requests);
    page.counter("weir_client_errors_total", "Error codes in the replies to a client.");
    errors(page, all, |client| &client.errors);
    page.counter("weir_client_new_connections_total", "Connections that a client has opened.");
    totals(page, all, |client| client.new_connections);
    page.counter("weir_client_new_producer_ids_total", "Producer ids that a client has taken.");
    totals(page, all, |client| client.new_producer_ids);
    page.counter("weir_client_failed_logins_total", "A client's own logins that were refused.");
    totals(page, all, |client| client.failed_logins);
    page.counter("weir_client_throttled_seconds_total", "How long quotas told a client to wait.");
    all.iter().for_each(|&(label, client)| page.sample(&[label], client.throttled_seconds));
    let names = ["weir_client_records_total", "weir_client_batches_total"];
    volumes(page, all, names, "weir_client_batch_bytes_total", |it| [&it.produced, &it.fetched]);
}

fn topics(page: &mut Page, all: &Labelled<'_, Topic>) {
    page.counter("weir_topic_errors_total", "Error codes about a topic.");
    errors(page, all, |topic| &topic.errors);
    let names = ["weir_topic_records_total", "weir_topic_batches_total"];
    volumes(page, all, names, "weir_topic_batch_bytes_total", |it| [&it.produced, &it.fetched]);
}

fn groups(page: &mut Page, all: &Labelled<'_, Group>) {
    page.counter("weir_group_joins_total", "Joins of a group's members.");
    totals(page, all, |group| group.joins);
    page.counter("weir_group_leaves_total", "Leaves of a group's members.");
    totals(page, all, |group| group.leaves);
    page.counter("weir_group_reasons_total", "The reasons that they gave for either.");
    breakdown(page, all, "reason", |group| &group.reasons);
    page.counter("weir_group_commits_total", "Offset commits of a group's members.");
    totals(page, all, |group| group.commits);
    page.counter("weir_group_errors_total", "Error codes about a group.");
    errors(page, all, |group| &group.errors);
    page.gauge("weir_group_fetch_lag_records", "Records beyond the offsets that a group fetches.");
    lags(page, all, |topic| topic.fetch_lag);
    page.gauge("weir_group_committed_lag_records", "Records beyond a group's committed offsets.");
    lags(page, all, |topic| topic.committed_lag);
}

fn totals<T>(page: &mut Page, all: &Labelled<'_, T>, total: fn(&T) -> u64) {
    all.iter().for_each(|&(label, entry)| page.sample(&[label], total(entry)));
}

fn breakdown<T>(
    page: &mut Page,
    all: &Labelled<'_, T>,
    by: &str,
    counts: fn(&T) -> &BTreeMap<String, u64>,
) {
    for &(label, entry) in all {
        counts(entry).iter().for_each(|(key, count)| page.sample(&[label, (by, key)], count));
    }
}

fn errors<T>(page: &mut Page, all: &Labelled<'_, T>, errors: fn(&T) -> &Vec<ErrorCount>) {
    for &(label, entry) in all {
        let mut sums = BTreeMap::<_, u64>::new();
        for ErrorCount { api, error, count, .. } in errors(entry) {
            *sums.entry((api, error)).or_default() += count;
        }
        for ((api, error), count) in sums {
            page.sample(&[label, ("api", api), ("error", error)], count);
        }
    }
}

fn volumes<T>(
    page: &mut Page,
    all: &Labelled<'_, T>,
    [records, batches]: [&'static str; 2],
    bytes: &'static str,
    both_ways: fn(&T) -> [&Records; 2],
) {
    let flows = all.iter().flat_map(|&(label, entry)| {
        let ways = ["to_broker", "to_client"].into_iter().zip(both_ways(entry));
        ways.filter(|(_, it)| it.batches > 0).map(move |(way, it)| (label, ("direction", way), it))
    });
    page.counter(records, "Records produced and fetched.");
    flows.clone().for_each(|(label, way, flow)| page.sample(&[label, way], flow.records));
    page.counter(batches, "The batches that they were in.");
    flows.clone().for_each(|(label, way, flow)| page.sample(&[label, way], flow.batches));
    page.counter(bytes, "The size of those batches on the wire.");
    for (label, way, flow) in flows {
        for (codec, bytes) in &flow.batch_bytes {
            page.sample(&[label, way, ("codec", codec)], bytes);
        }
    }
}

fn lags(page: &mut Page, all: &Labelled<'_, Group>, lag: fn(&GroupTopic) -> Option<u64>) {
    for &(label, group) in all {
        for topic in group.topics.iter().take(MOST_NAMES) {
            lag(topic)
                .into_iter()
                .for_each(|it| page.sample(&[label, ("topic", &topic.topic)], it));
        }
    }
}
