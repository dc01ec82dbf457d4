//! Seeded plays of appends, seeks, pauses, errors and evictions. With each feature on or off, the
//! consumer must get the records and end-of-partition events that it gets with no weir at all.

use std::collections::BTreeMap;

use fastrand::Rng;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use proto_tests::wire::samples::{KIB, MIB};

use crate::broker::{Kafka, Key, NOT_LEADER, answered, asked};
use crate::consumer::{Consumer, Event};
use crate::stage::{Stage, decode, peers, write};

const SEEDS: u64 = 16;
const ACTS: usize = 12;
const MOST_FETCHES_AN_ACT: usize = 2000;

type Route<'a> = dyn FnMut(&mut Kafka, FetchRequest) -> FetchResponse + 'a;

struct Play {
    kafka: Kafka,
    consumer: Consumer,
    /// Decides what the consumer should get, so it is drawn from alike in every run.
    plot: Rng,
    /// Decides what must make no difference.
    mishaps: Rng,
}

impl Play {
    fn new(seed: u64) -> Self {
        let mut plot = Rng::with_seed(seed);
        let version = [16, 11, 12, 13, 7, 18, 4, 16][seed as usize % 8];
        let (kafka, mut consumer) = peers(version, plot.u32(1..=3), plot.i32(3..=8));
        consumer.uses_sessions = seed % 5 == 3 && version >= 7;
        (consumer.rotates, consumer.reads_committed) = (plot.bool(), plot.bool());
        consumer.partition_bytes = plot.usize(500..4 * KIB);
        consumer.max_bytes =
            if seed.is_multiple_of(3) { 4 * MIB } else { plot.usize(KIB..8 * KIB) };
        Self { kafka, consumer, plot, mishaps: Rng::with_seed(!seed) }
    }

    fn run(mut self, route: &mut Route<'_>) -> BTreeMap<Key, Vec<Event>> {
        for _ in 0..ACTS {
            (0..self.plot.usize(1..12)).for_each(|_| self.change_something());
            let paused = self.consumer.left_out.clone();
            let finished = (0..MOST_FETCHES_AN_ACT).any(|_| {
                self.fetch_with_mishaps(route);
                self.consumer.left_out.clone_from(&paused);
                self.has_reached_every_end()
            });
            assert!(finished, "records or end-of-partition events never came");
        }
        self.consumer.events
    }

    fn change_something(&mut self) {
        let Self { kafka, consumer, plot, .. } = self;
        let key = *plot.choice(kafka.logs.keys()).unwrap();
        let log = kafka.log(key);
        let (start, end) = (log.start, log.end(true));
        match plot.usize(..20) {
            0..8 => log.append(plot.usize(1..12), plot.i32(1..9), plot.usize(61..1500)),
            8 => log.append(plot.usize(1..3), 2, plot.usize(100 * KIB..MIB + 200 * KIB)),
            9 => {
                log.unstable_from = log.unstable_from.xor(Some(end));
                // The transaction's first batch, or its marker.
                log.append(1, 1, 80);
            }
            10 => log.start = plot.i64(start..=end),
            11 | 12 => consumer.seek(key, plot.i64(start..=end)),
            13 => consumer.seek(key, log.end(false) + 1000),
            14 | 15 => _ = consumer.left_out.insert(key),
            16 | 17 => consumer.left_out.clear(),
            18 => _ = consumer.assigned.remove(&key),
            _ if consumer.version >= 13 => self.recreate(key.0),
            _ => {}
        }
    }

    /// The consumer goes on asking for the old id until a reply says that it is gone.
    fn recreate(&mut self, topic: u32) {
        let old: Vec<Key> = self.kafka.logs.keys().filter(|key| key.0 == topic).copied().collect();
        for key in old {
            self.kafka.logs.remove(&key);
            self.kafka.log((topic + 10, key.1)).append(2, 3, 200);
            self.consumer.seek((topic + 10, key.1), 0);
        }
    }

