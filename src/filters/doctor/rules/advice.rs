//! What mends each finding, in the words of the client's own library.

use super::Rule;
use super::library::Library::{
    self, Aiokafka, FranzGo, Java, KafkaGo, KafkaJs, KafkaPython, Librdkafka, Sarama,
};

/// The rules for refusals go on to name what is refused.
pub(super) fn fix(rule: Rule, library: Library) -> String {
    let (advice, setting): (_, fn(Library) -> &'static str) = match rule {
        Rule::LoginFailed => ("Correct the credentials in {}.", credentials),
        Rule::NotAuthorized => ("", |_| ""),
        Rule::MissingTopic => ("Correct the name given to {}, or create the topic.", topic),
        Rule::StuckConsumer => ("Find what keeps the application from {}.", polling),
        Rule::RebalanceLoop => {
            ("Do less work between polls, or allow more time: {}.", poll_interval)
        }
        Rule::ProducerChurn => ("Create one {} at start-up, and share it.", producer),
        Rule::LongTransaction => ("Commit or abort sooner, and lower {} to enforce it.", timeout),
        Rule::Throttled => ("Ask for a higher quota (kafka-configs), or send less: {}.", codec),
        Rule::FrequentCommits => ("Commit every few seconds instead: {}.", commits),
        Rule::MetadataStorm => ("Let the client keep its metadata: {}.", metadata),
        Rule::BusyPolling => ("Let the broker wait for records: {}.", fetch_wait),
        Rule::HotPartition => ("Use a key with more values, or none, and check {}.", partitioner),
        Rule::TinyBatches => ("Let records gather: {}.", linger),
        Rule::Uncompressed => ("Unless the records are already compressed, {}.", codec),
    };
    advice.replace("{}", setting(library))
}

/// The settings that say which login to try.
pub(super) fn mechanism(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => "sasl.mechanism",
        FranzGo => "kgo.SASL",
        Sarama => "Net.SASL.Mechanism",
        KafkaGo => "Transport.SASL or Dialer.SASLMechanism",
        KafkaJs => "sasl.mechanism",
        KafkaPython | Aiokafka => "sasl_mechanism",
    }
}

/// For a member that the coordinator drops, where others would leave by themselves.
pub(super) fn session(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => "session.timeout.ms and max.poll.interval.ms",
        FranzGo => "kgo.SessionTimeout and kgo.RebalanceTimeout",
        Sarama => "Consumer.Group.Session.Timeout and Consumer.Group.Rebalance.Timeout",
        KafkaGo => "ReaderConfig.SessionTimeout and RebalanceTimeout",
        KafkaJs => "sessionTimeout, or call heartbeat() in the handler",
        KafkaPython | Aiokafka => "session_timeout_ms and max_poll_interval_ms",
    }
}

fn credentials(library: Library) -> &'static str {
    match library {
        Java => "sasl.jaas.config",
        Librdkafka => "sasl.username and sasl.password",
        FranzGo => "kgo.SASL",
        Sarama => "Net.SASL.User and Net.SASL.Password",
        KafkaGo => "Transport.SASL or Dialer.SASLMechanism",
        KafkaJs => "sasl.username and sasl.password",
        KafkaPython | Aiokafka => "sasl_plain_username and sasl_plain_password",
    }
}

fn topic(library: Library) -> &'static str {
    match library {
        Java => "ProducerRecord or subscribe()",
        Librdkafka => "produce() or subscribe()",
        FranzGo => "Record.Topic or kgo.ConsumeTopics",
        Sarama => "ProducerMessage.Topic or Consume()",
        KafkaGo => "Writer.Topic or ReaderConfig.Topic",
        KafkaJs | KafkaPython | Aiokafka => "send() or subscribe()",
    }
}

fn polling(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => {
            "calling poll(), with a thread dump. A lower max.poll.interval.ms hands its \
             partitions to others sooner"
        }
        FranzGo => "calling PollFetches, with a goroutine dump",
        Sarama => "reading claim.Messages() and calling MarkMessage, with a goroutine dump",
        KafkaGo => "calling FetchMessage and CommitMessages, with a goroutine dump",
        KafkaJs => "returning from eachMessage or eachBatch",
        KafkaPython => "calling poll(). A lower max_poll_interval_ms frees its partitions sooner",
        Aiokafka => "calling getmany(). A lower max_poll_interval_ms frees its partitions sooner",
    }
}

fn poll_interval(library: Library) -> &'static str {
    match library {
        Java => "lower max.poll.records, or raise max.poll.interval.ms",
        Librdkafka => "raise max.poll.interval.ms",
        FranzGo => "use PollRecords with a limit, or raise kgo.RebalanceTimeout",
        Sarama => "raise Consumer.Group.Rebalance.Timeout",
        KafkaGo => "raise ReaderConfig.RebalanceTimeout",
        KafkaJs => "raise rebalanceTimeout and sessionTimeout",
        KafkaPython | Aiokafka => "lower max_poll_records, or raise max_poll_interval_ms",
    }
}

