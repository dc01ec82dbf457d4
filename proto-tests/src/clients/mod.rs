//! Real Kafka clients, running scenarios in which every record is checked.

#[cfg(feature = "suites")]
mod driver;
#[cfg(feature = "suites")]
mod java;
pub mod librdkafka;

#[cfg(feature = "suites")]
pub use self::driver::{Driver, Run, Step};
#[cfg(feature = "suites")]
pub use self::java::Java;
pub use self::librdkafka::Librdkafka;
