//! A row for each broker.

use std::collections::BTreeSet;

use super::cells::{level, list, name, or_dash, tally, wait};
use super::{Details, Look, Order, Row};
use crate::admin::status::Share;
use crate::cli::text::{Column, Tone, figure, word};
use crate::cli::top::activity::{Activity, BrokerActivity, ConnectionActivity};
use crate::cli::top::figures::{count, size};
use crate::cli::top::findings::longest_wait;

pub(super) struct Broker<'a> {
    name: String,
    broker: &'a BrokerActivity,
    connections: Vec<&'a ConnectionActivity>,
    oldest: Option<f64>,
}

pub(super) fn rows(activity: &Activity) -> Vec<Broker<'_>> {
    let rows = activity.brokers.iter().map(|broker| Broker {
        name: broker.name(),
        broker,
        connections: activity.connections_to(&broker.now).collect(),
        oldest: longest_wait(broker, activity).map(|request| request.seconds),
    });
    // A seed is of interest only while it is used, or fails.
    let is_shown = |Broker { broker, connections, .. }: &Broker<'_>| {
        broker.now.id.is_some() || !connections.is_empty() || broker.now.failure.is_some()
    };
    rows.filter(is_shown).collect()
}

pub(super) fn columns<'a>(look: Look) -> Vec<Column<'a, Broker<'a>>> {
    // Scripts know this column by its longer title.
    let connections = if look == Look::Plain { "CONNECTIONS" } else { "CONNS" };
    vec![
        word("BROKER", 0, |row: &Broker<'_>| or_dash(row.broker.now.id)),
        word("ADDRESS", 3, move |row: &Broker<'_>| {
            name(Tone::Plain, &row.broker.now.address, look)
        }),
        figure("PORT", 5, |row: &Broker<'_>| or_dash(row.broker.now.port)),
        word("HEALTH", 0, |Broker { broker, .. }: &Broker<'_>| {
            if broker.now.health == "up" { Tone::Good } else { Tone::Bad }.of(&broker.now.health)
        }),
        figure(connections, 1, |row: &Broker<'_>| or_dash(Some(row.connections.len()))),
        figure("REQ/S", 0, |row: &Broker<'_>| {
            Tone::Plain.of(count(row.connections.iter().fold(0.0, |sum, c| sum + c.requests)))
        }),
        figure("REPLY", 0, |row: &Broker<'_>| wait(row.broker.reply_seconds)),
        figure("OLDEST", 0, |row: &Broker<'_>| wait(row.oldest)),
        figure("QUEUE", 1, |row: &Broker<'_>| wait(row.broker.now.queue_delay_seconds)),
        word("PRODUCE BUDGET", 4, move |row: &Broker<'_>| {
            let Share { used_bytes, limit_bytes } = row.broker.now.produce_budget;
            let budget = row.broker.now.produce_budget_size_bytes.unwrap_or(limit_bytes);
            level(used_bytes, budget, format!("{} of {}", size(used_bytes), size(budget)), look)
        }),
    ]
}

impl Row for Broker<'_> {
    fn key(&self) -> String {
        self.name.clone()
    }

    fn names(&self) -> Vec<&str> {
        vec![&self.name, &self.broker.now.address]
    }

    fn weight(&self, _: Order) -> (f64, f64) {
        (0.0, 0.0)
    }

    fn details(&self) -> Details {
        let now = &self.broker.now;
        let port = now.port.map(|port| format!(", behind weir's port {port}"));
        let clients = BTreeSet::from_iter(self.connections.iter().map(|c| c.client()));
        let budget = now.produce_budget_size_bytes.unwrap_or(now.produce_budget.limit_bytes);
        vec![
            ("address", format!("{}{}", now.address, port.unwrap_or_default())),
            ("failure", now.failure.clone().unwrap_or_default()),
            ("budget", format!("{} of {}", size(now.produce_budget.used_bytes), size(budget))),
            ("clients", list(clients)),
            ("errors", tally(&now.errors)),
        ]
    }
}
