//! Sessions driven with no sockets and no sleeping.

mod budget;
mod frames;
mod link;
mod login;
mod marks;
mod memory;
mod rewrites;
mod splits;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