fn producer(library: Library) -> &'static str {
    match library {
        Java | KafkaPython => "KafkaProducer",
        Librdkafka => "producer",
        FranzGo => "kgo.Client",
        Sarama => "SyncProducer or AsyncProducer",
        KafkaGo => "kafka.Writer",
        KafkaJs => "kafka.producer()",
        Aiokafka => "AIOKafkaProducer",
    }
}

fn timeout(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => "transaction.timeout.ms",
        FranzGo => "kgo.TransactionTimeout",
        Sarama => "Producer.Transaction.Timeout",
        KafkaGo => "InitProducerIDRequest.TransactionTimeoutMs",
        KafkaJs => "transactionTimeout",
        KafkaPython | Aiokafka => "transaction_timeout_ms",
    }
}

fn commits(library: Library) -> &'static str {
    match library {
        Java => "set enable.auto.commit=true, or call commitAsync() on a timer",
        Librdkafka => {
            "set enable.auto.commit=true and enable.auto.offset.store=false, and store each \
             offset once its record is done"
        }
        FranzGo => "use kgo.AutoCommitMarks and MarkCommitRecords",
        Sarama => "set Consumer.Offsets.AutoCommit.Enable, and call MarkMessage without Commit",
        KafkaGo => "set ReaderConfig.CommitInterval to time.Second",
        KafkaJs => "set autoCommitInterval: 5000 in run(), without commitOffsets()",
        KafkaPython | Aiokafka => "set enable_auto_commit=True, or commit on a timer",
    }
}

fn metadata(library: Library) -> &'static str {
    match library {
        Java => "set metadata.max.age.ms=300000, and call listTopics() or describeTopics() seldom",
        Librdkafka => "set topic.metadata.refresh.interval.ms=300000, and ask for metadata seldom",
        FranzGo => "set kgo.MetadataMaxAge to 5 minutes, and call ForceMetadataRefresh seldom",
        Sarama => "set Metadata.RefreshFrequency to 10 minutes, and call RefreshMetadata seldom",
        KafkaGo => "raise Transport.MetadataTTL, and call ReadPartitions seldom",
        KafkaJs => "set metadataMaxAge: 300000, and call fetchTopicMetadata() seldom",
        KafkaPython | Aiokafka => "set metadata_max_age_ms=300000, and call topics() seldom",
    }
}

fn fetch_wait(library: Library) -> &'static str {
    match library {
        Java => "set fetch.max.wait.ms=500 and fetch.min.bytes=1",
        Librdkafka => "set fetch.wait.max.ms=500",
        FranzGo => "set kgo.FetchMaxWait to 5 seconds and kgo.FetchMinBytes to 1",
        Sarama => "set Consumer.MaxWaitTime to 500 ms",
        KafkaGo => "set ReaderConfig.MaxWait to 10 seconds",
        KafkaJs => "set maxWaitTimeInMs: 5000 and minBytes: 1",
        KafkaPython | Aiokafka => "set fetch_max_wait_ms=500 and fetch_min_bytes=1",
    }
}

fn partitioner(library: Library) -> &'static str {
    match library {
        Java => "partitioner.class",
        Librdkafka | KafkaPython | Aiokafka => "the partitioner setting",
        FranzGo => "kgo.RecordPartitioner",
        Sarama => "Producer.Partitioner",
        KafkaGo => "Writer.Balancer",
        KafkaJs => "createPartitioner",
    }
}

fn linger(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => "set linger.ms=20, and do not flush or wait after each record",
        FranzGo => "set kgo.ProducerLinger to 20 ms, and use Produce instead of ProduceSync",
        Sarama => "use an AsyncProducer, with Producer.Flush.Frequency at 20 ms",
        KafkaGo => "give WriteMessages many at once, or raise Writer.BatchSize and BatchTimeout",
        KafkaJs => "give send() many messages at once",
        KafkaPython | Aiokafka => "set linger_ms=20, and do not flush or wait after each record",
    }
}

fn codec(library: Library) -> &'static str {
    match library {
        Java | Librdkafka => "set compression.type=lz4",
        FranzGo => "set kgo.ProducerBatchCompression(kgo.Lz4Compression())",
        Sarama => "set Producer.Compression to sarama.CompressionLZ4",
        KafkaGo => "set Writer.Compression to kafka.Lz4",
        KafkaJs => "give send() compression: CompressionTypes.GZIP",
        KafkaPython | Aiokafka => "set compression_type=\"lz4\"",
    }
}
