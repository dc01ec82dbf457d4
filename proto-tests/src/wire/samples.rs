//! Well-formed Produce and Fetch messages of a chosen size, filled with random records.

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{FetchRequest, FetchResponse, ProduceRequest, ProduceResponse};
use kafka_protocol::records::{
    Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};
use uuid::Uuid;

use super::text;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// The first versions whose replies can carry broker addresses.
pub const PRODUCE_VERSION: i16 = 10;
pub const FETCH_VERSION: i16 = 16;

const TOPIC: &str = "orders";
const TOPIC_ID: Uuid = Uuid::from_u128(0x5eed);
const BATCH_BYTES: usize = 16 * KIB;
/// A batch's header and the framing of its one record.
const BATCH_OVERHEAD: usize = 70;

/// An acks=all Produce of one batch of about `bytes`.
pub fn produce(bytes: usize) -> ProduceRequest {
    let mut records = BytesMut::new();
    append_batch(&mut records, 0, bytes);
    let partition = PartitionProduceData::default().with_records(Some(records.freeze()));
    let topic = TopicProduceData::default()
        .with_name(text(TOPIC).into())
        .with_partition_data(vec![partition]);
    ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic])
}

pub fn produce_reply() -> ProduceResponse {
    let topic = TopicProduceResponse::default()
        .with_name(text(TOPIC).into())
        .with_partition_responses(vec![PartitionProduceResponse::default()]);
    ProduceResponse::default().with_responses(vec![topic])
}

/// A sessionless Fetch from offset 0 of each of `partitions`.
pub fn fetch(partitions: usize) -> FetchRequest {
    let partition = |index| {
        FetchPartition::default().with_partition(index).with_partition_max_bytes(50 * MIB as i32)
    };
    let topic = FetchTopic::default()
        .with_topic_id(TOPIC_ID)
        .with_partitions((0..partitions as i32).map(partition).collect());
    FetchRequest::default()
        .with_max_wait_ms(500)
        .with_min_bytes(1)
        .with_max_bytes(50 * MIB as i32)
        .with_topics(vec![topic])
}

/// About `bytes` of records in batches of 16 KiB, shared equally among `partitions`.
pub fn fetch_reply(partitions: usize, bytes: usize) -> FetchResponse {
    let partition = |index| {
        PartitionData::default()
            .with_partition_index(index)
            .with_high_watermark(1_000_000)
            .with_last_stable_offset(1_000_000)
            .with_log_start_offset(0)
            .with_records(Some(batches(bytes / partitions)))
    };
    let topic = FetchableTopicResponse::default()
        .with_topic_id(TOPIC_ID)
        .with_partitions((0..partitions as i32).map(partition).collect());
    FetchResponse::default().with_responses(vec![topic])
}

fn batches(bytes: usize) -> Bytes {
    let mut records = BytesMut::with_capacity(bytes);
    for (offset, start) in (0..bytes).step_by(BATCH_BYTES).enumerate() {
        append_batch(&mut records, offset as i64, BATCH_BYTES.min(bytes - start));
    }
    records.freeze()
}

fn append_batch(records: &mut BytesMut, offset: i64, bytes: usize) {
    let mut value = vec![0; bytes.saturating_sub(BATCH_OVERHEAD)];
    fastrand::fill(&mut value);
    let record = Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: -1,
        timestamp: 0,
        key: None,
        value: Some(value.into()),
        headers: Default::default(),
    };
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(records, [&record], &options).expect("a plain batch encodes");
}
