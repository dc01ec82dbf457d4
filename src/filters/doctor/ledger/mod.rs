//! All that the doctor knows, by client id, topic and group. It reads no clock.

mod clients;
mod forgetting;
mod groups;
mod topics;
mod transactions;

use std::time::{Duration, Instant};

pub(super) use clients::{Births, Client, Refusal, Usage};
pub(super) use groups::{Group, Lag, Member};
pub(super) use topics::{Listing, Topic};
pub(super) use transactions::Transaction;

use super::Name;
use super::allowance::Allowance;
use super::notes::{Notes, TopicKey};
use super::table::Table;
use crate::cluster::{TopicLabel, TopicNames};
use crate::wire::{Api, ErrorCode};

/// How many names and kinds of error one entry lists.
const MOST_LISTED: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub clients: Table<Name, Box<Client>>,
    /// Client ids that differ only in their numbers, by a pattern such as `producer-*`.
    pub families: Table<Name, Box<clients::Family>>,
    pub topics: Table<Name, Box<Topic>>,
    /// Topics that are known to exist, whether or not anyone uses them.
    pub listings: Table<Name, Listing>,
    pub groups: Table<Name, Box<Group>>,
    pub transactions: Table<Name, Box<Transaction>>,
    /// When weir last could not reach a broker.
    pub outage_at: Option<Instant>,
    /// weir is stopping, so a client that has gone will not be back.
    pub is_final: bool,
}

/// When a name was first and last seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub first: Instant,
    pub last: Instant,
}

impl Seen {
    fn at(now: Instant) -> Self {
        Self { first: now, last: now }
    }

    pub fn idle(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.last)
    }

    pub fn span(&self) -> Duration {
        self.last.saturating_duration_since(self.first)
    }
}

/// What each part of the ledger needs to take in one connection's notes.
struct Intake<'a> {
    notes: &'a Notes,
    names: &'a TopicNames,
    allowance: &'a mut Allowance,
    now: Instant,
}

impl Intake<'_> {
    fn topic(&self, key: &TopicKey) -> Option<Name> {
        let label = match key.bytes.as_slice() {
            [] => return None,
            id if key.is_id => self.names.label(id.try_into().ok()?),
            name => TopicLabel::named(name),
        };
        Some(label.text().into())
    }

    fn mention(&mut self, names: &mut Table<Name, ()>, name: &Name) {
        if names.len() < MOST_LISTED {
            names.entry(name, self.allowance);
        }
    }
}

/// Counts by API, error and perhaps topic.
#[derive(Debug, Default)]
pub(super) struct Errors(pub Table<((Api, ErrorCode), Option<Name>), u64>);

impl Errors {
    fn add(&mut self, key: &((Api, ErrorCode), Option<Name>), count: u64, intake: &mut Intake<'_>) {
        if self.0.len() < MOST_LISTED || self.0.get(key).is_some() {
            self.0.add(key, count, intake.allowance);
        } else if let Some(known) = self.0.get_mut(&(key.0, None)) {
            *known += count;
        } else if self.0.len() < 2 * MOST_LISTED {
            self.0.add(&(key.0, None), count, intake.allowance);
        }
    }
}

impl Ledger {
    pub fn absorb(
        &mut self,
        notes: &Notes,
        names: &TopicNames,
        allowance: &mut Allowance,
        now: Instant,
    ) {
        let intake = &mut Intake { notes, names, allowance, now };
        self.absorb_client(intake);
        self.absorb_topics(intake);
        self.absorb_groups(intake);
        self.absorb_transactions(intake);
        for (fault, &count) in notes.errors.iter() {
            let (error, topic) = ((fault.api, fault.code), intake.topic(&fault.topic));
            self.absorb_refusal(fault, topic.clone(), count, intake);
            if let Some(entry) = topic.as_ref().and_then(|name| self.topic(name, intake)) {
                entry.errors.add(&(error, None), count, intake);
            }
            let key = (error, topic);
            if let Some(group) = fault.group.as_ref().and_then(|name| self.group(name, intake)) {
                group.errors.add(&key, count, intake);
            }
            if let Some(client) = self.clients.get_mut(&notes.client) {
                client.errors.add(&key, count, intake);
            }
        }
    }

    /// Lets time pass, once all notes are in.
    pub fn advance(&mut self, now: Instant) {
        self.expire(now);
        for group in self.groups.values_mut() {
            group.measure(&self.clients, now);
        }
    }
}
