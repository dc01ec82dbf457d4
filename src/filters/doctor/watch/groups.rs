//! Notes joins, leaves, assignments and commits, under the classic protocol and under KIP-848.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::membership::Membership;
use super::{Watch, name};
use crate::filters::doctor::Name;
use crate::filters::doctor::allowance::Allowance;
use crate::filters::doctor::notes::{
    ByPartition, MemberKey, NOBODY, Notes, Offsets, Seat, TopicKey,
};
use crate::filters::doctor::table::Weigh;
use crate::wire::{Api, ErrorCode, FieldName as Field, Message, ReadError, Reader, Value};

const LONGEST_REASON: usize = 64;

/// A member's request that counts once the coordinator has accepted it.
#[derive(Debug)]
pub(super) struct Step {
    member: MemberKey,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Join { poll_interval: Duration, reason: Option<Name> },
    Heartbeat,
    Commit(Box<Commit>),
}

#[derive(Debug)]
struct Commit {
    offsets: ByPartition<i64>,
    is_transactional: bool,
    _memory: Allowance,
}

impl Step {
    /// The coordinator has refused the offset of this partition.
    pub fn refuse(&mut self, topic: &TopicKey, index: i32) {
        if let Kind::Commit(commit) = &mut self.kind
            && let Some(offset) = commit.offsets.get_mut(topic).and_then(|it| it.get_mut(&index))
        {
            *offset = -1;
        }
    }
}

pub(super) fn is_commit(api: Api) -> bool {
    matches!(api, Api::OFFSET_COMMIT | Api::TXN_OFFSET_COMMIT)
}

pub(super) fn is_about_membership(api: Api) -> bool {
    has_epoch(api)
        || matches!(api, Api::JOIN_GROUP | Api::SYNC_GROUP | Api::HEARTBEAT | Api::LEAVE_GROUP)
}

/// In these an epoch of 0 joins, and a negative one leaves.
fn has_epoch(api: Api) -> bool {
    matches!(
        api,
        Api::CONSUMER_GROUP_HEARTBEAT | Api::SHARE_GROUP_HEARTBEAT | Api::STREAMS_GROUP_HEARTBEAT
    )
}

impl Watch {
    pub(super) fn admit_to_group(&mut self, message: &Message<'_>, group: &Name) -> Option<Step> {
        let api = message.api;
        let member = self.member(message.get(Field::MemberId));
        let epoch = has_epoch(api).then(|| message.get(Field::MemberEpoch).int()).flatten();
        let kind = if is_commit(api) {
            Kind::Commit(self.read_commit(message))
        } else if api == Api::JOIN_GROUP || epoch == Some(0) {
            let timeouts = [Field::RebalanceTimeoutMs, Field::SessionTimeoutMs];
            let millis = timeouts.into_iter().find_map(|field| message.get(field).int());
            let poll_interval = Duration::from_millis(millis.unwrap_or(0).max(0) as u64);
            Kind::Join { poll_interval, reason: reason(message.get(Field::Reason)) }
        } else if api == Api::LEAVE_GROUP || epoch.is_some_and(|epoch| epoch < 0) {
            let (member, why) = match message.get(Field::Members).entries().next() {
                Some(it) => (self.member(it.get(Field::MemberId)), reason(it.get(Field::Reason))),
                None => (member, None),
            };
            self.leave(group, member, why);
            return None;
        } else if is_about_membership(api) {
            self.read_owned(message.get(Field::TopicPartitions), group, member);
            Kind::Heartbeat
        } else {
            return None;
        };
        Some(Step { member, kind })
    }

    fn member(&self, id: Value<'_>) -> MemberKey {
        let mut hasher = DefaultHasher::new();
        let id = id.bytes().filter(|id| !id.is_empty());
        id.unwrap_or(self.notebook.client().as_bytes()).hash(&mut hasher);
        hasher.finish().max(NOBODY + 1)
    }

    fn membership_of(&mut self, group: &Name) -> Option<&mut Membership> {
        self.membership.as_deref_mut().filter(|membership| membership.group == *group)
    }

    fn write_seat(
        &self,
        (group, member): (&Name, MemberKey),
        write: impl FnOnce(&mut Seat, &mut Allowance),
    ) {
        self.notebook.write(self.now, |Notes { seats, allowance, .. }| {
            if let Some(seat) = seats.entry(&(group.clone(), member), allowance) {
                write(seat, allowance);
            }
        });
    }

    fn leave(&mut self, group: &Name, member: MemberKey, reason: Option<Name>) {
        let now = self.now;
        self.membership_of(group).into_iter().for_each(|it| it.leave(reason.as_deref(), now));
        self.write_seat((group, member), |seat, allowance| {
            seat.leaves += 1;
            seat.has_heartbeat = false;
            reason.iter().for_each(|reason| seat.reasons.add(reason, 1, allowance));
        });
    }

    fn read_commit(&self, message: &Message<'_>) -> Box<Commit> {
        let (mut offsets, mut memory) = (ByPartition::default(), self.notebook.allowance());
        for_each_offset(message.get(Field::Topics), |topic, index, offset| {
            put(&mut offsets, (topic, index), offset, &mut memory);
        });
        if memory.refusals() > 0 {
            self.notebook.write(self.now, |notes| notes.conduct.has_unread_commit = true);
        }
        let is_transactional = message.api == Api::TXN_OFFSET_COMMIT;
        Box::new(Commit { offsets, is_transactional, _memory: memory })
    }

