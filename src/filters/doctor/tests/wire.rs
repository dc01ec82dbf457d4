//! What a watch makes of real frames, however they arrive.

use std::sync::Arc;

use bytes::BytesMut;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, StrBytes};

use crate::admin::status::Status;
use crate::admin::usage::Records;
use crate::filters::Filters;
use crate::harness::{Flags, Link, framed};
use crate::session::Shared;
use crate::session::Side;

const RECORDS_A_BATCH: u8 = 7;

/// It has acks=0, and a batch compressed with lz4 for each partition.
fn produce(partitions: i32, batch_bytes: usize) -> Vec<u8> {
    let mut batch = vec![0; batch_bytes];
    batch[8..12].copy_from_slice(&(batch_bytes as u32 - 12).to_be_bytes());
    (batch[16], batch[22], batch[60]) = (2, 3, RECORDS_A_BATCH);
    let partition = |index| {
        PartitionProduceData::default().with_index(index).with_records(Some(batch.clone().into()))
    };
    let topic = TopicProduceData::default()
        .with_name(StrBytes::from("orders").into())
        .with_partition_data((0..partitions).map(partition).collect());
    let mut bytes = BytesMut::new();
    RequestHeader::default().with_request_api_version(10).encode(&mut bytes, 2).unwrap();
    ProduceRequest::default().with_topic_data(vec![topic]).encode(&mut bytes, 10).unwrap();
    framed(&bytes)
}

fn start() -> (Link, Filters, Arc<Shared>) {
    let (shared, filters) = Flags::new("").start("weir");
    (Link::to(&shared), filters, shared)
}

fn produced(filters: &Filters) -> Records {
    let mut status = Status::default();
    filters.reports().iter().for_each(|report| report.write_status(&mut status));
    assert_eq!(status.topics[0].topic, "orders");
    status.topics.remove(0).produced
}

#[test]
fn every_batch_counts_once_however_a_request_is_split() {
    let frame = produce(3, 100);
    for cut in 0..frame.len() {
        let (mut link, filters, _shared) = start();
        link.arrive(Side::Client, &frame[..cut]);
        link.arrive(Side::Client, &frame[cut..]);
        assert_eq!(link.bytes_from(Side::Client), frame);
        let Records { bytes, records, batches, batch_bytes } = produced(&filters);
        assert_eq!(
            [bytes, records, batches, batch_bytes["lz4"]],
            [300, 21, 3, 300],
            "cut at {cut}"
        );
    }
}

#[test]
fn the_rest_of_a_request_with_one_batch_can_be_spliced_to_its_last_byte() {
    let ((mut link, filters, _shared), frame) = (start(), produce(1, 1 << 20));
    link.arrive(Side::Client, &frame[..512]);
    assert_eq!(link.session.opaque(Side::Client), frame.len() - 512);
    assert_eq!(produced(&filters).records, u64::from(RECORDS_A_BATCH));
}

#[test]
fn a_fast_flow_of_many_batches_is_mostly_spliced_and_its_records_are_estimated() {
    const REQUESTS: u64 = 2000;
    fastrand::seed(1);
    let ((mut link, filters, _shared), frame) = (start(), produce(4, 16 << 10));
    let mut spliced = 0;
    for _ in 0..REQUESTS {
        link.arrive(Side::Client, &frame[..512]);
        spliced += u64::from(link.session.opaque(Side::Client) == frame.len() - 512);
        link.arrive(Side::Client, &frame[512..]);
    }
    assert!(spliced > REQUESTS * 85 / 100, "{spliced}");
    let batches = produced(&filters).batches;
    assert!((REQUESTS * 3..REQUESTS * 5).contains(&batches), "{batches}");
}
