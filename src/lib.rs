//! A Kafka-protocol sidecar proxy. The product is the `weir` binary, and this is its entry point.

mod address;
mod admin;
mod auth;
mod cli;
mod cluster;
mod config;
mod filters;
mod flow;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
#[cfg(any(test, fuzzing))]
mod harness;
mod java_options;
mod lock;
mod log_limit;
mod metrics;
mod net;
mod pattern;
mod printable;
mod registry;
mod relay;
mod sasl;
mod server;
mod session;
mod setting;
mod text;
mod toml_file;
mod units;
mod wire;

pub use cli::main;
