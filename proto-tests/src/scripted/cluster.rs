//! Listening brokers that answer weir's own requests and hand every other connection to the test.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse, MetadataResponse};
use rustix::net::RecvFlags;
use socket2::SockRef;

use super::{Broker, Client, Socket, Topology, WEIR_CLIENT_ID, api_versions};
use crate::ports::Ports;
use crate::wait::PATIENCE;
use crate::wire::{Request, read_frame};

pub struct Cluster {
    running: BTreeMap<i32, Node>,
    shared: Arc<Shared>,
    arrivals: Receiver<Broker>,
    ports: Ports,
    ports_used: u16,
}

struct Shared {
    topology: Mutex<Topology>,
    requires_login: AtomicBool,
    queue_delay: Mutex<Duration>,
    queue_probes: AtomicUsize,
    arrivals: Sender<Broker>,
}

impl Cluster {
    pub const ID: &str = "scripted-cluster";

    pub fn start(node_ids: impl IntoIterator<Item = i32>) -> Self {
        let (sender, arrivals) = mpsc::channel();
        let topology = Mutex::new(Topology::new(Self::ID, []));
        let shared = Arc::new(Shared {
            topology,
            requires_login: false.into(),
            queue_delay: Mutex::default(),
            queue_probes: 0.into(),
            arrivals: sender,
        });
        let ports = Ports::claim();
        let mut cluster = Self { running: BTreeMap::new(), shared, arrivals, ports, ports_used: 0 };
        node_ids.into_iter().for_each(|id| cluster.add(id));
        cluster
    }

    /// Starts a broker on a fresh port. One that already has this id moves there.
    pub fn add(&mut self, id: i32) {
        let addr = self.ports.addr(self.ports_used);
        self.ports_used += 1;
        self.add_at(id, addr);
    }

    /// Like [`Self::add`], on an IPv4 address of the caller's choice.
    pub fn add_at(&mut self, id: i32, addr: SocketAddr) {
        self.stop(id);
        self.shared.topology.lock().unwrap().brokers.insert(id, addr);
        self.resume(id);
    }

    pub fn remove(&mut self, id: i32) {
        self.stop(id);
        self.unlist(id);
    }

    /// Takes a broker out of Metadata, and leaves it answering.
    pub fn unlist(&self, id: i32) {
        self.shared.topology.lock().unwrap().brokers.remove(&id);
    }

    /// Closes a broker's port and connections, as a crash would. Metadata still lists it.
    pub fn stop(&mut self, id: i32) {
        self.running.remove(&id);
    }

    pub fn resume(&mut self, id: i32) {
        let node = Node::listen(id, self.addr(id), Arc::clone(&self.shared));
        self.running.insert(id, node.expect("listen on a claimed port"));
    }

    pub fn set_id(&self, cluster_id: &str) {
        self.shared.topology.lock().unwrap().cluster_id = cluster_id.to_owned();
    }

    /// Makes every broker announce this name in place of its IP address.
    pub fn announce_as(&self, host: &str) {
        self.shared.topology.lock().unwrap().host = Some(host.to_owned());
    }

    /// From now on weir itself learns only the API versions, as it would without credentials.
    pub fn require_login(&self) {
        self.shared.requires_login.store(true, Relaxed);
    }

    pub fn waive_login(&self) {
        self.shared.requires_login.store(false, Relaxed);
    }

    /// From now on weir's own ApiVersions requests wait this long, as in a busy broker's queue.
    pub fn set_queue_delay(&self, delay: Duration) {
        *self.shared.queue_delay.lock().unwrap() = delay;
    }

    /// How many ApiVersions requests weir has sent other than to open a connection.
    pub fn queue_probes(&self) -> usize {
        self.shared.queue_probes.load(Relaxed)
    }

    pub fn topology(&self) -> Topology {
        self.shared.topology.lock().unwrap().clone()
    }

