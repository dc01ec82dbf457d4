//! What is known of each topic, over all clients.

use std::sync::Arc;
use std::time::Instant;

use super::{Errors, Intake, Ledger, Seen};
use crate::cluster::TopicLabel;
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::Volume;
use crate::filters::doctor::recent::Recent;
use crate::filters::doctor::table::{Table, Weigh};

#[derive(Debug)]
pub(in crate::filters::doctor) struct Topic {
    pub seen: Seen,
    pub produced: Volume,
    pub fetched: Volume,
    pub errors: Errors,
    pub clients: Table<Name, ()>,
    /// It is 0 until Metadata has given it.
    pub partitions: u64,
    pub records: Recent,
    pub written: Table<i32, Written>,
    /// Keeps the name that belongs to its id from being forgotten.
    label: Option<Arc<TopicLabel>>,
}

/// The bytes that a partition was sent, and by whom last.
#[derive(Debug, Default)]
pub(in crate::filters::doctor) struct Written {
    pub bytes: Recent,
    pub client: Name,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::filters::doctor) struct Listing {
    pub at: Instant,
    pub partitions: u64,
}

impl Weigh for Topic {
    fn weight(&self) -> usize {
        self.errors.0.weight() + self.clients.weight() + self.written.weight()
    }
}

impl Weigh for Written {
    fn weight(&self) -> usize {
        self.client.weight()
    }
}

impl Weigh for Listing {}

impl Ledger {
    pub(super) fn topic(&mut self, name: &Name, intake: &mut Intake<'_>) -> Option<&mut Topic> {
        let (now, notes) = (intake.now, intake.notes);
        let topic = self.topics.entry_or(name, intake.allowance, || Topic::new(now).into())?;
        topic.seen.last = now;
        if let Some(listing) = self.listings.get(name) {
            topic.partitions = listing.partitions;
        }
        intake.mention(&mut topic.clients, &notes.client);
        Some(topic)
    }

    pub(super) fn absorb_topics(&mut self, intake: &mut Intake<'_>) {
        let notes = intake.notes;
        for (key, &partitions) in notes.listed.iter() {
            let (listing, name) = (Listing { at: intake.now, partitions }, intake.topic(key));
            let known =
                name.and_then(|it| self.listings.entry_or(&it, intake.allowance, || listing));
            known.into_iter().for_each(|known| *known = listing);
        }
        for (key, new) in notes.topics.iter() {
            let Some(name) = intake.topic(key) else { continue };
            let Some(topic) = self.topic(&name, intake) else { continue };
            if let (true, Ok(id)) = (key.is_id, key.bytes.as_slice().try_into()) {
                topic.label = Some(intake.names.label(id));
            }
            topic.produced.add(&new.produced);
            topic.fetched.add(&new.fetched);
            topic.records.add(new.produced.records, notes.began);
            for (index, &bytes) in new.written.iter() {
                let Some(written) = topic.written.entry(index, intake.allowance) else { continue };
                written.bytes.add(bytes, notes.began);
                if written.client != notes.client {
                    written.client = notes.client.clone();
                }
            }
        }
    }
}

impl Topic {
    fn new(now: Instant) -> Self {
        Self {
            seen: Seen::at(now),
            produced: Volume::default(),
            fetched: Volume::default(),
            errors: Errors::default(),
            clients: Table::default(),
            partitions: 0,
            records: Recent::default(),
            written: Table::default(),
            label: None,
        }
    }
}
