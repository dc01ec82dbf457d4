//! Faults under load, against Apache Kafka. Needs a JDK and Maven.
//!
//! Each fault hits three routes at once: one with no proxy, one through weir with its default
//! settings, and one with tiny marks and budgets. `secured` repeats the faults on three routes with
//! TLS, a login by weir and consumer groups. `PROTO_TESTS_SEED` chooses another run.

mod brokers;
mod checker;
mod churn;
mod controller;
mod links;
mod load;
mod route;
mod secured;
mod security;
mod shared;
mod soak;
mod stage;
mod tap;
