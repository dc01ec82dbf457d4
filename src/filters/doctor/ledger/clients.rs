//! What is known of each client id.

use std::time::{Duration, Instant};

use super::{Errors, Intake, Ledger, Seen};
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::{Conduct, FailedLogin, Fault, Reading, TopicNotes, Volume};
use crate::filters::doctor::recent::Recent;
use crate::filters::doctor::table::{Table, Weigh};
use crate::wire::{Api, ErrorCode};

/// Clients ask about their topics again every five minutes.
const REFUSALS_KEPT: Duration = Duration::from_secs(6 * 60);
const MOST_REFUSALS: usize = 32;
/// What the names in a [`Client`]'s optional fields may weigh together.
const LOOSE_NAMES: usize = 256;

type TopicAndGroup = (Option<Name>, Option<Name>);

#[derive(Debug)]
pub(in crate::filters::doctor) struct Client {
    pub seen: Seen,
    pub software: Option<Name>,
    pub user: Option<Name>,
    pub open_connections: u64,
    /// When it last had a connection open, and when it last sent or awaited a fetch.
    pub connected_at: Instant,
    pub fetching_at: Option<Instant>,
    /// When it was last sent an error that a healthy cluster does not send.
    pub troubled_at: Option<Instant>,
    pub unread_commit_at: Option<Instant>,
    pub totals: Totals,
    pub recent: Rates,
    pub births: Births,
    pub hasty_wait_millis: i32,
    pub failed_login: Option<FailedLogin>,
    pub requests: Table<Api, u64>,
    pub errors: Errors,
    pub refusals: Table<(ErrorCode, TopicAndGroup), Refusal>,
    pub topics: Table<Name, Box<Usage>>,
    pub groups: Table<Name, ()>,
}

#[derive(Debug, Default)]
pub(in crate::filters::doctor) struct Totals {
    pub connections: u64,
    pub producer_ids: u64,
    pub failed_logins: u64,
    pub throttled_millis: u64,
    pub produced: Volume,
    pub fetched: Volume,
}

#[derive(Debug, Default)]
pub(in crate::filters::doctor) struct Rates {
    pub connections: Recent,
    pub failed_logins: Recent,
    pub throttled_millis: Recent,
    pub produces: Recent,
    pub fetches: Recent,
    pub hasty_fetches: Recent,
    pub metadata: Recent,
}

/// Signs of producers being made.
#[derive(Debug, Default)]
pub(in crate::filters::doctor) struct Births {
    pub producer_ids: Recent,
    /// Connections that produced next to nothing.
    pub short_lives: Recent,
    /// Those that began after the one before had ended, so that they are not one producer's.
    pub successions: Recent,
    last_end: Option<Instant>,
    pub topic: Option<Name>,
}

/// Java numbers its producers' client ids, so each of them is new only once.
#[derive(Debug)]
pub(in crate::filters::doctor) struct Family {
    pub seen: Seen,
    pub software: Option<Name>,
    pub births: Births,
}

/// An error that trying again will not mend.
#[derive(Debug)]
pub(in crate::filters::doctor) struct Refusal {
    pub seen: Seen,
    pub count: u64,
    pub api: Api,
}

/// What one client id does with one topic.
#[derive(Debug)]
pub(in crate::filters::doctor) struct Usage {
    pub seen: Seen,
    pub records: Recent,
    pub bytes: Recent,
    pub uncompressed_bytes: Recent,
    pub batches: Recent,
    pub readings: Table<i32, Reading>,
}

impl Weigh for Client {
    fn weight(&self) -> usize {
        let tables = self.requests.weight() + self.errors.0.weight() + self.refusals.weight();
        LOOSE_NAMES + tables + self.topics.weight() + self.groups.weight()
    }
}

impl Weigh for Family {
    fn weight(&self) -> usize {
        LOOSE_NAMES
    }
}

impl Weigh for Refusal {}

impl Weigh for Usage {
    fn weight(&self) -> usize {
        self.readings.weight()
    }
}

