//! Measures fair shares: floods and their neighbours on Apache Kafka, direct and through weir.

mod budget;
mod cases;
mod figures;
mod link;
mod load;
mod raw;
mod real;
mod rig;
mod run;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};
use proto_tests::report;

use crate::cases::{Brokers, Name};
use crate::rig::Rig;
use crate::run::{Route, Timing};

/// Measures fair shares against Apache Kafka, and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo shares")]
struct Options {
    /// What to measure [default: all]
    cases: Vec<Name>,

    /// How often to measure each [default: 1 to 5, more where the ratio is close to 1]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rounds: Option<u32>,

    /// How long each run is measured for
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u64).range(1..))]
    seconds: u64,

    /// Seconds of load before that, on either route
    #[arg(long, default_value_t = 4)]
    warm_up: u64,

    /// Show each run's budget, queue delay, throughput and latency over time, on stderr
    #[arg(long)]
    trace: bool,
}

fn main() -> Result<()> {
    let Options { cases: mut names, rounds, seconds, warm_up, trace } = Options::parse();
    if names.is_empty() {
        names = Name::value_variants().to_vec();
    }
    proto_tests::weir::binary();
    println!("Median (least–most) of the rounds.");
    for brokers in [Brokers::OneSlow, Brokers::ThreeDefault] {
        let cases = names.iter().map(|name| name.case()).filter(|case| case.brokers == brokers);
        let cases: Vec<_> = cases.collect();
        if cases.is_empty() {
            continue;
        }
        let rig = Rig::start(brokers)?;
        run::warm_brokers(&rig)?;
        for case in &cases {
            let timing = Timing {
                warm_up: Duration::from_secs(warm_up),
                measured: Duration::from_secs(seconds) * case.stretch,
                is_traced: trace,
            };
            let rounds = rounds.unwrap_or(case.rounds);
            let results = report::rounds(rounds, &[case.baseline, Route::Weir], |&route| {
                let outcome = run::run(&rig, case, route, timing)?;
                if trace {
                    figures::trace(case, route, &outcome);
                }
                figures::of(case, &outcome)
            })?;
            figures::print(case, &results[0], &results[1]);
        }
    }
    Ok(())
}
