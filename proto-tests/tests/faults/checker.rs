//! Holds what a consumer read against what a producer was told.

use std::collections::HashMap;

use proto_tests::clients::librdkafka::PARTITIONS;

/// What the producer knows of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Unanswered,
    /// In a transaction, this means committed.
    Acknowledged,
    Aborted,
}

/// A record as a consumer got it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub partition: i32,
    pub offset: i64,
    pub number: usize,
    pub is_intact: bool,
}

/// Each names a record's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(usize),
    ReadTwice(usize),
    StoredTwice(usize),
    Reordered(usize),
    Damaged(usize),
    Invented(usize),
    AbortedButSeen(usize),
}

pub fn partition_of(number: usize) -> i32 {
    (number % PARTITIONS as usize) as i32
}

/// `fates` is indexed by number, and `sightings` are in the order of reading.
pub fn check(fates: &[Fate], sightings: &[Sighting]) -> Result<(), Violation> {
    let (mut seen_at, mut latest) = (vec![None; fates.len()], HashMap::new());
    for &Sighting { partition, offset, number, is_intact } in sightings {
        match fates.get(number) {
            None => return Err(Violation::Invented(number)),
            Some(Fate::Aborted) => return Err(Violation::AbortedButSeen(number)),
            Some(_) => {}
        }
        if !is_intact || partition != partition_of(number) {
            return Err(Violation::Damaged(number));
        }
        match seen_at[number].replace(offset) {
            Some(before) if before == offset => return Err(Violation::ReadTwice(number)),
            Some(_) => return Err(Violation::StoredTwice(number)),
            None => {}
        }
        if latest.insert(partition, number) > Some(number) {
            return Err(Violation::Reordered(number));
        }
    }
    let is_lost =
        |&number: &usize| fates[number] == Fate::Acknowledged && seen_at[number].is_none();
    (0..fates.len()).find(is_lost).map_or(Ok(()), |number| Err(Violation::Lost(number)))
}

/// Leaves out each intact copy that is stored under a newer producer epoch than the one before.
/// librdkafka makes those when leaders move, with no proxy too. The epoch is under the batch's
/// checksum, so a copy that weir had made would have the same one.
pub fn without_resends(sightings: &[Sighting], epoch: impl Fn(&Sighting) -> i16) -> Vec<Sighting> {
    let mut epochs = HashMap::new();
    let is_kept = |sighting: &&Sighting| {
        let before = epochs.insert((sighting.partition, sighting.number), epoch(sighting));
        !sighting.is_intact || before.is_none_or(|before| before >= epoch(sighting))
    };
    sightings.iter().filter(is_kept).copied().collect()
}

#[test]
fn only_a_copy_under_a_newer_epoch_is_put_down_to_the_client() {
    let read = |offsets: &[i64]| {
        let at = |&offset| Sighting { partition: 0, offset, number: 0, is_intact: true };
        let sightings = Vec::from_iter(offsets.iter().map(at));
        check(&[Fate::Acknowledged], &without_resends(&sightings, |each| each.offset as i16 / 10))
    };
    assert_eq!(read(&[1, 11]), Ok(()));
    assert_eq!(read(&[1, 2]), Err(Violation::StoredTwice(0)));
    assert_eq!(read(&[1, 1]), Err(Violation::ReadTwice(0)));
    assert!(read(&[1, 11, 11]).is_err() && read(&[1, 11, 12]).is_err());
}

#[test]
fn each_kind_of_violation_is_caught() {
    let mut fates = [Fate::Unanswered; 19];
    (fates[0], fates[6], fates[12]) = (Fate::Acknowledged, Fate::Acknowledged, Fate::Aborted);
    let intact = |number| Sighting {
        partition: partition_of(number),
        offset: number as i64,
        number,
        is_intact: true,
    };
    let read =
        |numbers: &[usize]| check(&fates, &Vec::from_iter(numbers.iter().copied().map(intact)));

    assert_eq!(read(&[0, 6]), Ok(()));
    assert_eq!(read(&[1, 0, 6, 18]), Ok(()));
    assert_eq!(read(&[0]), Err(Violation::Lost(6)));
    assert_eq!(read(&[0, 6, 18, 18]), Err(Violation::ReadTwice(18)));
    let copy = Sighting { offset: 1, ..intact(0) };
    assert_eq!(check(&fates, &[intact(0), copy]), Err(Violation::StoredTwice(0)));
    assert_eq!(read(&[6, 0]), Err(Violation::Reordered(0)));
    assert_eq!(read(&[0, 6, 12]), Err(Violation::AbortedButSeen(12)));
    assert_eq!(read(&[0, 6, 19]), Err(Violation::Invented(19)));
    for wrong in
        [Sighting { is_intact: false, ..intact(0) }, Sighting { partition: 1, ..intact(0) }]
    {
        assert_eq!(check(&fates, &[wrong, intact(6)]), Err(Violation::Damaged(0)));
    }
}
