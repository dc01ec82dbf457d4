//! A Kafka-protocol sidecar proxy.
