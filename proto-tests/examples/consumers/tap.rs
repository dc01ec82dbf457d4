//! A relay in front of the broker that reads the fetches on its link, whoever sends them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse, RequestHeader};
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use proto_tests::wire::{Request, read_frame};

/// One client id's fetches of one topic.
#[derive(Clone, Default)]
pub struct Tally {
    pub fetches: usize,
    pub request_bytes: usize,
    /// Records aside.
    pub reply_bytes: usize,
    /// The most fetches in a row that left a partition with data unserved.
    pub longest_wait: usize,
    waiting: HashMap<i32, usize>,
}

type Tallies = Arc<Mutex<HashMap<String, Tally>>>;

pub struct Tap {
    pub addr: SocketAddr,
    tallies: Tallies,
}

impl Tap {
    pub fn open(addr: SocketAddr, broker: SocketAddr) -> io::Result<Self> {
        let (listener, tallies) = (TcpListener::bind(addr)?, Tallies::default());
        let shared = tallies.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let tallies = shared.clone();
                thread::spawn(move || relay(client, TcpStream::connect(broker)?, tallies));
            }
        });
        Ok(Self { addr, tallies })
    }

    /// What a client id has done since the last call.
    pub fn take(&self, client_id: &str) -> Tally {
        self.tallies.lock().unwrap().remove(client_id).unwrap_or_default()
    }
}

fn relay(mut client: TcpStream, mut broker: TcpStream, tallies: Tallies) -> io::Result<()> {
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let (requests, awaited) = channel();
    let (from_broker, to_client) = (broker.try_clone()?, client.try_clone()?);
    thread::spawn(move || relay_replies(from_broker, to_client, awaited, tallies));
    while let Ok(frame) = read_frame(&mut client) {
        let _ = requests.send(Request::parse(frame.clone()).expect("a request has a header"));
        broker.write_all(&frame)?;
    }
    broker.shutdown(Shutdown::Write)
}

fn relay_replies(
    mut broker: TcpStream,
    mut client: TcpStream,
    awaited: Receiver<Request>,
    tallies: Tallies,
) -> io::Result<()> {
    while let (Ok(frame), Ok(request)) = (read_frame(&mut broker), awaited.recv()) {
        client.write_all(&frame)?;
        if request.key == ApiKey::Fetch as i16 {
            let mut tallies = tallies.lock().unwrap();
            tallies.entry(request.client_id.clone()).or_default().add(&request, frame);
        }
    }
    client.shutdown(Shutdown::Both)
}

impl Tally {
    fn add(&mut self, request: &Request, reply: Bytes) {
        let mut rest = request.frame.slice(4..);
        RequestHeader::decode(&mut rest, FetchRequest::header_version(request.version)).unwrap();
        let topics = FetchRequest::decode(&mut rest, request.version).unwrap().topics;
        let asked = topics.iter().flat_map(|topic| &topic.partitions);
        let offsets: HashMap<_, _> = asked.map(|one| (one.partition, one.fetch_offset)).collect();

        self.fetches += 1;
        self.request_bytes += request.frame.len();
        self.reply_bytes += reply.len();
        let topics = request.decode_reply::<FetchResponse>(reply).responses;
        for data in topics.iter().flat_map(|topic| &topic.partitions) {
            let records = data.records.as_ref().map_or(0, Bytes::len);
            self.reply_bytes -= records;
            let offset = offsets.get(&data.partition_index);
            let waits = records == 0 && offset.is_some_and(|&offset| offset < data.high_watermark);
            let waiting = self.waiting.entry(data.partition_index).or_default();
            *waiting = if waits { *waiting + 1 } else { 0 };
            self.longest_wait = self.longest_wait.max(*waiting);
        }
    }
}
