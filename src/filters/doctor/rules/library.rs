//! Which Kafka library a client uses.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    /// Also any library that is not known, since most borrow Java's names for their settings.
    Java,
    Librdkafka,
    FranzGo,
    Sarama,
    KafkaGo,
    KafkaJs,
    KafkaPython,
    Aiokafka,
}

impl Library {
    /// Some libraries send no software name, and are known only if they keep their default id.
    pub fn of(client_id: &str, software: Option<&str>) -> Self {
        let name = software.unwrap_or(client_id).to_ascii_lowercase();
        let signs = [
            ("rdkafka", Self::Librdkafka),
            ("confluent-kafka", Self::Librdkafka),
            ("kgo", Self::FranzGo),
            ("sarama", Self::Sarama),
            ("kafka-go", Self::KafkaGo),
            ("kafkajs", Self::KafkaJs),
            ("aiokafka", Self::Aiokafka),
            ("kafka-python", Self::KafkaPython),
        ];
        signs.into_iter().find(|(sign, _)| name.contains(sign)).map_or(Self::Java, |(_, it)| it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_software_name_outweighs_the_client_id() {
        for (id, software, library) in [
            ("sarama", Some("apache-kafka-java 4.4.0"), Library::Java),
            ("app", Some("confluent-kafka-go 2.6.0-rdkafka-2.6.0"), Library::Librdkafka),
            ("app", Some("kgo v1.20.0"), Library::FranzGo),
            ("app@host (github.com/segmentio/kafka-go)", None, Library::KafkaGo),
            ("aiokafka-producer-1", None, Library::Aiokafka),
            ("app", None, Library::Java),
        ] {
            assert_eq!(Library::of(id, software), library, "{id}");
        }
    }
}