impl Ledger {
    pub(super) fn absorb_client(&mut self, intake: &mut Intake<'_>) -> Option<()> {
        let (notes, now) = (intake.notes, intake.now);
        let client =
            self.clients.entry_or(&notes.client, intake.allowance, || Client::new(now).into())?;
        let is_newborn = client.births.last_end.is_none();
        let has_first_id = client.totals.producer_ids == 0 && notes.conduct.new_producer_ids > 0;
        client.absorb(intake);

        let short_life = notes.conduct.short_life.clone().filter(|_| is_newborn);
        let pattern = family(&notes.client).filter(|_| has_first_id || short_life.is_some())?;
        let new = || Family { seen: Seen::at(now), software: None, births: Births::default() };
        let family = self.families.entry_or(&pattern, intake.allowance, || new().into())?;
        (family.seen.last, family.software) = (now, client.software.clone());
        family.births.topic = client.births.topic.clone().or(family.births.topic.take());
        let births =
            Conduct { short_life, new_producer_ids: has_first_id.into(), ..<_>::default() };
        family.births.absorb(&births, notes.began);
        Some(())
    }

    pub(super) fn absorb_refusal(
        &mut self,
        fault: &Fault,
        topic: Option<Name>,
        count: u64,
        intake: &mut Intake<'_>,
    ) -> Option<()> {
        let (client, now) = (self.clients.get_mut(&intake.notes.client)?, intake.now);
        if !is_routine(fault.code) {
            client.troubled_at = Some(now);
        }
        let listed_at = topic.as_ref().and_then(|name| Some(self.listings.get(name)?.at));
        let about = match (fault.code, fault.api) {
            (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, Api::METADATA) => (Some(topic?), None),
            (ErrorCode::TOPIC_AUTHORIZATION_FAILED, _) if topic.is_some() => (topic, None),
            (ErrorCode::TOPIC_AUTHORIZATION_FAILED | ErrorCode::GROUP_AUTHORIZATION_FAILED, _) => {
                (None, fault.group.clone())
            }
            // Tools try what they may do with the cluster, and carry on without it.
            (ErrorCode::CLUSTER_AUTHORIZATION_FAILED, Api::INIT_PRODUCER_ID | Api::PRODUCE)
            | (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, _) => (None, None),
            _ => return None,
        };
        let key = (fault.code, about);
        if client.refusals.len() >= MOST_REFUSALS && client.refusals.get(&key).is_none() {
            return None;
        }
        let new = || Refusal { seen: Seen::at(now), count: 0, api: fault.api };
        let refusal = client.refusals.entry_or(&key, intake.allowance, new)?;
        // The topic has existed since the last time.
        if fault.api == Api::METADATA && listed_at >= Some(refusal.seen.last) {
            *refusal = new();
        }
        (refusal.seen.last, refusal.api) = (now, fault.api);
        refusal.count += count;
        Some(())
    }

    /// Takes the client id of each open connection, and whether it awaits a fetch.
    pub fn count_connections(
        &mut self,
        open: impl Iterator<Item = (Box<str>, bool)>,
        now: Instant,
    ) {
        self.clients.values_mut().for_each(|client| client.open_connections = 0);
        for (id, is_fetching) in open {
            if let Some(client) = self.clients.get_mut(&*id) {
                client.open_connections += 1;
                client.connected_at = now;
                client.fetching_at = is_fetching.then_some(now).or(client.fetching_at);
            }
        }
    }
}

impl Client {
    fn new(now: Instant) -> Self {
        Self {
            seen: Seen::at(now),
            software: None,
            user: None,
            open_connections: 0,
            connected_at: now,
            fetching_at: None,
            troubled_at: None,
            unread_commit_at: None,
            totals: Totals::default(),
            recent: Rates::default(),
            births: Births::default(),
            hasty_wait_millis: 0,
            failed_login: None,
            requests: Table::default(),
            errors: Errors::default(),
            refusals: Table::default(),
            topics: Table::default(),
            groups: Table::default(),
        }
    }

    fn absorb(&mut self, intake: &mut Intake<'_>) {
        let (notes, now) = (intake.notes, intake.now);
        (self.seen.last, self.connected_at) = (now, now);
        self.absorb_conduct(&notes.conduct, notes.began, now);
        for (api, &count) in notes.requests.iter() {
            self.requests.add(api, count, intake.allowance);
            match *api {
                Api::PRODUCE => self.recent.produces.add(count, notes.began),
                Api::METADATA => self.recent.metadata.add(count, notes.began),
                Api::FETCH => {
                    self.recent.fetches.add(count, notes.began);
                    self.fetching_at = Some(now);
                }
                _ => {}
            }
        }
        for (key, topic) in notes.topics.iter() {
            self.totals.produced.add(&topic.produced);
            self.totals.fetched.add(&topic.fetched);
            let Some(name) = intake.topic(key) else { continue };
            let usage = self.topics.entry_or(&name, intake.allowance, || Usage::new(now).into());
            usage.into_iter().for_each(|usage| usage.absorb(topic, intake));
            if topic.produced.batches > 0 {
                self.births.topic = Some(name);
            }
        }
        for ((group, _), _) in notes.seats.iter() {
            intake.mention(&mut self.groups, group);
        }
    }

