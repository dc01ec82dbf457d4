//! A client id, topic or group, followed from one status to the next.

use std::collections::HashMap;

use super::activity::{History, rate, remember};
use crate::admin::usage::{Client, Group, Topic};

pub(super) trait Totals: Clone + Default {
    fn name(&self) -> &str;

    /// The total whose rate the sparkline shows.
    fn volume(&self) -> u64;
}

#[derive(Debug)]
pub(super) struct Tracked<T> {
    pub now: T,
    pub before: T,
    seconds: f64,
    pub history: History,
}

impl<T: Totals> Tracked<T> {
    /// With only one status to go by, every rate is zero.
    pub fn first(now: T) -> Self {
        Self { before: now.clone(), now, seconds: 1.0, history: History::new() }
    }

    pub fn advance(all: &mut Vec<Self>, now: impl Iterator<Item = T>, seconds: f64) {
        let earlier = all.drain(..).map(|one| (one.now.name().to_owned(), (one.now, one.history)));
        let mut earlier: HashMap<_, _> = earlier.collect();
        all.extend(now.map(|now| {
            let (before, mut history) = earlier.remove(now.name()).unwrap_or_default();
            remember(&mut history, rate(now.volume(), before.volume(), seconds));
            Self { now, before, seconds, history }
        }));
    }

    /// How fast a total grew in the last period, by the second.
    pub fn rate(&self, total: impl Fn(&T) -> u64) -> f64 {
        rate(total(&self.now), total(&self.before), self.seconds)
    }
}

impl Totals for Client {
    fn name(&self) -> &str {
        &self.client_id
    }

    fn volume(&self) -> u64 {
        self.produced.bytes.saturating_add(self.fetched.bytes)
    }
}

impl Totals for Topic {
    fn name(&self) -> &str {
        &self.topic
    }

    fn volume(&self) -> u64 {
        self.produced.bytes.saturating_add(self.fetched.bytes)
    }
}

impl Totals for Group {
    fn name(&self) -> &str {
        &self.group
    }

    fn volume(&self) -> u64 {
        self.commits
    }
}
