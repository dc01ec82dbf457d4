//! The doctor's rules, with real clients that misbehave against Apache Kafka.

mod careless;
mod clinic;
mod names;
mod rules;
