//! Brokers that answer everyone until they are made sick, and count what they are asked to do.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ProduceRequest, RequestHeader, SaslAuthenticateResponse, SaslHandshakeResponse,
};
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use proto_tests::ports::Ports;
use proto_tests::scripted::{Topology, WEIR_CLIENT_ID};
use proto_tests::weir::{Launch, Weir};
use proto_tests::wire::{Request, read_frame, samples};
use socket2::SockRef;

const AUTHENTICATION_FAILED: i16 = 58;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Well,
    /// Its kernel accepts connections, and it answers nothing.
    Frozen,
    /// It answers weir's own requests, and is in no hurry to read a client's.
    Throttling,
    RefusingLogins,
    /// It serves the clients that it has, and closes every other connection.
    Full,
    /// It closes a connection on which weir asks for anything but the API versions.
    WantingClientLogins,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub connections: usize,
    pub logins: usize,
    pub requests: usize,
    pub produces: usize,
}

pub struct Brokers {
    nodes: BTreeMap<i32, Arc<Node>>,
    _ports: Ports,
}

struct Node {
    listener: TcpListener,
    topology: Topology,
    health: Mutex<Health>,
    health_changed: Condvar,
    tally: Mutex<Tally>,
}

impl Brokers {
    /// Their node ids count from 1.
    pub fn start(count: u16) -> Self {
        let ports = Ports::claim();
        let topology = Topology::new("shared", (1..=count).map(|id| (id.into(), ports.addr(id))));
        let start = |(&id, &addr)| (id, Node::start(addr, topology.clone()));
        Self { nodes: topology.brokers.iter().map(start).collect(), _ports: ports }
    }

    pub fn weir(&self) -> Launch {
        let seeds = self.nodes[&1].topology.brokers.values().map(ToString::to_string);
        Weir::upstream(Vec::from_iter(seeds).join(","))
    }

    pub fn weir_that_logs_in(&self) -> Launch {
        let launch = self.weir().flags("--upstream-sasl plain --upstream-username app");
        launch.env("WEIR_UPSTREAM_PASSWORD", "secret")
    }

    pub fn set(&self, id: i32, health: Health) {
        *self.nodes[&id].health.lock().unwrap() = health;
        self.nodes[&id].health_changed.notify_all();
    }

    pub fn tally(&self, id: i32) -> Tally {
        *self.nodes[&id].tally.lock().unwrap()
    }
}

impl Drop for Brokers {
    fn drop(&mut self) {
        for (&id, node) in &self.nodes {
            self.set(id, Health::Well);
            // This fails the `accept` that is waiting on the listener.
            SockRef::from(&node.listener).shutdown(Shutdown::Both).expect("stop listening");
        }
    }
}

impl Node {
    fn start(addr: SocketAddr, topology: Topology) -> Arc<Self> {
        let listener = TcpListener::bind(addr).expect("listen on a claimed port");
        SockRef::from(&listener).listen(1024).unwrap();
        SockRef::from(&listener).set_recv_buffer_size(64 * 1024).unwrap();
        let (health, health_changed, tally) = Default::default();
        let node = Arc::new(Self { listener, topology, health, health_changed, tally });
        let accepting = Arc::clone(&node);
        thread::spawn(move || {
            for stream in accepting.listener.incoming().map_while(Result::ok) {
                accepting.tally.lock().unwrap().connections += 1;
                let node = Arc::clone(&accepting);
                thread::spawn(move || while node.serve(&stream).is_some() {});
            }
        });
        node
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let request = read_frame(stream).ok().and_then(Request::parse);
        let is_weirs = request.as_ref().is_some_and(|it| it.client_id == WEIR_CLIENT_ID);
        let is_stalled = |health: &mut Health| {
            *health == Health::Frozen || (*health == Health::Throttling && !is_weirs)
        };
        let health =
            *self.health_changed.wait_while(self.health.lock().unwrap(), is_stalled).unwrap();
        stream.write_all(&self.answer(&request?, health, is_weirs)?).ok()
    }

    fn answer(&self, request: &Request, health: Health, is_weirs: bool) -> Option<Bytes> {
        let mut tally = self.tally.lock().unwrap();
        tally.requests += 1;
        match ApiKey::try_from(request.key).ok()? {
            ApiKey::Metadata if is_weirs && health == Health::WantingClientLogins => None,
            _ if is_weirs && health == Health::Full => None,
            // As while other members have yet to join.
            ApiKey::JoinGroup => Some(Bytes::new()),
            ApiKey::SaslHandshake => Some(request.reply(&SaslHandshakeResponse::default())),
            ApiKey::SaslAuthenticate => {
                tally.logins += 1;
                let code = if health == Health::RefusingLogins { AUTHENTICATION_FAILED } else { 0 };
                Some(request.reply(&SaslAuthenticateResponse::default().with_error_code(code)))
            }
            ApiKey::Produce => {
                tally.produces += 1;
                let is_acknowledged = acks(request) != 0;
                Some(match is_acknowledged {
                    true => request.reply(&samples::produce_reply()),
                    false => Bytes::new(),
                })
            }
            _ => self.topology.answer(request),
        }
    }
}

fn acks(produce: &Request) -> i16 {
    let mut rest = produce.frame.slice(4..);
    RequestHeader::decode(&mut rest, ProduceRequest::header_version(produce.version)).unwrap();
    ProduceRequest::decode(&mut rest, produce.version).unwrap().acks
}
