//! What shorter waits gain, and what they cost.

use std::iter::{once, repeat_n};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use proto_tests::report::{self, Series, number};
use proto_tests::wire::samples::{KIB, MIB};

use crate::readers::{Job, PARTITIONS, Reader};
use crate::rig::{Rig, weir};

const RECORDS: usize = 8000;
const RECORD_BYTES: usize = 1000;
const SETTLE: Duration = Duration::from_secs(6);
const WINDOW: Duration = Duration::from_secs(20);

fn create_busy(rig: &Rig) -> Result<()> {
    rig.create_topic("busy", PARTITIONS)?;
    rig.write("busy", repeat_n(0, RECORDS), RECORD_BYTES)
}

/// The sizes and the wait are the defaults of all six clients.
fn job(bootstrap: SocketAddr) -> Job<'static> {
    Job {
        bootstrap,
        client_id: "reader",
        topic: "busy",
        records: RECORDS,
        work_millis: 5,
        pauses: false,
        records_a_poll: 500,
        partition_bytes: MIB,
        max_wait_millis: 500,
    }
}

pub fn stall(rig: &Rig) -> Result<()> {
    compare_all(rig, job(rig.addr()))
}

pub fn small_stall(rig: &Rig) -> Result<()> {
    let job = Job { records: RECORDS / 2, work_millis: 2, ..job(rig.addr()) };
    compare_all(rig, Job { records_a_poll: 50, partition_bytes: 256 * KIB, ..job })
}

pub fn no_stall(rig: &Rig) -> Result<()> {
    let stalls = |reader: &Reader| ["kafka-python", "Java 3.9"].contains(&reader.name);
    let readers = Reader::all()?.into_iter().filter(|reader| !stalls(reader));
    compare(rig, readers.map(|reader| (reader, job(rig.addr()))))
}

/// aiokafka and sarama leave a partition out only when the application is slower than the others.
pub fn slow_stall(rig: &Rig) -> Result<()> {
    let working = |work_millis| Job { work_millis, ..job(rig.addr()) };
    compare(rig, [(Reader::python("aiokafka")?, working(60)), (Reader::sarama()?, working(250))])
}

fn compare_all(rig: &Rig, job: Job<'_>) -> Result<()> {
    let readers = once(Reader::kafka_python_without_crc32c()?).chain(Reader::all()?);
    compare(rig, readers.map(|reader| (reader, job)))
}

/// The control is a direct client whose own wait is short. That is as fast as any wait can make
/// it, and for a client that never stalls it shows the noise.
fn compare<'a>(rig: &Rig, readers: impl IntoIterator<Item = (Reader, Job<'a>)>) -> Result<()> {
    let proxy = weir(rig.addr(), "");
    create_busy(rig)?;
    let columns = ["Client", "Work a poll, ms", "Direct, s", "weir, s", "Times as fast", "Control"];
    report::head("One busy partition among four", &columns);
    for (reader, job) in readers {
        let jobs = [job, Job { bootstrap: proxy.addr(), ..job }, Job { max_wait_millis: 5, ..job }];
        let times = rig.rounds(&jobs, |job| Ok([reader.seconds(job)?]))?;
        let ([direct], [weir], [control]) = (&times[0], &times[1], &times[2]);
        let figures = [direct, weir, &direct.over(weir), &direct.over(control)].map(Series::cell);
        report::row(
            &[&[reader.name.to_owned(), job.work_millis.to_string()], &figures[..]].concat(),
        );
    }
    Ok(())
}

pub fn cut(rig: &Rig) -> Result<()> {
    let reader = Reader::python("kafka-python")?;
    create_busy(rig)?;
    let settings = [(50, 5), (90, 5), (100, 20), (100, 5), (100, 1)];
    let results = rig.rounds(&settings, |(cut, floor)| {
        let proxy =
            weir(rig.addr(), &format!("--fetch-wait-cut {cut} --fetch-wait-floor {floor}ms"));
        let seconds = reader.seconds(&job(proxy.addr()))?;
        Ok([seconds, proxy.metric("weir_requests_total", &[("api", "Fetch")])])
    })?;
    report::head("kafka-python, by the cut", &["Cut, %", "Floor, ms", "Seconds", "Fetches"]);
    for ((cut, floor), [seconds, fetches]) in settings.iter().zip(results) {
        report::row(&[cut.to_string(), floor.to_string(), seconds.cell(), fetches.cell()]);
    }
    Ok(())
}

/// All clients run at once on both routes, so that they see the same records at the same times.
pub fn pace(rig: &Rig) -> Result<()> {
    let (readers, proxy) = (Reader::all()?, weir(rig.tap.addr, ""));
    create_busy(rig)?;
    rig.create_topic("idle", PARTITIONS)?;
    rig.create_topic("trickle", PARTITIONS)?;
    let title = format!("Fetches in {WINDOW:?}, once settled");
    report::head(&title, &["Consumer", "Client", "Direct", "weir", "weir ÷ direct"]);
    for (state, topic) in [("Idle", "idle"), ("Paused", "busy"), ("Caught up", "trickle")] {
        let ids = |reader: &Reader| {
            ["direct", "weir"]
                .map(|route| format!("{topic}-{route}-{}", reader.name).replace(' ', "-"))
        };
        let mut running = Vec::new();
        for reader in &readers {
            for (client_id, bootstrap) in ids(reader).iter().zip([rig.tap.addr, proxy.addr()]) {
                let pauses = topic == "busy";
                let job = Job { client_id, topic, pauses, records: 1 << 30, ..job(bootstrap) };
                running.push(reader.spawn(&job)?);
            }
        }
        let mut unheard: Vec<_> = readers.iter().flat_map(ids).collect();
        while !unheard.is_empty() {
            trickle(rig, Duration::from_secs(1))?;
            unheard.retain(|id| rig.tap.take(id).fetches == 0);
            ensure!(running.iter_mut().all(|one| one.exit_status().is_none()), "a reader failed");
        }
        trickle(rig, SETTLE)?;
        let count = || readers.iter().map(|reader| ids(reader).map(|id| rig.tap.take(&id).fetches));
        count().for_each(drop);
        trickle(rig, WINDOW)?;
        for (reader, [direct, weir]) in readers.iter().zip(count().collect::<Vec<_>>()) {
            let ratio = number(weir as f64 / direct as f64);
            report::row(&[
                state.into(),
                reader.name.into(),
                direct.to_string(),
                weir.to_string(),
                ratio,
            ]);
        }
    }
    Ok(())
}

/// About ten records a second.
fn trickle(rig: &Rig, time: Duration) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < time {
        rig.write("trickle", [0], RECORD_BYTES)?;
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
