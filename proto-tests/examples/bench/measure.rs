//! The measurements. Each returns its figures, the one that is compared first.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use proto_tests::wire::samples::{KIB, MIB};

use crate::exchange::Shape;
use crate::kernel;
use crate::load::Connection;
use crate::peer::Proxy;
use crate::rig::{Rig, Sample, Traffic, settle};

/// Named values. One that does not apply, such as proxy CPU without a proxy, is `None`.
pub type Figures = Vec<(&'static str, Option<f64>)>;

/// With its headers, a 200-byte request.
const SMALL: Shape = Shape::Produce { bytes: 140 };
const NEIGHBOURS: usize = 4000;

pub fn cost(rig: &Rig, traffic: Traffic) -> Result<Figures> {
    let sample = rig.main.start(traffic)?.sample(rig.span)?;
    let seconds = sample.elapsed.as_secs_f64();
    Ok(vec![
        ("proxy CPU a request, µs", cpu_per(&sample, sample.requests)),
        ("requests/s", Some(request_rate(&sample))),
        ("MiB/s", Some(sample.bytes / MIB as f64 / seconds)),
        ("proxy core busy, %", sample.proxy_cpu.map(|cpu| 100.0 * cpu.as_secs_f64() / seconds)),
    ])
}

pub fn new_connections(rig: &Rig) -> Result<Figures> {
    let sample = rig.main.start_visits(Shape::Produce { bytes: KIB }, 16).sample(rig.span)?;
    Ok(vec![
        ("proxy CPU a connection, µs", cpu_per(&sample, sample.requests)),
        ("connections/s", Some(request_rate(&sample))),
    ])
}

pub fn latency(rig: &Rig) -> Result<Figures> {
    let times = round_trips(rig, rig.span, Duration::ZERO)?;
    Ok(vec![("round trip p50, µs", percentile(&times, 50)), ("p99, µs", percentile(&times, 99))])
}

pub fn idle_memory(rig: &Rig, connections: usize) -> Result<Figures> {
    let proxy = rig.process()?;
    // Code and tables that the first connection pages in are not a cost of each one.
    let _first = rig.main.open_used(SMALL, 1)?;
    let before = proxy.resident_bytes();
    let idle = rig.main.open_used(SMALL, connections)?;
    let after = proxy.resident_bytes();
    idle.iter().try_for_each(Connection::ensure_quiet)?;

    let each = (after as f64 - before as f64) / connections as f64;
    Ok(vec![
        ("resident a connection, KiB", Some(each / KIB as f64)),
        ("resident in all, MiB", mebibytes(after)),
    ])
}

pub fn stalled_readers(rig: &Rig) -> Result<Figures> {
    let proxy = rig.process()?;
    let shape = Shape::Fetch { bytes: 32 * MIB, partitions: 1 };
    let readers = rig.main.open(shape, 100, |mut reader| async {
        reader.send().await?;
        reader.await_first_byte().await?;
        Ok(reader)
    })?;
    settle(proxy);
    let figures = vec![
        ("peak resident, MiB", mebibytes(proxy.peak_resident_bytes())),
        ("heap and stacks, MiB", mebibytes(proxy.anonymous_bytes())),
        ("in pipes, MiB", mebibytes(kernel::bytes_in_pipes(proxy)?)),
        ("in sockets, MiB", mebibytes(kernel::bytes_in_sockets(proxy)?)),
    ];
    if rig.check_payload {
        for mut reader in readers {
            rig.main.run(async move { reader.receive().await })?;
        }
    }
    Ok(figures)
}

pub fn beside_idle(rig: &Rig) -> Result<Figures> {
    beside(rig, || rig.main.open_used(SMALL, NEIGHBOURS))
}

pub fn beside_long_polls(rig: &Rig) -> Result<Figures> {
    beside(rig, || {
        rig.main.open(Shape::LongPoll, NEIGHBOURS, |mut poller| async {
            poller.send().await?;
            Ok(poller)
        })
    })
}

fn beside(rig: &Rig, open: impl Fn() -> Result<Vec<Connection>>) -> Result<Figures> {
    let proxy = rig.process()?;
    let busy = Traffic { shape: Shape::Produce { bytes: KIB }, connections: 1, depth: 5 };
    let alone = rig.main.start(busy)?.sample(rig.span)?;

    let neighbours = open()?;
    settle(proxy);
    let before = proxy.cpu_time();
    sleep(rig.span);
    let idle_cpu = (proxy.cpu_time() - before).div_duration_f64(rig.span);

    let crowded = rig.main.start(busy)?.sample(rig.span)?;
    neighbours.iter().try_for_each(Connection::ensure_quiet)?;
    Ok(vec![
        ("throughput kept, %", Some(100.0 * request_rate(&crowded) / request_rate(&alone))),
        ("requests/s alone", Some(request_rate(&alone))),
        ("proxy core busy with all idle, %", Some(100.0 * idle_cpu)),
    ])
}

pub fn beside_bulk(rig: &Rig, bulk: Traffic) -> Result<Figures> {
    let mut times = Vec::new();
    // The gap leaves the load's core to the bulk producers; the longer span gives p99 its samples.
    let sample = rig.background.start(bulk)?.sample_during(|| {
        times = round_trips(rig, 3 * rig.span, Duration::from_micros(500))?;
        Ok(())
    })?;
    Ok(vec![
        ("round trip p99, µs", percentile(&times, 99)),
        ("p50, µs", percentile(&times, 50)),
        ("bulk MiB/s", Some(sample.bytes / MIB as f64 / sample.elapsed.as_secs_f64())),
    ])
}

pub fn pauses(rig: &Rig, overload: Traffic) -> Result<Figures> {
    let Proxy::Weir(weir) = &*rig.proxy else { bail!("only weir counts its pauses") };
    let sample = rig.main.start(overload)?.sample(rig.span)?;
    let metrics = weir.metrics();
    let pauses = metrics.sum("weir_pauses_total", &[]);
    let requests = metrics.sum("weir_requests_total", &[("api", "Produce")]);
    Ok(vec![
        ("pauses in 1,000 requests", Some(1000.0 * pauses / requests)),
        ("proxy CPU a request, µs", cpu_per(&sample, sample.requests)),
        ("requests/s", Some(request_rate(&sample))),
    ])
}

pub fn growth(rig: &Rig, base: Traffic, grown: Traffic) -> Result<Figures> {
    let cpu_per_mib = |traffic| {
        let mut flow = rig.main.start(traffic)?;
        // Only answered requests count, so the hundreds of MiB in flight must level off first.
        flow.sample(rig.span)?;
        let sample = flow.sample(2 * rig.span)?;
        cpu_per(&sample, sample.bytes / MIB as f64).context("this workload needs a proxy")
    };
    let (before, after) = (cpu_per_mib(base)?, cpu_per_mib(grown)?);
    Ok(vec![
        ("proxy CPU a MiB, after ÷ before", Some(after / before)),
        ("before, µs", Some(before)),
        ("after, µs", Some(after)),
        ("peak resident, MiB", mebibytes(rig.process()?.peak_resident_bytes())),
    ])
}

fn round_trips(rig: &Rig, span: Duration, gap: Duration) -> Result<Vec<Duration>> {
    let mut connection = rig.main.open_used(SMALL, 1)?.remove(0);
    rig.main.run(async move {
        connection.round_trips(span / 10, gap).await?;
        connection.round_trips(span, gap).await
    })
}

fn percentile(sorted: &[Duration], percent: usize) -> Option<f64> {
    sorted.get(sorted.len() * percent / 100).map(|time| time.as_secs_f64() * 1e6)
}

fn request_rate(sample: &Sample) -> f64 {
    sample.requests / sample.elapsed.as_secs_f64()
}

/// Microseconds of proxy CPU for each of `units`.
fn cpu_per(sample: &Sample, units: f64) -> Option<f64> {
    sample.proxy_cpu.map(|cpu| cpu.as_secs_f64() * 1e6 / units)
}

fn mebibytes(bytes: u64) -> Option<f64> {
    Some(bytes as f64 / MIB as f64)
}
