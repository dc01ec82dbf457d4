//! The Java client and librdkafka, through weir, against Apache Kafka. Needs a JDK and Maven.

mod addresses;
mod bypass;
mod compatibility;
mod faults;
mod fetch_tuning;
mod java;
mod librdkafka;
mod older_kafka;
mod sasl;
mod schemas;
mod stage;
mod tiny_limits;
