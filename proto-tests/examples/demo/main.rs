//! `cargo demo`: weir in front of librdkafka's mock cluster, with a careless client for the
//! doctor to catch, and one broker slowed for a while.

mod careless;
mod traffic;

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use proto_tests::clients::librdkafka::PARTITIONS;
use proto_tests::ports::Ports;
use proto_tests::wait::wait_until;
use proto_tests::weir::{Launch, Weir, binary, use_lean_binary};
use rdkafka::mocking::MockCluster;

use self::careless::{CLIENT_ID, Careless};
use self::traffic::{Gate, Traffic};

const BROKERS: i32 = 3;
const SLOW_BROKER: i32 = 1;
const DELAY: Duration = Duration::from_millis(600);
const TOPIC: &str = "demo";
const CARELESS_TOPIC: &str = "orders";
const USERS_TOPIC: &str = "greetings";
const MARKS: &str = "--in-flight-requests-high 16 --in-flight-requests-low 8";

/// The first of weir's default ports, which is the admin port.
const DEFAULT_PORTS: u16 = 19091;

/// Runs clients through weir to three mock brokers. One client is careless, and one broker slows.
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
    use_lean_binary();
    let ports = if options.once || options.any_port {
        Ports::claim()
    } else {
        Ports::try_claim(DEFAULT_PORTS)
            .context("port 19092 or one near it is in use: run `cargo demo --any-port`")?
    };

    let cluster = MockCluster::new(BROKERS)?;
    for topic in [TOPIC, CARELESS_TOPIC, USERS_TOPIC] {
        cluster.create_topic(topic, PARTITIONS, BROKERS)?;
    }
    for partition in 0..PARTITIONS {
        cluster.partition_leader(TOPIC, partition, Some(1 + partition % BROKERS))?;
    }
    let command = format!("--upstream {} {MARKS}", cluster.bootstrap_servers());
    let weir = Launch::on(ports).flags(&command).start();
    println!("$ weir run {command}");

    println!("\nThe application {CLIENT_ID} makes a new producer for every message.");
    let _careless = Careless::start(&weir, CARELESS_TOPIC);
    show_the_doctors_finding(&weir)?;

    let mut traffic = Traffic::start(&weir, TOPIC);
    println!("\nA steady producer and a consumer join it. All three brokers are healthy.");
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

fn show_the_doctors_finding(weir: &Weir) -> Result<()> {
    wait_until("the doctor's finding", || weir.get("/status").1.contains("producer-churn"));
    let admin = weir.admin_addr().to_string();
    println!("\n$ weir doctor {admin}");
    let status = Command::new(binary()).args(["doctor", &admin]).status()?;
    ensure!(status.success(), "weir doctor failed: {status}");
    Ok(())
}

fn stay_up(weir: &Weir) -> ! {
    let (addr, admin) = (weir.addr(), weir.admin_addr());
    println!("\nweir stays up until Ctrl-C. Point your own client at {addr}\n");
    println!("  echo hello | kcat -b {addr} -P -t {USERS_TOPIC}");
    println!("  kcat -b {addr} -C -t {USERS_TOPIC} -e");
    println!("  {} top {admin}    # an installed weir shows it live", binary().display());
    println!("  curl http://{admin}/metrics");
    loop {
        std::thread::park();
    }
}
