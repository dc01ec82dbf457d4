//! `cargo demo`: weir in front of librdkafka's mock cluster, with one broker slowed for a while.

mod traffic;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use proto_tests::clients::librdkafka::PARTITIONS;
use proto_tests::ports::Ports;
use proto_tests::weir::{Launch, Weir};
use rdkafka::mocking::MockCluster;

use self::traffic::{Gate, Traffic};

const BROKERS: i32 = 3;
const SLOW_BROKER: i32 = 1;
const DELAY: Duration = Duration::from_millis(600);
const TOPIC: &str = "demo";
const USERS_TOPIC: &str = "greetings";
const MARKS: &str = "--in-flight-requests-high 16 --in-flight-requests-low 8";

/// The first of weir's default ports, which is the admin port.
const DEFAULT_PORTS: u16 = 19091;

/// Runs a producer and a consumer through weir to three mock brokers, and slows one broker.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Exit once the records are checked. Implies --any-port
    #[arg(long)]
    once: bool,
    /// Listen on any free ports instead of 19092 and its neighbours
    #[arg(long)]
    any_port: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let ports = if options.once || options.any_port {
        Ports::claim()
    } else {
        Ports::try_claim(DEFAULT_PORTS)
            .context("port 19092 or one near it is in use: run `cargo demo --any-port`")?
    };

    let cluster = MockCluster::new(BROKERS)?;
    cluster.create_topic(TOPIC, PARTITIONS, BROKERS)?;
    cluster.create_topic(USERS_TOPIC, PARTITIONS, BROKERS)?;
    for partition in 0..PARTITIONS {
        cluster.partition_leader(TOPIC, partition, Some(1 + partition % BROKERS))?;
    }
    let command = format!("--upstream {} {MARKS}", cluster.bootstrap_servers());
    let weir = Launch::on(ports).flags(&command).start();
    println!("$ weir run {command}");

    let mut traffic = Traffic::start(&weir, TOPIC);
    println!("\nAll three brokers are healthy.");
    traffic.run_until(Gate::Open);

    println!("\nBroker {SLOW_BROKER} now takes {DELAY:?} to answer. weir stops reading from the");
    println!("producer's connection to it at 16 unanswered requests, and resumes at 8.");
    cluster.broker_round_trip_time(SLOW_BROKER, DELAY)?;
    traffic.run_until(Gate::Closed);

    println!("\nBroker {SLOW_BROKER} has recovered.");
    cluster.broker_round_trip_time(SLOW_BROKER, Duration::ZERO)?;
    traffic.run_until(Gate::Open);

    println!("\nAll {} records arrived once, intact and in order.", traffic.finish());
    if !options.once {
        stay_up(&weir);
    }
    Ok(())
}

fn stay_up(weir: &Weir) -> ! {
    let (addr, admin) = (weir.addr(), weir.admin_addr());
    println!("\nweir stays up until Ctrl-C. Point your own client at {addr}\n");
    println!("  echo hello | kcat -b {addr} -P -t {USERS_TOPIC}");
    println!("  kcat -b {addr} -C -t {USERS_TOPIC} -e");
    println!("  curl http://{admin}/metrics");
    loop {
        std::thread::park();
    }
}
