//! Measures fetch tuning: real consumers of Apache Kafka, direct and through weir. Linux only.

mod order;
mod readers;
mod rig;
mod sessions;
mod tap;
mod wait;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};

use crate::rig::Rig;

/// Measures fetch tuning against Apache Kafka, and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo consumers")]
struct Options {
    /// What to measure [default: all]
    measurements: Vec<Measurement>,

    /// How often to measure each
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Be the librdkafka application
    #[arg(long, hide = true, num_args = 9)]
    read: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measurement {
    /// One busy partition among empty ones, with six clients. Needs Python and Go
    Stall,
    /// The same with smaller fetches and polls
    SmallStall,
    /// Only the clients that do not stall, which is quick enough for many rounds
    NoStall,
    /// aiokafka and sarama, with applications slow enough to stall
    SlowStall,
    /// The same with kafka-python, by how far the wait is cut
    Cut,
    /// Fetch rates of idle, paused and caught-up consumers
    Pace,
    /// The worst lag among 32 partitions
    Order,
    /// Bytes on the broker link for 2,000 partitions
    Sessions,
    /// weir's cost a fetch at 100 and at 10,000 partitions
    Table,
}

fn main() -> Result<()> {
    let Options { mut measurements, rounds, read } = Options::parse();
    if !read.is_empty() {
        return readers::read_with_librdkafka(&read);
    }
    if measurements.is_empty() {
        measurements = Measurement::value_variants().to_vec();
    }
    proto_tests::weir::binary();
    println!("Median (least–most) of {rounds} rounds.");
    for measurement in measurements {
        let rig = Rig::start(rounds)?;
        match measurement {
            Measurement::Stall => wait::stall(&rig),
            Measurement::SmallStall => wait::small_stall(&rig),
            Measurement::NoStall => wait::no_stall(&rig),
            Measurement::SlowStall => wait::slow_stall(&rig),
            Measurement::Cut => wait::cut(&rig),
            Measurement::Pace => wait::pace(&rig),
            Measurement::Order => order::worst_lag(&rig),
            Measurement::Sessions => sessions::link_bytes(&rig),
            Measurement::Table => sessions::table_cost(&rig),
        }?;
    }
    Ok(())
}
