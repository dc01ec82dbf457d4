//! Real Kafka clients, running scenarios in which every record is checked.

mod driver;
mod java;
pub mod librdkafka;

pub use self::driver::{Driver, Run, Step};
pub use self::java::Java;
pub use self::librdkafka::Librdkafka;