    fn fetch_with_mishaps(&mut self, route: &mut Route<'_>) {
        let Self { kafka, consumer, mishaps, .. } = self;
        kafka.throttles = mishaps.usize(..20) == 0;
        kafka.refuses_sessions = mishaps.usize(..25) == 0;
        match mishaps.usize(..40) {
            0 => kafka.sessions.clear(),
            1 => kafka.sessions.values_mut().for_each(|session| session.epoch += 1),
            _ => {}
        }
        for (&key, log) in &mut kafka.logs {
            log.error = if mishaps.usize(..50) == 0 { NOT_LEADER } else { 0 };
            // The application is still working through its records.
            consumer.left_out.extend((mishaps.usize(..12) == 0).then_some(key));
        }

        let reply = route(kafka, consumer.request());
        consumer.take(&reply);
        for (key, data) in answered(&reply) {
            let Some(log) = kafka.logs.get(&key) else {
                consumer.assigned.remove(&key);
                continue;
            };
            if data.error_code == 0 {
                assert_eq!(
                    (data.high_watermark, data.last_stable_offset),
                    (log.end(false), log.end(true))
                );
            } else if consumer.assigned[&key].is_out_of_range {
                consumer.seek(key, log.start);
            }
        }
    }

    fn has_reached_every_end(&self) -> bool {
        let Self { kafka, consumer, .. } = self;
        let mut read = consumer.assigned.iter().filter(|(key, _)| !consumer.left_out.contains(key));
        read.all(|(key, reading)| {
            kafka.logs.get(key).is_some_and(|log| {
                let end = log.end(consumer.reads_committed);
                reading.ended_at == Some(end) && reading.position == end && reading.end == Some(end)
            })
        })
    }
}

fn check_limits(sent: &FetchRequest, arrived: &FetchRequest) {
    assert!(arrived.max_wait_ms <= sent.max_wait_ms);
    assert_eq!((arrived.min_bytes, arrived.max_bytes), (sent.min_bytes, sent.max_bytes));
    let sent = asked(sent);
    assert!(asked(arrived).iter().all(|partition| sent.contains(partition)));
}

fn play_through_weir(features: &str, flags: &str) {
    let stage =
        Stage::new(&format!("--fetch-tuning {features} --fetch-session-partitions 4 {flags}"));
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let direct = Play::new(seed).run(&mut |kafka, request| kafka.answer(&request));
        assert!(direct.values().flatten().count() > 50, "too little happens");

        let play = Play::new(seed);
        let version = play.consumer.version;
        let (mut client, broker) = stage.cluster.link(stage.weir.broker_addr(1));
        let through_weir = play.run(&mut |kafka, sent| {
            let request = client.send(version, &sent);
            let arrived = decode(&broker.receive());
            check_limits(&sent, &arrived);
            write(&broker, &request.reply(&kafka.answer(&arrived)));
            client.receive(&request)
        });
        assert!(through_weir == direct, "seed {seed} gives other events through weir");
    }
    for (feature, count) in [
        ("wait", stage.count("shortened")),
        ("order", stage.count("reordered")),
        ("sessions", stage.count("filled")),
        ("sessions", stage.sessions("lost")),
        ("sessions", stage.sessions("refused")),
    ] {
        assert_eq!(count > 0, features.contains(feature), "{feature} acted {count} times");
    }
}

#[test]
fn with_no_feature_or_one() {
    ["none", "wait", "order", "sessions"].into_iter().for_each(|list| play_through_weir(list, ""));
}

#[test]
fn with_two_features_or_all() {
    for list in ["wait,order", "wait,sessions", "order,sessions", "wait,order,sessions"] {
        play_through_weir(list, "");
    }
}

#[test]
fn with_all_and_little_memory() {
    play_through_weir("wait,order,sessions", "--buffer-memory 64KiB");
}
