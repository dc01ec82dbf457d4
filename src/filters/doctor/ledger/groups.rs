//! What is known of each group: its members here, their partitions, and how far behind they are.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Client, Errors, Intake, Ledger, Seen};
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::{ByPartition, Lapse, MemberKey, NOBODY, Reading, Seat};
use crate::filters::doctor::recent::Recent;
use crate::filters::doctor::table::{Table, Weigh};

const MOST_REASONS: usize = 8;
/// A member that has not been heard from for this long has lost its partitions.
const SESSION: Duration = Duration::from_secs(45);
/// A consumer that joins no group is heard from only when it commits.
const BETWEEN_COMMITS: Duration = Duration::from_secs(10 * 60);
/// With less than this uncommitted, besides a transaction's marker in each partition, a member is
/// not kept waiting.
const BACKLOG: u64 = 100;

#[derive(Debug)]
pub(in crate::filters::doctor) struct Group {
    pub seen: Seen,
    pub joins: u64,
    pub leaves: u64,
    pub commits: u64,
    pub reasons: Table<Name, u64>,
    pub errors: Errors,
    pub clients: Table<Name, ()>,
    pub members: Table<MemberKey, Box<Member>>,
    /// The latest lapse of each client id, and when that was.
    pub lapses: Table<Name, Lapsed>,
    /// How long a backlog has waited for a commit of late, if one has ever come.
    pub usual_wait: Option<Duration>,
    positions: Table<Name, Table<i32, Position>>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::filters::doctor) struct Lapsed {
    pub lapse: Lapse,
    pub at: Instant,
}

#[derive(Debug)]
pub(in crate::filters::doctor) struct Member {
    pub seen: Seen,
    pub client: Name,
    pub sends_heartbeats: bool,
    pub has_left: bool,
    /// Commits outside transactions, and the records that they moved on by.
    pub commits: Recent,
    pub committed_records: Recent,
    /// Since when it has had a backlog and committed none of it.
    pub waiting_since: Option<Instant>,
    pub lag: Lag,
    /// The topic in which it is furthest behind.
    pub topic: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Position {
    owner: MemberKey,
    committed: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::filters::doctor) struct Lag {
    pub partitions: u64,
    /// Records beyond the offsets that are fetched.
    pub fetch: u64,
    /// Records beyond the committed offsets, or where there is none, beyond the first fetch.
    pub committed: u64,
    pub has_offsets: bool,
}

impl Weigh for Group {
    fn weight(&self) -> usize {
        let lists = self.reasons.weight() + self.errors.0.weight() + self.clients.weight();
        lists + self.members.weight() + self.lapses.weight() + self.positions.weight()
    }
}

impl Weigh for Member {
    fn weight(&self) -> usize {
        self.client.weight() + self.topic.weight()
    }
}

impl Weigh for Lapsed {}
impl Weigh for Position {}

impl Ledger {
    pub(super) fn group(&mut self, name: &Name, intake: &mut Intake<'_>) -> Option<&mut Group> {
        let now = intake.now;
        let group = self.groups.entry_or(name, intake.allowance, || Group::new(now).into())?;
        group.seen.last = now;
        Some(group)
    }

    pub(super) fn absorb_groups(&mut self, intake: &mut Intake<'_>) {
        for ((name, member), seat) in intake.notes.seats.iter() {
            if let Some(group) = self.group(name, intake) {
                group.absorb(*member, seat, intake);
            }
        }
    }
}

impl Group {
    fn new(now: Instant) -> Self {
        Self {
            seen: Seen::at(now),
            joins: 0,
            leaves: 0,
            commits: 0,
            reasons: Table::default(),
            errors: Errors::default(),
            clients: Table::default(),
            members: Table::default(),
            lapses: Table::default(),
            usual_wait: None,
            positions: Table::default(),
        }
    }

