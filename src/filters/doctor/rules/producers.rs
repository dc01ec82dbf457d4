//! `producer-churn`, `tiny-batches`, `uncompressed`, `hot-partition` and `long-transaction`.

use std::time::{Duration, Instant};

use super::library::Library;
use super::{Count, Grade, Rule, Symptom, grade, library_of};
use crate::filters::doctor::Name;
use crate::filters::doctor::ledger::{Births, Client, Ledger, Topic, Transaction, Usage};
use crate::filters::doctor::recent::Recent;
use crate::units::show_size;

const KIB: f64 = 1024.0;

const SHORT_LIVES: f64 = 10.0;
const PRODUCER_IDS_A_SECOND: f64 = 2.0;

const TINY_REQUESTS: f64 = 500.0;
const TINY_REQUESTS_A_SECOND: f64 = 100.0;
const TINY_RECORDS: f64 = 2.0;
const TINY_BYTES: f64 = 2.0 * KIB;

const UNCOMPRESSED_A_SECOND: f64 = KIB * KIB;
/// A codec gains little on less than this.
const COMPRESSIBLE_BATCH: f64 = KIB;

const HOT_RECORDS_A_SECOND: f64 = 100.0;
/// With no key, a producer stays on one partition for a batch or so.
const HOT_BYTES: f64 = 256.0 * KIB;
const HOT_AMONG_PARTITIONS: u64 = 3;

const LONG_TRANSACTION: Duration = Duration::from_secs(20);

pub(super) fn churn(id: &Name, births: &Births, library: Library, now: Instant) -> Option<Symptom> {
    let Births { producer_ids, short_lives, successions, .. } = births;
    let by_lives = grade(|share| successions.sum(now) as f64 >= SHORT_LIVES * share);
    // Producers that are never closed show only in their ids.
    let by_ids = grade(|share| producer_ids.steady_rate(now) >= PRODUCER_IDS_A_SECOND * share);
    let grade = by_lives.max(by_ids)?;
    let lives = by_lives.map(|_| {
        format!(
            "{} connections in {:.0} s each produced a few records at most, and closed.",
            Count(short_lives.sum(now)),
            short_lives.seconds(now)
        )
    });
    let ids = (producer_ids.sum(now) > 1).then(|| {
        format!(
            "It took {} new producer ids in {:.0} s, which the brokers keep in memory for a day.",
            Count(producer_ids.sum(now)),
            producer_ids.seconds(now)
        )
    });
    let evidence = lives.into_iter().chain(ids).collect::<Vec<_>>().join(" ");
    let symptom = Symptom::new(Rule::ProducerChurn, grade, id, library, evidence);
    Some(symptom.about(births.topic.as_ref(), None))
}

pub(super) fn tiny_batches(
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> Option<Symptom> {
    let produces = &client.recent.produces;
    let requests = produces.sum(now) as f64;
    // A producer for every record is the greater fault, and lingering would not mend it.
    let is_churning = client.births.short_lives.sum(now) as f64 * 10.0 > requests;
    if is_churning || requests == 0.0 {
        return None;
    }
    let each = |part: fn(&Usage) -> &Recent| {
        let rates = client.topics.values().map(|usage| part(usage).sum(now) as f64);
        rates.sum::<f64>() / requests
    };
    let (records, bytes) = (each(|usage| &usage.records), each(|usage| &usage.bytes));
    let grade = grade(|share| {
        requests >= TINY_REQUESTS * share
            && produces.rate(now) >= TINY_REQUESTS_A_SECOND * share
            // Less than one means that weir could not count them.
            && (0.75..TINY_RECORDS / share).contains(&records)
            && bytes < TINY_BYTES / share
    })?;
    let evidence = format!(
        "It sent {} Produce requests in {:.0} s, with {records:.1} records and {} in each.",
        Count(requests as u64),
        produces.seconds(now),
        show_size(bytes as usize)
    );
    let topic = client.topics.iter().max_by_key(|(_, usage)| usage.batches.sum(now));
    let symptom = Symptom::new(Rule::TinyBatches, grade, id, library, evidence);
    Some(symptom.about(topic.map(|(name, _)| name), None))
}

pub(super) fn uncompressed(
    id: &Name,
    client: &Client,
    library: Library,
    now: Instant,
) -> impl Iterator<Item = Symptom> {
    client.topics.iter().filter_map(move |(topic, usage)| {
        let (plain, bytes) = (&usage.uncompressed_bytes, usage.bytes.sum(now) as f64);
        let batch = bytes / usage.batches.sum(now).max(1) as f64;
        // Some libraries send a batch as it is when their codec does not shrink it.
        let grade = grade(|share| {
            plain.steady_rate(now) >= UNCOMPRESSED_A_SECOND * share
                && plain.rate(now) >= usage.bytes.rate(now) * 0.95 * share
                && batch >= COMPRESSIBLE_BATCH * share
        })?;
        let evidence = format!(
            "It produces {} a second with no compression, in batches of {}.",
            show_size(plain.rate(now) as usize),
            show_size(batch as usize)
        );
        let symptom = Symptom::new(Rule::Uncompressed, grade, id, library, evidence);
        Some(symptom.about(Some(topic), None))
    })
}

pub(super) fn hot(ledger: &Ledger, name: &Name, topic: &Topic, now: Instant) -> Option<Symptom> {
    // A Streams task writes its changelog to its own partition, and others write theirs elsewhere.
    if topic.partitions < HOT_AMONG_PARTITIONS || name.ends_with("-changelog") {
        return None;
    }
    let (index, hottest) = topic.written.iter().max_by_key(|(_, it)| it.bytes.sum(now))?;
    let all: f64 = topic.written.values().map(|written| written.bytes.sum(now) as f64).sum();
    let bytes = hottest.bytes.sum(now) as f64;
    let grade = grade(|share| {
        topic.records.steady_rate(now) >= HOT_RECORDS_A_SECOND * share
            && hottest.bytes.steady_rate(now) > 0.0
            && bytes >= HOT_BYTES * share
            && bytes >= all * (0.4 + 0.4 * share)
    })?;
    let evidence = format!(
        "Partition {index} of the topic's {} took {:.0}% of the {} produced in {:.0} s.",
        topic.partitions,
        100.0 * bytes / all,
        show_size(all as usize),
        topic.records.seconds(now)
    );
    let (id, library) = (&hottest.client, library_of(ledger, &hottest.client));
    Some(Symptom::new(Rule::HotPartition, grade, id, library, evidence).about(Some(name), None))
}

pub(super) fn long_transaction(
    ledger: &Ledger,
    id: &Name,
    transaction: &Transaction,
    now: Instant,
) -> Option<Symptom> {
    let Transaction { client, topic, .. } = transaction;
    let (age, timeout) = (now - transaction.open_since?, transaction.timeout?);
    // The coordinator aborts it at its timeout.
    (LONG_TRANSACTION..timeout).contains(&age).then(|| {
        let evidence = format!(
            "Transaction {id} has been open for {} s, of the {} s that it may last. \
             Until it ends, read_committed consumers cannot read past its first record.",
            age.as_secs(),
            timeout.as_secs()
        );
        let library = library_of(ledger, client);
        let symptom = Symptom::new(Rule::LongTransaction, Grade::Begins, client, library, evidence);
        symptom.about(topic.as_ref(), None)
    })
}
