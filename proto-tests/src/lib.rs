//! Parts that drive the `weir` binary from outside.

pub mod cargo;
pub mod clients;
#[cfg(feature = "suites")]
pub mod kafka;
#[cfg(feature = "suites")]
pub mod pki;
pub mod ports;
pub mod process;
#[cfg(feature = "suites")]
pub mod report;
#[cfg(feature = "suites")]
pub mod scripted;
pub mod wait;
pub mod weir;
#[cfg(feature = "suites")]
pub mod wire;
