//! A row for each client id, which stands for all of its connections, open or closed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::cells::{
    PRINCIPAL, TREND, TREND_PERIODS, error_rate, error_tally, error_total, flow, lag, level, list,
    name, paused, per_second, tally, trend,
};
use super::families::Families;
use super::marks::{self, Marks};
use super::{Details, Look, Order, Row, lag_weight, total};
use crate::admin::status::{Watermarks, proved};
use crate::admin::usage;
use crate::cli::text::{Column, Tone, figure, word};
use crate::cli::top::activity::{Activity, ConnectionActivity, History, client_name, named};
use crate::cli::top::figures::count;
use crate::cli::top::tracked::Tracked;

#[derive(Default)]
pub(super) struct Client<'a> {
    name: &'a str,
    connections: Vec<&'a ConnectionActivity>,
    /// There are several if the row stands for a family of client ids.
    usage: Vec<&'a Tracked<usage::Client>>,
    /// That of its groups, which may have other members too.
    committed_lag: Option<u64>,
    marks: Marks<'a>,
}

pub(super) fn rows(activity: &Activity) -> Vec<Client<'_>> {
    let (mut rows, families) = (BTreeMap::<_, Client<'_>>::new(), Families::of(activity));
    for connection in &activity.connections {
        rows.entry(families.row_of(connection.client())).or_default().connections.push(connection);
    }
    for usage in &activity.clients {
        rows.entry(families.row_of(named(&usage.now.client_id))).or_default().usage.push(usage);
    }
    let lags = activity.groups.iter().map(|group| (&group.now.group, group.now.committed_lag));
    let lags: HashMap<_, _> = lags.collect();
    for row in rows.values_mut() {
        let of_groups = row.used(|c| &c.groups).into_iter().filter_map(|group| *lags.get(group)?);
        row.committed_lag = of_groups.reduce(u64::saturating_add);
    }
    let mut marks = marks::by_name(activity, |finding| {
        finding.client_id.is_some().then(|| families.row_of(client_name(&finding.client_id)))
    });
    let rows = rows.into_iter();
    rows.map(|(name, row)| Client { name, marks: marks.remove(name).unwrap_or_default(), ..row })
        .collect()
}

