//! A row for each open connection.

use super::cells::{PRINCIPAL, TREND, error_tally, flow, lag, level, name, or_dash, paused, trend};
use super::{Details, Look, Order, Row, lag_weight};
use crate::admin::status::{Watermarks, proved};
use crate::cli::text::{Column, Tone, figure, word};
use crate::cli::top::activity::{Activity, ConnectionActivity};
use crate::cli::top::figures::{count, size, time};

const PRIORITY: &str = "PRIORITY";

type Connection<'a> = &'a ConnectionActivity;

pub(super) fn rows(activity: &Activity) -> Vec<Connection<'_>> {
    let mut rows = Vec::from_iter(&activity.connections);
    rows.sort_by_key(|&row| (row.client(), row.now.broker));
    rows
}

pub(super) fn columns<'a>(
    marks: Watermarks,
    has_principals: bool,
    has_priorities: bool,
    look: Look,
) -> Vec<Column<'a, Connection<'a>>> {
    // Scripts know this column by its shorter title.
    let fetch_lag = if look == Look::Plain { "LAG" } else { "FETCH LAG" };
    let mut columns = vec![
        word("CLIENT", 0, move |row: &Connection<'_>| name(Tone::Plain, row.client(), look)),
        word(PRINCIPAL, 1, move |row: &Connection<'_>| {
            name(Tone::Plain, proved(&row.now.principal).unwrap_or("-"), look)
        }),
        word(PRIORITY, 1, move |row: &Connection<'_>| {
            name(Tone::Plain, row.now.priority.as_deref().unwrap_or("-"), look)
        }),
        word("SOFTWARE", 6, move |row: &Connection<'_>| {
            name(Tone::Plain, row.now.software.as_deref().unwrap_or("-"), look)
        }),
        word("PEER", 7, |row: &Connection<'_>| Tone::Faint.of(&row.now.peer)),
        figure("BROKER", 0, |row: &Connection<'_>| or_dash(row.now.broker)),
        figure("REQ/S", 0, |row: &Connection<'_>| Tone::Plain.of(count(row.requests))),
        figure("SENDS", 0, move |row: &Connection<'_>| flow(row.to_broker, look)),
        figure("RECEIVES", 0, move |row: &Connection<'_>| flow(row.to_client, look)),
        word(TREND, 4, |row: &Connection<'_>| trend(&row.history)),
        word("IN FLIGHT", 1, move |row: &Connection<'_>| {
            let requests = row.now.in_flight_requests;
            level(requests, marks.requests_high, requests.to_string(), look)
        }),
        word("BYTES", 5, move |row: &Connection<'_>| {
            let bytes = row.now.in_flight_bytes;
            level(bytes, marks.bytes_high, size(bytes), look)
        }),
        figure(fetch_lag, 0, |row: &Connection<'_>| lag(row.now.lag)),
        word("PAUSED", 0, move |row: &Connection<'_>| paused(Some(row), look)),
    ];
    columns.retain(|column| look == Look::Wide || column.title != TREND);
    columns.retain(|column| has_principals || column.title != PRINCIPAL);
    columns.retain(|column| has_priorities || column.title != PRIORITY);
    columns
}

impl Row for Connection<'_> {
    fn key(&self) -> String {
        self.now.id.to_string()
    }

    fn names(&self) -> Vec<&str> {
        let known = [self.now.software.as_deref(), proved(&self.now.principal)];
        [self.client(), &self.now.peer].into_iter().chain(known.into_iter().flatten()).collect()
    }

    fn weight(&self, order: Order) -> (f64, f64) {
        let weight = match order {
            Order::Requests => self.requests,
            Order::InFlight => self.now.in_flight_requests as f64,
            Order::Paused => self.paused,
            Order::Lag => lag_weight(self.now.lag),
            _ => self.to_broker + self.to_client,
        };
        // One that is stuck moves nothing, and must not sink among the idle.
        (weight, self.paused)
    }

    fn details(&self) -> Details {
        let now = &self.now;
        let oldest = now.oldest_request.as_ref();
        let oldest =
            oldest.map(|request| format!("{}, {} ago", request.api, time(request.seconds)));
        let (sent, received) = (size(now.bytes_to_broker), size(now.bytes_to_client));
        let (requests, paused) = (count(now.requests as f64), time(now.paused_seconds));
        vec![
            ("client", self.client().to_owned()),
            ("principal", proved(&now.principal).unwrap_or_default().to_owned()),
            ("software", now.software.clone().unwrap_or_default()),
            ("peer", format!("{} to port {}, for {}", now.peer, now.port, time(now.age_seconds))),
            ("priority", now.priority.clone().unwrap_or_default()),
            ("in all", format!("{requests} requests, {sent} sent, {received} received")),
            ("paused", if now.paused_seconds > 0.0 { paused + " in all" } else { String::new() }),
            ("awaits", oldest.unwrap_or_default()),
            ("errors", error_tally(&now.errors)),
        ]
    }
}
