use super::super::notes::Volume;
use super::*;

const NONE: usize = 0;
const LZ4: usize = 3;

fn produce(notes: &mut Notes, partition: i32, [requests, records, bytes]: [u64; 3], codec: usize) {
    let mut volume = Volume { bytes, records, batches: requests, ..Volume::default() };
    volume.batch_bytes[codec] = bytes;
    notes.count(Api::PRODUCE, requests);
    notes.produce(&topic("orders"), partition, &volume);
}

/// A connection that lives from `start` for `millis`, and produces one record.
fn live(practice: &mut Practice, client: &str, start: u64, millis: u64) {
    let [start, end] = [start, start + millis].map(|it| practice.now + Duration::from_millis(it));
    practice.note_of(client, |notes| {
        produce(notes, 0, [1, 1, 80], NONE);
        notes.conduct.short_life = Some(start..end);
    });
}

#[test]
fn producers_that_follow_one_another_churn_even_in_two_seconds() {
    let churn = |practice: &mut _, _| (0..5).for_each(|n| live(practice, APP, 200 * n, 50));
    assert_eq!(Practice::new().run(2, churn).found(), "producer-churn app orders");
}

#[test]
fn numbered_client_ids_churn_as_one() {
    let churn = |practice: &mut _, second| live(practice, &format!("producer-{second}"), 0, 50);
    assert_eq!(Practice::new().run(12, churn).found(), "producer-churn producer-* orders");

    let one_of_them = |practice: &mut _, _| live(practice, "worker-1", 0, 50);
    assert_eq!(Practice::new().run(12, one_of_them).found(), "producer-churn worker-1 orders");
}

#[test]
fn a_job_that_writes_once_to_fifty_brokers_does_not_churn() {
    let job = |practice: &mut _, second| {
        (0..50).filter(|_| second % 60 == 0).for_each(|n| live(practice, APP, n, 500));
    };
    assert_eq!(Practice::new().run(300, job).found(), "");
}

#[test]
fn producer_ids_churn_if_they_keep_coming_but_not_at_a_start() {
    let mut practice = Practice::new();
    assert_eq!(practice.repeat(4, |it| it.conduct.new_producer_ids = 100).wait(60).found(), "");
    let leak = practice.repeat(16, |notes| notes.conduct.new_producer_ids = 3);
    assert_eq!(leak.found(), "producer-churn app");
}

#[test]
fn batches_are_tiny_only_if_they_are_many_and_small() {
    let found = |load| Practice::new().repeat(60, |it| produce(it, 0, load, LZ4)).found();
    assert_eq!(found([200, 200, 20_000]), "tiny-batches app orders");
    assert_eq!(found([50, 50, 5_000]), "", "too few to matter");
    assert_eq!(found([200, 2000, 200_000]), "", "ten records each");
    assert_eq!(found([200, 200, 2_000_000]), "", "large records");
}

#[test]
fn only_a_lasting_flow_needs_compression() {
    let (mut practice, load) = (Practice::new(), [20, 2000, 2 << 20]);
    assert_eq!(practice.repeat(8, |it| produce(it, 0, load, NONE)).wait(60).found(), "");
    assert_eq!(practice.repeat(60, |it| produce(it, 0, load, LZ4)).wait(60).found(), "");
    assert_eq!(practice.repeat(60, |it| produce(it, 0, [20, 200, 1 << 19], NONE)).found(), "");
    assert_eq!(
        practice.repeat(25, |it| produce(it, 0, load, NONE)).found(),
        "uncompressed app orders"
    );
}

#[test]
fn a_partition_is_hot_only_among_others_and_not_in_its_turn() {
    let found = |partitions, choose: fn(u64) -> u64| {
        let act = |practice: &mut Practice, second| {
            practice.note(|notes| {
                list(notes, "orders", partitions);
                produce(notes, choose(second) as i32, [10, 500, 50_000], LZ4);
            });
        };
        Practice::new().run(120, act).found()
    };
    assert_eq!(found(6, |_| 4), "hot-partition app orders");
    assert_eq!(found(1, |_| 0), "");
    assert_eq!(found(6, |second| second / 5 % 6), "");
}

fn transact(practice: &mut Practice, millis: u64, is_end: bool) {
    let at = practice.now + Duration::from_millis(millis);
    practice.note(|notes| {
        let transaction = notes.transaction(&"tx".into()).unwrap();
        transaction.timeout = Some(Duration::from_secs(60));
        if is_end { transaction.ended = Some(at) } else { transaction.write(at) }
    });
}

#[test]
fn a_transaction_is_long_until_it_times_out() {
    let mut practice = Practice::new();
    transact(&mut practice, 0, false);
    assert_eq!(practice.wait(19).found(), "");
    assert_eq!(practice.wait(50).found(), "long-transaction app");
    assert_eq!(practice.wait(10).found(), "long-transaction app ended");
}

#[test]
fn the_notes_on_a_transaction_may_come_in_any_order() {
    for steps in [[(100, false), (200, true)], [(200, true), (100, false)]] {
        let mut practice = Practice::new();
        steps.into_iter().for_each(|(millis, is_end)| transact(&mut practice, millis, is_end));
        assert_eq!(practice.wait(30).found(), "");
    }
    let mut practice = Practice::new();
    transact(&mut practice, 300, false);
    transact(&mut practice, 200, true);
    assert_eq!(practice.wait(30).found(), "long-transaction app");
}