    /// Under KIP-848 a member lists the partitions that it owns whenever they change.
    fn read_owned(&self, owned: Value<'_>, group: &Name, member: MemberKey) {
        if owned.raw().is_empty() || owned.is_null() {
            return;
        }
        self.write_seat((group, member), |seat, allowance| {
            let assignment = seat.assignment.insert(ByPartition::default());
            for entry in owned.entries() {
                let topic = topic_of(entry);
                for index in entry.get(Field::Partitions).entries().filter_map(|it| it.int()) {
                    put(assignment, (&topic, index as i32), (), allowance);
                }
            }
        });
    }

    /// Takes a whole SyncGroup or OffsetFetch reply.
    pub(super) fn read_group_reply(&self, message: &Message<'_>) {
        let request = &self.reply.request;
        let Some(group) = &request.group else { return };
        if message.api == Api::OFFSET_FETCH {
            self.read_offsets(group, message.get(Field::Topics));
            for entry in message.get(Field::Groups).entries() {
                let group = name(entry.get(Field::GroupId).bytes().unwrap_or_default());
                self.read_offsets(&group, entry.get(Field::Topics));
            }
        } else if let (Some(step), None) = (&request.step, self.reply.error) {
            let bytes = message.get(Field::Assignment).bytes().unwrap_or_default();
            self.write_seat((group, step.member), |seat, allowance| {
                // Groups that are not of consumers, such as Connect's, have other formats.
                seat.assignment = Some(read_assignment(bytes, allowance).unwrap_or_default());
            });
        }
    }

    fn read_offsets(&self, group: &Name, topics: Value<'_>) {
        self.write_seat((group, NOBODY), |seat, allowance| {
            for_each_offset(topics, |topic, index, offset| {
                put(&mut seat.offsets, (topic, index), Offsets::at(offset), allowance);
            });
        });
    }

    pub(super) fn end_group_step(&mut self, group: &Name, step: Step, error: Option<ErrorCode>) {
        let (now, seat) = (self.now, (group, step.member));
        if matches!(error, Some(ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_MEMBER_EPOCH)) {
            self.membership_of(group).into_iter().for_each(|membership| membership.evict(now));
        }
        match step.kind {
            Kind::Commit(commit) => self.write_seat(seat, |seat, allowance| {
                seat.commits += 1;
                seat.transactional_commits += u64::from(commit.is_transactional);
                for (topic, offsets) in commit.offsets.iter() {
                    let Some(known) = seat.offsets.entry(topic, allowance) else { continue };
                    for (index, &offset) in offsets.iter().filter(|(_, offset)| **offset >= 0) {
                        let known = known.entry_or(index, allowance, || Offsets::at(offset));
                        known.into_iter().for_each(|known| known.last = offset);
                    }
                }
            }),
            _ if error.is_some() => {}
            Kind::Heartbeat => self.write_seat(seat, |seat, _| seat.has_heartbeat = true),
            Kind::Join { poll_interval, reason } => {
                if self.membership_of(group).is_none() {
                    self.membership =
                        Some(Membership::new(group.clone(), poll_interval, now).into());
                }
                let lapse = self.membership_of(group).and_then(|membership| membership.join(now));
                self.write_seat(seat, |seat, allowance| {
                    seat.joins += 1;
                    seat.lapse = lapse.or(seat.lapse);
                    reason.iter().for_each(|reason| seat.reasons.add(reason, 1, allowance));
                });
            }
        }
    }
}

/// Java follows a reason with details, such as a member id, that would make each one unique.
fn reason(text: Value<'_>) -> Option<Name> {
    let words = text.bytes()?.split(|byte| b":([{'".contains(byte)).next()?.trim_ascii();
    let words = words.strip_suffix(b".").unwrap_or(words);
    (!words.is_empty()).then(|| name(words.get(..LONGEST_REASON).unwrap_or(words)))
}

fn topic_of(entry: Value<'_>) -> TopicKey {
    match entry.get(Field::TopicId).bytes() {
        Some(id) => TopicKey::new(id, true),
        None => TopicKey::new(entry.get(Field::Name).bytes().unwrap_or_default(), false),
    }
}

/// Leaves out partitions that have no offset.
fn for_each_offset(topics: Value<'_>, mut visit: impl FnMut(&TopicKey, i32, i64)) {
    for entry in topics.entries() {
        let topic = topic_of(entry);
        for partition in entry.get(Field::Partitions).entries() {
            let index = partition.get(Field::PartitionIndex).int();
            if let (Some(index), Some(offset @ 0..)) =
                (index, partition.get(Field::CommittedOffset).int())
            {
                visit(&topic, index as i32, offset);
            }
        }
    }
}

fn put<T: Weigh>(
    table: &mut ByPartition<T>,
    (topic, index): (&TopicKey, i32),
    value: T,
    allowance: &mut Allowance,
) {
    if let Some(partitions) = table.entry(topic, allowance) {
        partitions.entry_or(&index, allowance, || value);
    }
}

/// Reads Kafka's `ConsumerProtocolAssignment`, whose versions all start alike.
fn read_assignment(bytes: &[u8], allowance: &mut Allowance) -> Result<ByPartition<()>, ReadError> {
    let (mut reader, mut assignment) = (Reader::new(bytes, false), ByPartition::default());
    let _version = reader.i16()?;
    for _ in 0..reader.count()? {
        let topic = TopicKey::new(reader.string()?, false);
        for _ in 0..reader.count()? {
            put(&mut assignment, (&topic, reader.i32()?), (), allowance);
        }
    }
    Ok(assignment)
}
