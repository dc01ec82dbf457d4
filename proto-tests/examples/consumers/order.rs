//! The worst lag when a fetch has room for four of 32 partitions.
//!
//! The writer keeps step with the reader, so that the figures do not depend on the machine's speed.

use std::iter::repeat_n;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use proto_tests::report;
use proto_tests::wait::PATIENCE;
use rdkafka::{ClientConfig, Message};

use crate::readers::librdkafka;
use crate::rig::{Rig, weir};

const PARTITIONS: i32 = 32;
const HOT: i32 = 13;
const HOT_FACTOR: usize = 20;
const BACKLOG: usize = 500;
const RECORD_BYTES: usize = 1000;
const PARTITION_BYTES: usize = 64 * 1024;
/// In each step this many records are read, and 51 are written.
const READ_A_STEP: usize = 100;
const STEPS: usize = 200;

pub fn worst_lag(rig: &Rig) -> Result<()> {
    let proxy = weir(rig.tap.addr, "");
    let results = rig.rounds(&[rig.tap.addr, proxy.addr()], |&addr| run(rig, addr))?;
    let names = ["Worst lag, records", "Longest wait, fetches"];
    report::beside("librdkafka on 32 partitions, one written 20 times as fast", names, &results);
    Ok(())
}

fn run(rig: &Rig, bootstrap: SocketAddr) -> Result<[f64; 2]> {
    let topic = format!("order-{}", fastrand::u32(..));
    rig.create_topic(&topic, PARTITIONS)?;
    rig.write(&topic, (0..PARTITIONS).flat_map(|index| repeat_n(index, BACKLOG)), RECORD_BYTES)?;

    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap.to_string()).set("client.id", &topic);
    config.set("max.partition.fetch.bytes", PARTITION_BYTES.to_string());
    for key in ["fetch.max.bytes", "message.max.bytes"] {
        config.set(key, (4 * PARTITION_BYTES).to_string());
    }
    // Otherwise it would fetch the whole backlog into its own queue, whatever the application does.
    config.set("queued.min.messages", "1").set("fetch.queue.backoff.ms", "1");
    let consumer = librdkafka(&mut config, &topic, PARTITIONS)?;

    let (mut lags, mut worst) = ([BACKLOG; PARTITIONS as usize], 0);
    for _ in 0..STEPS {
        for _ in 0..READ_A_STEP {
            lags[consumer.poll(PATIENCE).context("no record came")??.partition() as usize] -= 1;
        }
        let written = (0..PARTITIONS).chain(repeat_n(HOT, HOT_FACTOR - 1));
        rig.write(&topic, written.inspect(|&index| lags[index as usize] += 1), RECORD_BYTES)?;
        worst = lags.into_iter().fold(worst, usize::max);
    }
    Ok([worst as f64, rig.tap.take(&topic).longest_wait as f64])
}
