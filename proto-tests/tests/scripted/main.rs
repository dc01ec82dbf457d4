//! The `weir` binary between scripted clients and scripted brokers. Needs no Java.

mod stage;

mod admin;
mod bad_replies;
mod bad_requests;
mod bootstrap;
mod budget;
mod closing;
mod discovery;
mod leader_hints;
mod limits;
mod listening;
mod memory;
mod readiness;
mod relay;
mod rewriting;
mod sasl;
mod settings;
mod two_clusters;
mod versions;
mod watermarks;