    fn absorb_conduct(&mut self, conduct: &Conduct, began: Instant, now: Instant) {
        let (totals, recent) = (&mut self.totals, &mut self.recent);
        let has_failed = conduct.failed_login.is_some();
        for (total, recent, amount) in [
            (&mut totals.connections, &mut recent.connections, conduct.is_new.into()),
            (&mut totals.failed_logins, &mut recent.failed_logins, has_failed.into()),
            (&mut totals.throttled_millis, &mut recent.throttled_millis, conduct.throttled_millis),
        ] {
            *total += amount;
            recent.add(amount, began);
        }
        totals.producer_ids += conduct.new_producer_ids;
        self.births.absorb(conduct, began);
        if conduct.hasty_fetches > 0 {
            recent.hasty_fetches.add(conduct.hasty_fetches, began);
            self.hasty_wait_millis = conduct.hasty_wait_millis;
        }
        self.software = conduct.software.clone().or(self.software.take());
        self.user = conduct.user.clone().or(self.user.take());
        self.failed_login = conduct.failed_login.clone().or(self.failed_login.take());
        self.unread_commit_at = conduct.has_unread_commit.then_some(now).or(self.unread_commit_at);
    }

    pub(super) fn expire(&mut self, kept: Duration, now: Instant) {
        self.refusals.retain(|_, refusal| refusal.seen.idle(now) < REFUSALS_KEPT);
        // A fetch session does not mention a topic in which nothing happens.
        let is_connected = self.open_connections > 0;
        self.topics.retain(|_, usage| {
            usage.seen.idle(now) < kept || (is_connected && !usage.readings.is_empty())
        });
    }

    pub fn has_sent(&self, api: Api) -> bool {
        self.requests.get(&api).is_some()
    }
}

impl Births {
    fn absorb(&mut self, conduct: &Conduct, began: Instant) {
        self.producer_ids.add(conduct.new_producer_ids, began);
        if let Some(life) = &conduct.short_life {
            self.short_lives.add(1, began);
            if self.last_end.is_none_or(|end| end <= life.start) {
                self.successions.add(1, began);
                self.last_end = Some(life.end);
            }
        }
    }
}

impl Usage {
    fn new(now: Instant) -> Self {
        let [records, bytes, uncompressed_bytes, batches] = Default::default();
        let (seen, readings) = (Seen::at(now), Table::default());
        Self { seen, records, bytes, uncompressed_bytes, batches, readings }
    }

    fn absorb(&mut self, topic: &TopicNotes, intake: &mut Intake<'_>) {
        let (produced, began) = (&topic.produced, intake.notes.began);
        self.seen.last = intake.now;
        self.records.add(produced.records, began);
        self.bytes.add(produced.bytes, began);
        self.uncompressed_bytes.add(produced.batch_bytes[0], began);
        self.batches.add(produced.batches, began);
        for (index, new) in topic.read.iter() {
            let Some(known) = self.readings.entry(index, intake.allowance) else { continue };
            known.log = new.log.or(known.log);
            for offset in new.fetched.into_iter().flat_map(|it| [it.first, it.last]) {
                known.fetch_at(offset);
            }
        }
    }
}

/// These are steps in an ordinary conversation.
fn is_routine(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::MEMBER_ID_REQUIRED
            | ErrorCode::UNSUPPORTED_VERSION
            | ErrorCode::CONCURRENT_TRANSACTIONS
            | ErrorCode::FETCH_SESSION_ID_NOT_FOUND
    )
}

/// The client id up to its first word with a digit, and a star. `None` if it has no such word.
fn family(id: &str) -> Option<Name> {
    let (before, _) = id.split_once(|c: char| c.is_ascii_digit())?;
    // A UUID may start with letters.
    let stem = before.trim_end_matches(|c: char| c.is_ascii_hexdigit());
    let is_word_cut = stem.ends_with(|c: char| c.is_alphanumeric());
    Some(format!("{}*", if is_word_cut { before } else { stem }).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_client_ids_have_a_family() {
        for id in ["producer-1", "producer-207", "producer-fa3e9b10-77aa"] {
            assert_eq!(family(id).as_deref(), Some("producer-*"));
        }
        assert_eq!(family("cache7").as_deref(), Some("cache*"));
        assert_eq!(family("rdkafka"), None);
    }
}
