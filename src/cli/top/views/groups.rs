//! A row for each consumer group that has members behind this weir.

use super::cells::{
    error_rate, error_tally, error_total, lag, list, name, or_dash, per_second, tally,
};
use super::marks::{self, Marks};
use super::{Details, Look, Order, Row, lag_weight};
use crate::admin::usage::{self, GroupTopic};
use crate::cli::text::{Column, Tone, figure, word};
use crate::cli::top::activity::Activity;
use crate::cli::top::figures::count;
use crate::cli::top::tracked::{Totals, Tracked};

pub(super) struct Group<'a> {
    usage: &'a Tracked<usage::Group>,
    marks: Marks<'a>,
}

pub(super) fn rows(activity: &Activity) -> Vec<Group<'_>> {
    let mut marks = marks::by_name(activity, |finding| finding.group.as_deref());
    let groups = activity.groups.iter();
    let mut rows =
        Vec::from_iter(groups.map(|usage| Group {
            usage,
            marks: marks.remove(usage.now.name()).unwrap_or_default(),
        }));
    rows.sort_by_key(|row| row.usage.now.name());
    rows
}

pub(super) fn columns<'a>(look: Look) -> Vec<Column<'a, Group<'a>>> {
    let times = |times: u64| or_dash(Some(count(times as f64)));
    vec![
        word("GROUP", 0, move |row: &Group<'_>| row.marks.name(&row.usage.now.group, look)),
        word("TOPICS", 5, move |row: &Group<'_>| match Vec::from_iter(row.topics()).join(",") {
            topics if topics.is_empty() => Tone::Faint.of("-"),
            topics => name(Tone::Plain, &topics, look),
        }),
        figure("FETCH LAG", 0, |row: &Group<'_>| lag(row.usage.now.fetch_lag)),
        figure("COMMITTED LAG", 0, |row: &Group<'_>| lag(row.usage.now.committed_lag)),
        figure("COMMITS/S", 0, |row: &Group<'_>| per_second(row.usage.rate(|group| group.commits))),
        figure("JOINS", 1, move |row: &Group<'_>| times(row.usage.now.joins)),
        figure("LEAVES", 3, move |row: &Group<'_>| times(row.usage.now.leaves)),
        figure("ERRORS/S", 4, |row: &Group<'_>| {
            error_rate(row.usage.rate(|group| error_total(&group.errors)))
        }),
        word("FINDINGS", 2, move |row: &Group<'_>| row.marks.rules(look)),
    ]
}

impl Group<'_> {
    fn topics(&self) -> impl Iterator<Item = &str> {
        self.usage.now.topics.iter().map(|topic| topic.topic.as_str())
    }
}

impl Row for Group<'_> {
    fn key(&self) -> String {
        self.usage.now.group.clone()
    }

    fn names(&self) -> Vec<&str> {
        let now = &self.usage.now;
        let names = [&now.group].into_iter().chain(&now.clients).map(String::as_str);
        names.chain(self.topics()).collect()
    }

    fn weight(&self, _: Order) -> (f64, f64) {
        let now = &self.usage.now;
        (lag_weight(now.committed_lag.max(now.fetch_lag)), 0.0)
    }

    fn details(&self) -> Details {
        let now = &self.usage.now;
        let lags = now.topics.iter().map(|GroupTopic { topic, fetch_lag, committed_lag }| {
            let (fetch, committed) = (lag(*fetch_lag), lag(*committed_lag));
            format!("{topic} (fetch lag {}, committed lag {})", fetch.text(), committed.text())
        });
        vec![
            ("group", now.group.clone()),
            ("clients", list(&now.clients)),
            ("topics", list(lags)),
            ("reasons", tally(&now.reasons)),
            ("errors", error_tally(&now.errors)),
        ]
    }
}
