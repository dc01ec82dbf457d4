//! Parts that drive the `weir` binary from outside.

pub mod cargo;
pub mod clients;
pub mod kafka;
pub mod pki;
pub mod ports;
pub mod process;
pub mod report;
pub mod scripted;
pub mod wait;
pub mod weir;
pub mod wire;