    pub fn metadata(&self) -> MetadataResponse {
        self.topology().metadata()
    }

    pub fn addr(&self, id: i32) -> SocketAddr {
        self.topology().brokers[&id]
    }

    /// Every broker's address, as `--upstream` takes them.
    pub fn seeds(&self) -> String {
        self.topology().brokers.values().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }

    /// The next connection, to any broker, on which a client's bytes have arrived.
    #[track_caller]
    pub fn accept(&self) -> Broker {
        self.arrivals.recv_timeout(PATIENCE).expect("a client's request reaches a broker")
    }

    /// Like [`Self::accept`], without waiting.
    pub fn try_accept(&self) -> Option<Broker> {
        self.arrivals.try_recv().ok()
    }

    /// Connects through `proxy`, exchanges ApiVersions as clients do, and returns both ends.
    #[track_caller]
    pub fn link(&self, proxy: SocketAddr) -> (Client, Broker) {
        let mut client = Client::connect(proxy);
        let request = client.send(3, &ApiVersionsRequest::default());
        let broker = self.accept();
        broker.expect(&request);
        broker.answer(&request, &api_versions());
        client.receive::<ApiVersionsResponse>(&request);
        (client, broker)
    }
}

/// One broker's listener. Dropping it closes the port and every connection made to it.
struct Node {
    listener: Arc<TcpListener>,
    acceptor: Option<JoinHandle<Vec<Weak<TcpStream>>>>,
}

impl Node {
    fn listen(id: i32, addr: SocketAddr, shared: Arc<Shared>) -> io::Result<Self> {
        let socket = Socket::unconnected()?;
        socket.set_reuse_address(true)?;
        socket.bind(&addr.into())?;
        socket.listen(1024)?;
        let listener = Arc::new(TcpListener::from(socket));

        let accepting = Arc::clone(&listener);
        let acceptor = thread::spawn(move || {
            let mut connections = Vec::new();
            for stream in accepting.incoming().map_while(Result::ok).map(Arc::new) {
                connections.push(Arc::downgrade(&stream));
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.route(id, stream));
            }
            connections
        });
        Ok(Self { listener, acceptor: Some(acceptor) })
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Shutting a listener down fails the `accept` that is waiting on it.
        SockRef::from(&*self.listener).shutdown(Shutdown::Both).expect("stop listening");
        let connections = self.acceptor.take().and_then(|acceptor| acceptor.join().ok());
        for stream in connections.iter().flatten().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn route(&self, node_id: i32, stream: Arc<TcpStream>) {
        // Just enough of a request to hold weir's client id.
        let mut head = [0; 14 + WEIR_CLIENT_ID.len()];
        let peeked = rustix::net::recv(&stream, &mut head, RecvFlags::PEEK | RecvFlags::WAITALL);
        if !matches!(peeked, Ok((1.., _))) {
            return;
        }
        let request = Request::parse(head.to_vec().into());
        if request.is_some_and(|request| request.client_id == WEIR_CLIENT_ID) {
            (0..).try_for_each(|earlier| self.answer_weir(&stream, earlier));
        } else {
            // Nobody receives once the test is over.
            let _ = self.arrivals.send(Broker { node_id, socket: Socket::new(stream) });
        }
    }

    fn answer_weir(&self, mut stream: &TcpStream, earlier_requests: usize) -> Option<()> {
        let request = Request::parse(read_frame(stream).ok()?)?;
        if self.requires_login.load(Relaxed) && request.key != ApiKey::ApiVersions as i16 {
            return None;
        }
        if request.key == ApiKey::ApiVersions as i16 {
            self.queue_probes.fetch_add(usize::from(earlier_requests > 0), Relaxed);
            let delay = *self.queue_delay.lock().unwrap();
            thread::sleep(delay);
        }
        let reply = self.topology.lock().unwrap().answer(&request)?;
        stream.write_all(&reply).ok()
    }
}
