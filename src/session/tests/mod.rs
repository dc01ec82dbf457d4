//! The relay and its session, driven over sockets in memory and with no sleeping.

mod budget;
mod dozes;
pub mod frames;
mod link;
mod login;
mod marks;
pub mod memory;
mod rewrites;
mod splits;
mod surveys;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
