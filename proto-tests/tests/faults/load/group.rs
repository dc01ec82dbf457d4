//! What the members of a consumer group read. After a rebalance a group may read again what it had
//! not committed, and nothing else.

use super::ROUND;
use crate::checker::Sighting;

pub const MEMBERS: usize = 2;

/// Each array holds an offset for each partition.
#[derive(Default)]
pub struct Group {
    committed: [i64; ROUND],
    /// After the last record that any member has read.
    reached: [i64; ROUND],
    /// For each member, the lowest offset that it may read next.
    earliest: [[i64; ROUND]; MEMBERS],
    has_read: [bool; MEMBERS],
}

impl Group {
    pub fn assign(&mut self, member: usize, partition: usize) {
        self.earliest[member][partition] = self.committed[partition];
    }

    pub fn commit(&mut self, partition: usize, offset: i64) {
        self.committed[partition] = offset;
    }

    /// Returns the sighting, for the checker, unless it is a repeat that a rebalance explains.
    pub fn read(&mut self, member: usize, sighting: Sighting) -> Option<Sighting> {
        let Sighting { offset, is_intact, .. } = sighting;
        let partition = sighting.partition as usize;
        let earliest = std::mem::replace(&mut self.earliest[member][partition], offset + 1);
        let is_explained = is_intact && (earliest..self.reached[partition]).contains(&offset);
        self.reached[partition] = self.reached[partition].max(offset + 1);
        self.has_read[member] = true;
        (!is_explained).then_some(sighting)
    }

    /// Every member has had a share of the records, and every partition a commit.
    pub fn has_worked(&self) -> bool {
        self.has_read == [true; MEMBERS] && !self.committed.contains(&0)
    }
}

#[test]
fn only_what_was_not_committed_before_a_rebalance_may_be_read_again() {
    let at = |offset| Sighting { partition: 0, offset, number: 0, is_intact: true };
    let mut group = Group::default();
    assert!((0..4).all(|offset| group.read(0, at(offset)).is_some()));
    assert!(group.read(0, at(3)).is_some(), "there was no rebalance");

    group.commit(0, 2);
    group.assign(1, 0);
    assert!(group.read(1, at(1)).is_some(), "it was committed");
    assert!(group.read(1, at(2)).is_none());
    assert!(group.read(1, Sighting { is_intact: false, ..at(3) }).is_some());
    assert!(group.read(1, at(4)).is_some(), "it is new");
}
