//! A row for each topic that is used through this weir.

use super::cells::{
    TREND, error_rate, error_tally, error_total, flow, lag, list, or_dash, per_second, trend,
};
use super::marks::{self, Marks};
use super::{Details, Look, Order, Row, lag_weight};
use crate::admin::usage::{self, Records};
use crate::cli::text::{Column, figure, word};
use crate::cli::top::activity::Activity;
use crate::cli::top::figures::{count, size};
use crate::cli::top::tracked::{Totals, Tracked};

pub(super) struct Topic<'a> {
    usage: &'a Tracked<usage::Topic>,
    groups: &'a [Tracked<usage::Group>],
    marks: Marks<'a>,
}

pub(super) fn rows(activity: &Activity) -> Vec<Topic<'_>> {
    let mut marks = marks::by_name(activity, |finding| finding.topic.as_deref());
    let mut rows = Vec::from_iter(activity.topics.iter().map(|usage| Topic {
        usage,
        groups: &activity.groups,
        marks: marks.remove(usage.now.name()).unwrap_or_default(),
    }));
    rows.sort_by_key(|row| row.usage.now.name());
    rows
}

pub(super) fn columns<'a>(look: Look) -> Vec<Column<'a, Topic<'a>>> {
    let mut columns = vec![
        word("TOPIC", 0, move |row: &Topic<'_>| row.marks.name(&row.usage.now.topic, look)),
        figure("PRODUCED", 0, move |row: &Topic<'_>| {
            flow(row.usage.rate(|topic| topic.produced.bytes), look)
        }),
        figure("RECORDS/S", 1, |row: &Topic<'_>| {
            per_second(row.usage.rate(|topic| topic.produced.records))
        }),
        figure("PER BATCH", 4, |row: &Topic<'_>| or_dash(row.records_per_batch().map(count))),
        word("CODEC", 5, |row: &Topic<'_>| or_dash(row.codec())),
        figure("FETCHED", 0, move |row: &Topic<'_>| {
            flow(row.usage.rate(|topic| topic.fetched.bytes), look)
        }),
        word(TREND, 7, |row: &Topic<'_>| trend(&row.usage.history)),
        figure("FETCH LAG", 0, |row: &Topic<'_>| lag(row.usage.now.fetch_lag)),
        figure("COMMITTED LAG", 0, |row: &Topic<'_>| lag(row.usage.now.committed_lag)),
        figure("ERRORS/S", 2, |row: &Topic<'_>| {
            error_rate(row.usage.rate(|topic| error_total(&topic.errors)))
        }),
        word("FINDINGS", 6, move |row: &Topic<'_>| row.marks.rules(look)),
    ];
    columns.retain(|column| look == Look::Wide || column.title != TREND);
    columns
}

impl Topic<'_> {
    fn records_per_batch(&self) -> Option<f64> {
        let batches = self.usage.rate(|topic| topic.produced.batches);
        (batches > 0.0).then(|| self.usage.rate(|topic| topic.produced.records) / batches)
    }

    /// The codec of most of the bytes that were produced in the period.
    fn codec(&self) -> Option<&String> {
        let Tracked { now, before, .. } = self.usage;
        let grown = now.produced.batch_bytes.iter().map(|(codec, bytes)| {
            let earlier = before.produced.batch_bytes.get(codec).copied().unwrap_or(0);
            (bytes.saturating_sub(earlier), codec)
        });
        grown.filter(|&(bytes, _)| bytes > 0).max().map(|(_, codec)| codec)
    }
}

impl Row for Topic<'_> {
    fn key(&self) -> String {
        self.usage.now.topic.clone()
    }

    fn names(&self) -> Vec<&str> {
        let now = &self.usage.now;
        [&now.topic].into_iter().chain(&now.clients).map(String::as_str).collect()
    }

    fn weight(&self, order: Order) -> (f64, f64) {
        let now = &self.usage.now;
        let (bytes, lag) =
            (self.usage.rate(Totals::volume), lag_weight(now.committed_lag.max(now.fetch_lag)));
        if order == Order::Lag { (lag, bytes) } else { (bytes, lag) }
    }

    fn details(&self) -> Details {
        let now = &self.usage.now;
        let groups = self.groups.iter().map(|group| &group.now);
        let groups = groups.filter(|group| group.topics.iter().any(|t| t.topic == now.topic));
        let in_all = |records: &Records| match records.bytes {
            0 => String::new(),
            bytes => format!("{} in all", size(bytes)),
        };
        vec![
            ("topic", now.topic.clone()),
            ("clients", list(&now.clients)),
            ("groups", list(groups.map(|group| &group.group))),
            ("errors", error_tally(&now.errors)),
            ("produced", in_all(&now.produced)),
            ("fetched", in_all(&now.fetched)),
        ]
    }
}
