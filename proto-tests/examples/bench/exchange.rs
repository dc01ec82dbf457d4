//! A request and its reply, prepared once and repeated.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{ApiVersionsRequest, FetchRequest, FetchResponse};
use proto_tests::wire::samples::{self, FETCH_VERSION, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};

use crate::frames::Frames;

/// The checking pass varies the payload, so that bytes from another frame or connection show.
const CHECKED_VARIANTS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Produce {
        bytes: usize,
    },
    ProduceToTopics {
        bytes: usize,
        topics: usize,
    },
    ProduceToPartitions {
        bytes: usize,
        partitions: usize,
    },
    Fetch {
        bytes: usize,
        partitions: usize,
    },
    /// A Fetch that the broker parks for the whole run.
    LongPoll,
}

pub struct Exchange {
    /// The ApiVersions request that a new client begins with.
    pub greeting: Bytes,
    pub requests: Frames,
    pub replies: Option<Frames>,
}

/// Exchanges by client id, which is how the broker knows what to answer.
pub struct Catalogue {
    pub check_payload: bool,
    prepared: Mutex<HashMap<String, Arc<Exchange>>>,
}

impl Catalogue {
    pub fn new(check_payload: bool) -> Arc<Self> {
        Arc::new(Self { check_payload, prepared: Mutex::default() })
    }

    pub fn find(&self, client_id: &str) -> Option<Arc<Exchange>> {
        self.prepared.lock().unwrap().get(client_id).cloned()
    }

    pub fn prepare(&self, shape: Shape) -> Arc<Exchange> {
        let client_id = format!("{shape:?}");
        let mut prepared = self.prepared.lock().unwrap();
        let entry = prepared.entry(client_id);
        Arc::clone(entry.or_insert_with_key(|client_id| Arc::new(self.encode(shape, client_id))))
    }

    fn encode(&self, shape: Shape, client_id: &str) -> Exchange {
        let fetch = |body| Request::new(FETCH_VERSION, 0, client_id, &body);
        let variant = |_| match shape {
            Shape::Produce { bytes } => {
                let request = Request::new(PRODUCE_VERSION, 0, client_id, &samples::produce(bytes));
                (request.frame.clone(), Some(request.reply(&samples::produce_reply())))
            }
            Shape::ProduceToTopics { bytes, topics } => {
                let topic = |number| {
                    let data = samples::produce(bytes / topics).topic_data.remove(0);
                    data.with_name(text(format!("orders-{number}")).into())
                };
                let body = samples::produce(0).with_topic_data((0..topics).map(topic).collect());
                let request = Request::new(PRODUCE_VERSION, 0, client_id, &body);
                (request.frame.clone(), Some(request.reply(&samples::produce_reply())))
            }
            Shape::ProduceToPartitions { bytes, partitions } => {
                let (mut body, mut reply) = (samples::produce(0), samples::produce_reply());
                let batch = || samples::produce(bytes / partitions).topic_data.remove(0);
                let (data, answers) = (0..partitions as i32)
                    .map(|index| {
                        let data = batch().partition_data.remove(0).with_index(index);
                        (data, PartitionProduceResponse::default().with_index(index))
                    })
                    .unzip();
                body.topic_data[0].partition_data = data;
                reply.responses[0].partition_responses = answers;
                let request = Request::new(PRODUCE_VERSION, 0, client_id, &body);
                (request.frame.clone(), Some(request.reply(&reply)))
            }
            Shape::Fetch { bytes, partitions } => {
                let reply = samples::fetch_reply(partitions, bytes);
                let request = fetch(fetch_answered_by(&reply));
                (request.frame.clone(), Some(request.reply(&reply)))
            }
            Shape::LongPoll => (fetch(samples::fetch(1).with_max_wait_ms(600_000)).frame, None),
        };
        let count = if self.check_payload { CHECKED_VARIANTS } else { 1 };
        let (requests, replies): (Vec<_>, Vec<_>) = (0..count).map(variant).unzip();
        let replies: Option<Vec<_>> = replies.into_iter().collect();
        Exchange {
            greeting: greeting(client_id).frame,
            requests: Frames::requests(requests, self.check_payload),
            replies: replies.map(|replies| Frames::replies(replies, self.check_payload)),
        }
    }
}

pub fn greeting(client_id: &str) -> Request {
    let software = ApiVersionsRequest::default()
        .with_client_software_name(text("bench"))
        .with_client_software_version(text("1"));
    Request::new(3, 0, client_id, &software)
}

/// Asks for 1 MiB a partition, as clients do by default, or for as much more as `reply` carries.
fn fetch_answered_by(reply: &FetchResponse) -> FetchRequest {
    let served = &reply.responses[0].partitions;
    let mut request = samples::fetch(served.len());
    for (asked, served) in request.topics[0].partitions.iter_mut().zip(served) {
        let bytes = served.records.as_ref().map_or(0, |records| records.len());
        asked.partition_max_bytes = bytes.max(MIB) as i32;
    }
    request
}
