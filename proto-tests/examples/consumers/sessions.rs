//! What fetch sessions save on the broker link, and what following one costs weir.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::FetchResponse;
use proto_tests::report;
use proto_tests::scripted::Client;
use proto_tests::wait::PATIENCE;
use proto_tests::weir::Weir;
use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;

use crate::readers::librdkafka;
use crate::rig::{self, FETCH_VERSION, NODE, Rig, weir};

const PARTITIONS: i32 = 2000;
const ACTIVE: i32 = 10;
const RECORD_BYTES: usize = 100;
/// Each active partition gets a record this often.
const TICK: Duration = Duration::from_millis(100);
const SETTLE_TICKS: u32 = 10;
const WINDOW_TICKS: u32 = 40;
const FETCHES: u32 = 300;

pub fn link_bytes(rig: &Rig) -> Result<()> {
    rig.create_topic("wide", PARTITIONS)?;
    let proxy = weir(rig.tap.addr, "--fetch-tuning wait,order,sessions");
    let mut written = 0;
    let routes = [rig.tap.addr, proxy.addr()];
    // The first runs pay for the broker's compilation.
    for addr in routes.repeat(2) {
        run(rig, addr, &mut written)?;
    }
    let results = rig.rounds(&routes, |&addr| run(rig, addr, &mut written))?;
    let names = [
        "Request bytes a second",
        "Reply bytes a second, records aside",
        "Fetches a second",
        "Broker CPU, % of a core",
    ];
    report::beside("librdkafka on 2,000 partitions, 10 of them active", names, &results);
    Ok(())
}

fn run(rig: &Rig, bootstrap: SocketAddr, written: &mut usize) -> Result<[f64; 4]> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap.to_string()).set("client.id", "wide");
    let consumer = librdkafka(&mut config, "wide", PARTITIONS)?;
    read(&consumer, *written)?;
    let mut play = |ticks| {
        let started = Instant::now();
        for tick in 1..=ticks {
            rig.write("wide", 0..ACTIVE, RECORD_BYTES)?;
            *written += ACTIVE as usize;
            read(&consumer, ACTIVE as usize)?;
            std::thread::sleep((TICK * tick).saturating_sub(started.elapsed()));
        }
        anyhow::Ok(started.elapsed().as_secs_f64())
    };
    play(SETTLE_TICKS)?;
    let (_, cpu_before) = (rig.tap.take("wide"), rig.broker_cpu());
    let seconds = play(WINDOW_TICKS)?;
    let (tally, cpu) = (rig.tap.take("wide"), rig.broker_cpu().saturating_sub(cpu_before));
    let [requests, replies, fetches] =
        [tally.request_bytes, tally.reply_bytes, tally.fetches].map(|count| count as f64);
    Ok([requests, replies, fetches, 100.0 * cpu.as_secs_f64()].map(|total| total / seconds))
}

fn read(consumer: &BaseConsumer, records: usize) -> Result<()> {
    for _ in 0..records {
        consumer.poll(PATIENCE).context("no record came")??;
    }
    Ok(())
}

/// A client with a session of its own, behind a weir of its own.
struct SessionClient {
    weir: Weir,
    client: Client,
    id: i32,
    epoch: i32,
}

impl SessionClient {
    fn open(rig: &Rig, topics: &[(&str, i32)]) -> Result<Self> {
        let weir = weir(rig.addr(), "");
        let mut client = Client::connect(weir.broker_addr(NODE));
        let all = rig::fetch(topics.iter().map(|&(name, count)| (name, 0..count)), 0);
        let request = client.send(FETCH_VERSION, &all.with_session_epoch(0));
        let id = client.receive::<FetchResponse>(&request).session_id;
        ensure!(id != 0, "Kafka refused a session");
        Ok(Self { weir, client, id, epoch: 0 })
    }

    /// Moves each active partition to its other record, and gets records for each.
    fn fetch(&mut self) -> Result<()> {
        self.epoch += 1;
        let changes = rig::fetch([("first", 0..ACTIVE)], (self.epoch % 2).into());
        let changes = changes.with_session_id(self.id).with_session_epoch(self.epoch);
        let request = self.client.send(FETCH_VERSION, &changes);
        let topics = self.client.receive::<FetchResponse>(&request).responses;
        ensure!(topics.len() == 1 && topics[0].partitions.len() == ACTIVE as usize);
        Ok(())
    }

    fn followed_partitions(&self) -> usize {
        self.weir.get("/metrics/partitions").1.matches("partition=").count()
    }
}

/// The two clients take turns. The broker is slower for the larger, which would otherwise leave
/// that one's weir with colder caches.
pub fn table_cost(rig: &Rig) -> Result<()> {
    let topics = [("first", 100), ("second", 4900), ("third", 5000)];
    for (name, partitions) in topics {
        rig.create_topic(name, partitions)?;
    }
    for _ in 0..2 {
        rig.write("first", 0..ACTIVE, RECORD_BYTES)?;
    }
    let mut clients = [SessionClient::open(rig, &topics[..1])?, SessionClient::open(rig, &topics)?];
    let results = rig.rounds(&[()], |()| {
        let before = clients.each_ref().map(|client| client.weir.process().cpu_time());
        for _ in 0..FETCHES {
            clients.iter_mut().try_for_each(SessionClient::fetch)?;
        }
        let spent = |index: usize| clients[index].weir.process().cpu_time() - before[index];
        Ok([0, 1].map(|index| (spent(index) / FETCHES).as_secs_f64() * 1e6))
    })?;
    ensure!(clients.each_ref().map(SessionClient::followed_partitions) == [100, 10_000]);

    let [few, many] = &results[0];
    let title = "weir's CPU a fetch in µs, for a session client with 10 changing partitions";
    report::head(title, &["100 partitions", "10,000 partitions", "Ratio"]);
    report::row(&[few.cell(), many.cell(), many.over(few).cell()]);
    Ok(())
}
