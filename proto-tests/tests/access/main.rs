//! Access rules against Apache Kafka, and beside Kafka's own authorizer.

mod differential;
mod frames;
mod operating;
mod stage;