    fn absorb(&mut self, key: MemberKey, seat: &Seat, intake: &mut Intake<'_>) {
        let (notes, now) = (intake.notes, intake.now);
        self.joins += seat.joins;
        self.leaves += seat.leaves;
        self.commits += seat.commits;
        for (reason, &count) in seat.reasons.iter() {
            let has_room = self.reasons.len() < MOST_REASONS || self.reasons.get(reason).is_some();
            let reason = if has_room { reason.clone() } else { "(other)".into() };
            self.reasons.add(&reason, count, intake.allowance);
        }
        if let Some(lapsed) = seat.lapse.map(|lapse| Lapsed { lapse, at: now }) {
            let known = self.lapses.entry_or(&notes.client, intake.allowance, || lapsed);
            known.into_iter().for_each(|known| *known = lapsed);
        }
        let has_gained = seat.assignment.as_ref().is_some_and(|it| self.assign(key, it, intake));
        let advance = self.commit(key, seat, intake);
        if key == NOBODY {
            return;
        }

        intake.mention(&mut self.clients, &notes.client);
        let new = || Member::new(notes.client.clone(), now).into();
        let Some(member) = self.members.entry_or(&key, intake.allowance, new) else { return };
        member.seen.last = now;
        member.sends_heartbeats |= seat.has_heartbeat;
        member.has_left = !seat.has_heartbeat && (member.has_left || seat.leaves > 0);
        member.commits.add(seat.commits - seat.transactional_commits, notes.began);
        if let Some(records) = advance {
            member.committed_records.add(records, notes.began);
            let waited = member.waiting_since.take().map_or(Duration::ZERO, |since| now - since);
            self.usual_wait = Some(waited.max(self.usual_wait.unwrap_or_default() * 19 / 20));
        } else if has_gained || seat.joins > 0 {
            member.waiting_since = None;
        }
    }

    /// Returns whether the member has a partition that it did not have.
    fn assign(&mut self, key: MemberKey, owned: &ByPartition<()>, intake: &mut Intake<'_>) -> bool {
        const IN_DOUBT: MemberKey = MemberKey::MAX;
        self.change_owner(key, IN_DOUBT);
        let mut has_gained = false;
        for (topic, indexes) in owned.iter() {
            let Some(name) = intake.topic(topic) else { continue };
            let Some(positions) = self.positions.entry(&name, intake.allowance) else { continue };
            for (index, ()) in indexes.iter() {
                if let Some(position) = positions.entry(index, intake.allowance) {
                    has_gained |= std::mem::replace(&mut position.owner, key) != IN_DOUBT;
                }
            }
        }
        self.change_owner(IN_DOUBT, NOBODY);
        has_gained
    }

    fn change_owner(&mut self, old: MemberKey, new: MemberKey) {
        let positions = self.positions.values_mut().flat_map(Table::values_mut);
        positions.filter(|position| position.owner == old).for_each(|it| it.owner = new);
    }

    /// Returns by how many records the offsets have moved, unless none has changed.
    fn commit(&mut self, key: MemberKey, seat: &Seat, intake: &mut Intake<'_>) -> Option<u64> {
        // An assignment in the same notes may be newer than the commit, and names every partition.
        let takes_over = key != NOBODY && seat.assignment.is_none();
        let mut advance = None::<u64>;
        for (topic, offsets) in seat.offsets.iter() {
            let Some(name) = intake.topic(topic) else { continue };
            let Some(positions) = self.positions.entry(&name, intake.allowance) else { continue };
            for (index, offsets) in offsets.iter() {
                let Some(position) = positions.entry(index, intake.allowance) else { continue };
                let before = position.committed.replace(offsets.last);
                if before != Some(offsets.last) {
                    let moved = offsets.last.abs_diff(before.unwrap_or(offsets.first));
                    advance = Some(advance.unwrap_or(0).saturating_add(moved));
                }
                if takes_over && !self.members.get(&position.owner).is_some_and(|it| it.is_in()) {
                    position.owner = key;
                }
            }
        }
        advance
    }