pub(super) fn columns<'a>(
    marks: Watermarks,
    has_principals: bool,
    look: Look,
) -> Vec<Column<'a, Client<'a>>> {
    let mut columns = vec![
        word("CLIENT", 0, move |row: &Client<'_>| row.marks.name(row.name, look)),
        word(PRINCIPAL, 1, move |row: &Client<'_>| {
            let principals = row.principals();
            let others = if principals.len() > 1 { ",…" } else { "" };
            name(Tone::Plain, &format!("{}{others}", principals.first().unwrap_or(&"-")), look)
        }),
        word("SOFTWARE", 8, move |row: &Client<'_>| {
            name(Tone::Faint, row.software().unwrap_or("-"), look)
        }),
        figure("OPEN CONNS", 1, |row: &Client<'_>| {
            Tone::Plain.of(row.connections.len().to_string())
        }),
        figure("NEW CONNS/S", 5, |row: &Client<'_>| per_second(row.rate(|c| c.new_connections))),
        figure("REQ/S", 0, |row: &Client<'_>| per_second(row.requests())),
        figure("SENDS", 0, move |row: &Client<'_>| flow(row.sends(), look)),
        figure("RECEIVES", 0, move |row: &Client<'_>| flow(row.receives(), look)),
        word(TREND, 4, |row: &Client<'_>| trend(&row.history())),
        word("IN FLIGHT", 2, move |row: &Client<'_>| {
            let fullest = row.in_flight().max().unwrap_or(0);
            level(fullest, marks.requests_high, total(row.in_flight()).to_string(), look)
        }),
        figure("FETCH LAG", 0, |row: &Client<'_>| lag(row.fetch_lag())),
        figure("COMMITTED LAG", 0, |row: &Client<'_>| lag(row.committed_lag)),
        figure("ERRORS/S", 6, |row: &Client<'_>| error_rate(row.rate(|c| error_total(&c.errors)))),
        word("PAUSED", 0, move |row: &Client<'_>| paused(row.most_paused(), look)),
        word("FINDINGS", 7, move |row: &Client<'_>| row.marks.rules(look)),
    ];
    columns.retain(|column| look == Look::Wide || column.title != TREND);
    columns.retain(|column| has_principals || column.title != PRINCIPAL);
    columns
}

impl<'a> Client<'a> {
    fn totals(&self) -> impl Iterator<Item = &'a usage::Client> {
        self.usage.iter().map(|usage| &usage.now)
    }

    fn used(&self, names: fn(&usage::Client) -> &[String]) -> BTreeSet<&'a String> {
        self.totals().flat_map(names).collect()
    }

    fn rate(&self, total: fn(&usage::Client) -> u64) -> f64 {
        self.usage.iter().fold(0.0, |sum, usage| sum + usage.rate(total))
    }

    /// Open connections miss those that closed in the period, and the totals by client id count
    /// only records as bytes. So the larger of the two is nearer the truth.
    fn best_rate(
        &self,
        of_connection: fn(&ConnectionActivity) -> f64,
        total: fn(&usage::Client) -> u64,
    ) -> f64 {
        self.connections.iter().fold(0.0, |sum, c| sum + of_connection(c)).max(self.rate(total))
    }

    fn requests(&self) -> f64 {
        self.best_rate(|c| c.requests, |client| total(client.requests.values().copied()))
    }

    fn sends(&self) -> f64 {
        self.best_rate(|c| c.to_broker, |client| client.produced.bytes)
    }

    fn receives(&self) -> f64 {
        self.best_rate(|c| c.to_client, |client| client.fetched.bytes)
    }

    fn history(&self) -> History {
        let ago = |history: &History, periods| history.iter().rev().nth(periods).copied();
        let period = |periods| {
            let open: f64 = self.connections.iter().filter_map(|c| ago(&c.history, periods)).sum();
            open.max(self.usage.iter().filter_map(|usage| ago(&usage.history, periods)).sum())
        };
        (0..TREND_PERIODS).rev().map(period).collect()
    }

    fn principals(&self) -> BTreeSet<&'a str> {
        self.connections.iter().filter_map(|c| proved(&c.now.principal)).collect()
    }

    fn software(&self) -> Option<&str> {
        let of_open = self.connections.iter().find_map(|c| c.now.software.as_deref());
        of_open.or_else(|| self.totals().find_map(|client| client.software.as_deref()))
    }

    fn in_flight(&self) -> impl Iterator<Item = u64> {
        self.connections.iter().map(|connection| connection.now.in_flight_requests)
    }

    fn fetch_lag(&self) -> Option<u64> {
        self.connections.iter().filter_map(|c| c.now.lag).reduce(u64::saturating_add)
    }

    fn most_paused(&self) -> Option<&ConnectionActivity> {
        let paused = self.connections.iter().copied().filter(|c| !c.reasons().is_empty());
        paused.max_by(|a, b| a.paused.total_cmp(&b.paused))
    }
}

impl Row for Client<'_> {
    fn key(&self) -> String {
        self.name.to_owned()
    }

    fn names(&self) -> Vec<&str> {
        let used = self.totals().flat_map(|now| {
            let names = [&now.client_id].into_iter().chain(&now.user);
            names.chain(&now.topics).chain(&now.groups).map(String::as_str)
        });
        [self.name]
            .into_iter()
            .chain(self.software())
            .chain(self.principals())
            .chain(used)
            .collect()
    }

    fn weight(&self, order: Order) -> (f64, f64) {
        let paused = self.most_paused().map_or(0.0, |connection| connection.paused);
        let weight = match order {
            Order::Requests => self.requests(),
            Order::InFlight => total(self.in_flight()) as f64,
            Order::Paused => paused,
            Order::Lag => lag_weight(self.committed_lag.max(self.fetch_lag())),
            _ => self.sends() + self.receives(),
        };
        // Among those that move nothing, the stuck come first and those that have gone come last.
        (weight, if self.connections.is_empty() { -1.0 } else { paused })
    }

    fn details(&self) -> Details {
        let software = self.software().map(|software| format!(", {software}"));
        let sum = |of: fn(&usage::Client) -> u64| total(self.totals().map(of));
        let in_all = [
            ("client ids", if self.usage.len() > 1 { self.usage.len() as u64 } else { 0 }),
            ("connections", sum(|c| c.new_connections)),
            ("producer ids", sum(|c| c.new_producer_ids)),
            ("commits", sum(|c| c.commits)),
            ("failed logins", sum(|c| c.failed_logins)),
        ];
        let in_all = in_all.into_iter().filter(|&(_, times)| times > 0);
        let in_all = in_all.map(|(what, times)| format!("{what} ×{}", count(times as f64)));
        let mut requests = BTreeMap::<_, u64>::new();
        for (api, &times) in self.totals().flat_map(|client| &client.requests) {
            let so_far = requests.entry(api.clone()).or_default();
            *so_far = so_far.saturating_add(times);
        }
        vec![
            ("client", format!("{}{}", self.name, software.unwrap_or_default())),
            ("principal", list(self.principals())),
            ("user", list(self.used(|c| c.user.as_slice()))),
            ("topics", list(self.used(|c| &c.topics))),
            ("groups", list(self.used(|c| &c.groups))),
            ("errors", error_tally(self.totals().flat_map(|client| &client.errors))),
            ("in all", list(in_all)),
            ("requests", tally(&requests)),
        ]
    }
}
