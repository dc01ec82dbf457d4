//! Fetch tuning: the `weir` binary between modelled consumers and brokers, and real ones.

mod broker;
mod consumer;
mod stage;

mod lag;
mod model;
mod order;
mod passing;
mod real;
mod sessions;
mod wait;