    /// Forgets members that have gone, and works out how far behind the others are.
    pub(super) fn measure(&mut self, clients: &Table<Name, Box<Client>>, now: Instant) {
        self.members.retain(|_, member| {
            let is_connected =
                clients.get(&member.client).is_some_and(|it| it.open_connections > 0);
            // One that left because it was stuck is still of interest.
            let is_stuck = member.has_left && member.waiting_since.is_some();
            let lasts_longer = is_connected && (is_stuck || !member.sends_heartbeats);
            member.seen.idle(now) < if lasts_longer { BETWEEN_COMMITS } else { SESSION }
        });
        self.lapses.retain(|_, lapsed| now - lapsed.at < lapsed.lapse.cycle * 3 + SESSION);

        let mut lags = BTreeMap::<_, (Lag, u64, Option<Name>)>::new();
        self.for_each_lag(clients, |topic, key, _, lag| {
            let (sum, greatest, worst_topic) = lags.entry(key).or_default();
            sum.add(&lag);
            if lag.committed >= *greatest {
                (*greatest, *worst_topic) = (lag.committed, Some(topic.clone()));
            }
        });
        self.members.retain(|key, member| {
            (member.lag, _, member.topic) = lags.remove(key).unwrap_or_default();
            let has_backlog = member.lag.committed >= BACKLOG + member.lag.partitions;
            // A consumer that the cluster is failing has a reason not to commit.
            let is_troubled = clients
                .get(&member.client)
                .is_some_and(|client| client.troubled_at.max(client.unread_commit_at) == Some(now));
            member.waiting_since =
                (has_backlog && !is_troubled).then(|| member.waiting_since.unwrap_or(now));
            true
        });
    }

    /// The lag in each topic, over the members that are here now.
    pub fn lags(&self, clients: &Table<Name, Box<Client>>) -> BTreeMap<Name, Lag> {
        let mut lags = BTreeMap::<_, Lag>::new();
        self.for_each_lag(clients, |topic, _, member, lag| {
            let is_connected =
                clients.get(&member.client).is_some_and(|it| it.open_connections > 0);
            if is_connected && !member.has_left {
                lags.entry(topic.clone()).or_default().add(&lag);
            }
        });
        lags
    }

    fn for_each_lag(
        &self,
        clients: &Table<Name, Box<Client>>,
        mut visit: impl FnMut(&Name, MemberKey, &Member, Lag),
    ) {
        for (topic, positions) in self.positions.iter() {
            for (index, position) in positions.iter() {
                let Some(member) = self.members.get(&position.owner) else { continue };
                let usage = clients.get(&member.client).and_then(|it| it.topics.get(topic));
                let reading = usage.and_then(|usage| usage.readings.get(index));
                if let Some(lag) = reading.and_then(|it| Lag::of(it, position.committed)) {
                    visit(topic, position.owner, member, lag);
                }
            }
        }
    }
}

impl Member {
    fn new(client: Name, now: Instant) -> Self {
        Self {
            seen: Seen::at(now),
            client,
            sends_heartbeats: false,
            has_left: false,
            commits: Recent::default(),
            committed_records: Recent::default(),
            waiting_since: None,
            lag: Lag::default(),
            topic: None,
        }
    }

    /// Whether it has joined, and so keeps its partitions whoever commits for them.
    fn is_in(&self) -> bool {
        self.sends_heartbeats && !self.has_left
    }
}

impl Lag {
    fn of(reading: &Reading, committed: Option<i64>) -> Option<Self> {
        let (fetched, (start, end)) = (reading.fetched?, reading.log?);
        let beyond = |offset: i64| end.saturating_sub(offset.max(start)).max(0) as u64;
        Some(Self {
            partitions: 1,
            // What has been committed has been fetched, though the next fetch may not have come.
            fetch: beyond(fetched.last.max(committed.unwrap_or(0))),
            committed: beyond(committed.unwrap_or(fetched.first)),
            has_offsets: committed.is_some(),
        })
    }

    pub fn add(&mut self, other: &Self) {
        self.partitions += other.partitions;
        self.fetch = self.fetch.saturating_add(other.fetch);
        self.committed = self.committed.saturating_add(other.committed);
        self.has_offsets |= other.has_offsets;
    }
}
