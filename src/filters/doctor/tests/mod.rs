//! The ledger, the rules and the findings, on a clock that the tests move.

mod consumers;
mod findings;
mod producers;
mod requests;
mod wire;

use std::time::{Duration, Instant, SystemTime};

use super::allowance::Allowance;
use super::cases::Cases;
use super::ledger::Ledger;
use super::notes::{Fault, Notes, TopicKey};
use super::rules;
use crate::admin::usage::Finding;
use crate::cluster::TopicNames;
use crate::flow::Memory;
use crate::wire::{Api, ErrorCode};

const APP: &str = "app";

struct Practice {
    memory: Memory,
    allowance: Allowance,
    ledger: Ledger,
    cases: Cases,
    start: Instant,
    now: Instant,
    /// The client id of each open connection, and whether it awaits a fetch.
    open: Vec<(Box<str>, bool)>,
}

impl Practice {
    fn new() -> Self {
        let (memory, start) = (Memory::new(64 << 20), Instant::now());
        let (allowance, open) = (Allowance::for_ledger(&memory), vec![(APP.into(), false)]);
        let (ledger, cases) = Default::default();
        Self { memory, allowance, ledger, cases, start, now: start, open }
    }

    /// One connection's notes on the second that begins now.
    fn note_of(&mut self, client: &str, write: impl FnOnce(&mut Notes)) {
        let mut notes = Notes::new(client.into(), Allowance::for_notes(&self.memory), self.now);
        write(&mut notes);
        let end = self.now + Duration::from_secs(1);
        self.ledger.absorb(&notes, &TopicNames::default(), &mut self.allowance, end);
    }

    fn note(&mut self, write: impl FnOnce(&mut Notes)) {
        self.note_of(APP, write);
    }

    /// Lets seconds pass, in each of which `act` takes notes.
    fn run(&mut self, seconds: u64, mut act: impl FnMut(&mut Self, u64)) -> &mut Self {
        for second in 0..seconds {
            act(self, second);
            self.now += Duration::from_secs(1);
            let time_of_day = SystemTime::UNIX_EPOCH + (self.now - self.start);
            self.ledger.count_connections(self.open.iter().cloned(), self.now);
            self.ledger.advance(self.now);
            self.cases.update(rules::symptoms(&self.ledger, self.now), self.now, time_of_day);
            self.ledger.make_room(&mut self.allowance, self.now);
        }
        self
    }

    /// The same for one connection that does the same every second.
    fn repeat(&mut self, seconds: u64, write: impl Fn(&mut Notes)) -> &mut Self {
        self.run(seconds, |practice, _| practice.note(&write))
    }

    fn wait(&mut self, seconds: u64) -> &mut Self {
        self.run(seconds, |_, _| ())
    }

    fn findings(&self) -> Vec<Finding> {
        self.cases.findings(self.now)
    }

    /// Each finding that there has been, as its rule and its names.
    fn found(&self) -> String {
        let describe = |Finding { rule, client_id, topic, group, until, .. }| {
            let words = [Some(rule), client_id, topic, group, until.map(|_| "ended".to_owned())];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        self.findings().into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

fn topic(name: &str) -> TopicKey {
    TopicKey::new(name.as_bytes(), false)
}

fn refuse(notes: &mut Notes, api: Api, code: ErrorCode, name: &str) {
    let fault = Fault { api, code, topic: topic(name), group: None };
    notes.errors.add(&fault, 1, &mut notes.allowance);
}

fn list(notes: &mut Notes, name: &str, partitions: u64) {
    notes.listed.add(&topic(name), partitions, &mut notes.allowance);
}
