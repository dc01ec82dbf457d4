//! The tables of `top`: which rows each has, in which order, and what their cells say.

mod brokers;
mod cells;
mod clients;
mod connections;
mod families;
mod groups;
mod marks;
mod topics;

use super::activity::Activity;
use super::summary;
use super::verdict::{self, Verdict};
use crate::admin::status::proved;
use crate::cli::text::{Column, Filled, Line, Tone, fill};
use crate::flow::Priority;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum View {
    #[value(alias = "client")]
    Clients,
    #[value(alias = "topic")]
    Topics,
    #[value(alias = "group")]
    Groups,
    #[value(alias = "broker")]
    Brokers,
    #[value(alias = "connection")]
    Connections,
    #[value(alias = "verdict")]
    Verdicts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Order {
    Bytes,
    Requests,
    InFlight,
    Paused,
    Lag,
    Client,
    Name,
}

/// Where a table is shown, which decides how much its cells say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    /// A pipe, which has any width and no use for pictures.
    Plain,
    Narrow,
    Wide,
}

/// Which rows the user wants, and in which order.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub order: Order,
    pub filter: String,
}

/// A table, ready to be drawn.
pub(super) struct Sheet {
    pub columns: Vec<Filled>,
    /// What each row is known by, from one status to the next.
    pub keys: Vec<String>,
    /// The index of the selected row.
    pub selected: usize,
    pub details: Details,
}

/// Facts about one row, each with its label.
pub(super) type Details = Vec<(&'static str, String)>;

trait Row {
    fn key(&self) -> String;

    /// What the filter looks in.
    fn names(&self) -> Vec<&str>;

    /// The heaviest row comes first, and rows of one weight stay in the order that they came in.
    fn weight(&self, order: Order) -> (f64, f64);

    fn details(&self) -> Details;
}

impl View {
    pub fn title(self) -> &'static str {
        match self {
            Self::Clients => "Clients",
            Self::Topics => "Topics",
            Self::Groups => "Groups",
            Self::Brokers => "Brokers",
            Self::Connections => "Connections",
            Self::Verdicts => "Verdicts",
        }
    }

    /// The orders that mean something here.
    pub fn orders(self) -> &'static [Order] {
        use Order::*;
        match self {
            Self::Clients | Self::Connections => &[Bytes, Requests, InFlight, Paused, Lag, Client],
            Self::Topics => &[Bytes, Lag, Name],
            Self::Groups => &[Lag, Name],
            Self::Brokers | Self::Verdicts => &[],
        }
    }

    /// The order that stands for `wanted` here.
    pub fn order(self, wanted: Order) -> Option<Order> {
        let orders = self.orders();
        match wanted {
            Order::Client | Order::Name => orders.last().copied(),
            wanted if orders.contains(&wanted) => Some(wanted),
            _ => orders.first().copied(),
        }
    }

    /// `None` for the verdicts, which are no table.
    pub fn sheet(
        self,
        activity: &Activity,
        choice: &Choice,
        look: Look,
        selected: Option<&str>,
    ) -> Option<Sheet> {
        let pick = Pick { choice, order: self.order(choice.order), selected };
        let marks = activity.status.watermarks;
        let has_principals =
            activity.connections.iter().any(|c| proved(&c.now.principal).is_some());
        let mut priorities = activity.connections.iter().filter_map(|c| c.now.priority.as_deref());
        let has_priorities = priorities.any(|class| class != Priority::Normal.label());
        Some(match self {
            Self::Clients => {
                pick.sheet(clients::rows(activity), &clients::columns(marks, has_principals, look))
            }
            Self::Topics => pick.sheet(topics::rows(activity), &topics::columns(look)),
            Self::Groups => pick.sheet(groups::rows(activity), &groups::columns(look)),
            Self::Brokers => pick.sheet(brokers::rows(activity), &brokers::columns(look)),
            Self::Connections => pick.sheet(
                connections::rows(activity),
                &connections::columns(marks, has_principals, has_priorities, look),
            ),
            Self::Verdicts => return None,
        })
    }

    /// What stands in place of the rows when there are none.
    pub fn when_empty(self, activity: &Activity, choice: &Choice) -> Line {
        let text = match self {
            _ if !choice.filter.is_empty() => "Nothing matches the filter".to_owned(),
            Self::Verdicts => return summary::all_clear(activity),
            _ => format!("No {} to show", self.title().to_lowercase()),
        };
        Line(vec![Tone::Faint.of(text)])
    }
}

/// The verdicts that hold, and then the findings that have ended.
pub(super) fn all_verdicts(activity: &Activity, choice: &Choice) -> Vec<Verdict> {
    let all = verdict::verdicts(activity).into_iter().chain(verdict::ended(activity));
    all.filter(|verdict| choice.lets_through(verdict.names())).collect()
}

impl Choice {
    fn lets_through<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let wanted = self.filter.to_lowercase();
        wanted.is_empty() || names.into_iter().any(|name| name.to_lowercase().contains(&wanted))
    }
}

struct Pick<'a> {
    choice: &'a Choice,
    order: Option<Order>,
    selected: Option<&'a str>,
}

impl Pick<'_> {
    fn sheet<R: Row>(&self, mut rows: Vec<R>, columns: &[Column<'_, R>]) -> Sheet {
        rows.retain(|row| self.choice.lets_through(row.names()));
        if let Some(order) = self.order.filter(|&o| o != Order::Client && o != Order::Name) {
            rows.sort_by(|a, b| {
                let (a, b) = (a.weight(order), b.weight(order));
                b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1))
            });
        }
        let keys: Vec<_> = rows.iter().map(R::key).collect();
        let selected = keys.iter().position(|key| Some(&**key) == self.selected).unwrap_or(0);
        let mut details = rows.get(selected).map(R::details).unwrap_or_default();
        details.retain(|(_, text)| !text.is_empty());
        Sheet { columns: fill(columns, &rows), keys, selected, details }
    }
}

/// Sorts a lag that is not known below a lag of zero.
fn lag_weight(lag: Option<u64>) -> f64 {
    lag.map_or(-1.0, |lag| lag as f64)
}

fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}
