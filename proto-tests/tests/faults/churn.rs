//! Clients that come and go, in every manner that leaves weir something to clean up.

use std::net::SocketAddr;

use fastrand::Rng;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse, MetadataRequest, MetadataResponse};
use proto_tests::clients::librdkafka::PARTITIONS;
use proto_tests::scripted::Client;
use proto_tests::wire::samples::{self, KIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};

/// The last that names topics.
const FETCH_VERSION: i16 = 12;

/// One connection, under a client id that weir has not seen before.
pub fn visit(addr: SocketAddr, topic: &str, rng: &mut Rng) {
    let (mut client, id) = (Client::connect(addr), format!("visitor-{}", rng.u64(..)));
    let hello = Request::new(12, 0, &id, &MetadataRequest::default().with_topics(None));
    client.write(&hello.frame);
    assert_eq!(client.receive::<MetadataResponse>(&hello).brokers.len(), 1);

    // No topic has the samples' name, so Kafka reads these and stores nothing.
    let produce_bytes = *rng.choice(&[KIB, 30 * KIB, 300 * KIB]).unwrap();
    match rng.u8(..7) {
        0 => {}
        1 => {
            let produces = client.pipeline_produces(5, produce_bytes);
            produces.iter().for_each(|_| drop(client.read_frame()));
        }
        2 => drop(client.pipeline_produces(5, produce_bytes)),
        3 => {
            let frame = client.compose(PRODUCE_VERSION, &samples::produce(produce_bytes)).frame;
            client.write(&frame[..rng.usize(1..frame.len())]);
        }
        4 => {
            for _ in 0..3 {
                let request = client.send(FETCH_VERSION, &fetch(topic));
                assert_eq!(client.receive::<FetchResponse>(&request).error_code, 0);
            }
        }
        5 => {
            client.send(FETCH_VERSION, &fetch(topic));
            client.read_bytes(rng.usize(1..100));
        }
        _ => {
            client.write(b"GET / HTTP/1.1\r\n\r\n");
            return client.expect_closed();
        }
    }
    if rng.bool() {
        client.reset();
    }
}

fn fetch(topic: &str) -> FetchRequest {
    let partition = |index| {
        FetchPartition::default().with_partition(index).with_partition_max_bytes(100 * KIB as i32)
    };
    let partitions = (0..PARTITIONS).map(partition).collect();
    let topic = FetchTopic::default().with_topic(text(topic).into()).with_partitions(partitions);
    FetchRequest::default().with_topics(vec![topic])
}
