//! With TLS and without, resident memory stays within the sum in docs/deployment.md.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};

use proto_tests::pki::{Authority, Certificate};
use proto_tests::scripted::{Topology, WEIR_CLIENT_ID};
use proto_tests::wait::{PATIENCE, wait_until};
use proto_tests::weir::Weir;
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, read_frame};
use rustls::{ClientConnection, Connection};
use socket2::SockRef;

use crate::parts::server::{accept_tls, serve};

const BUFFER_MEMORY: usize = MIB;
/// The manual's terms for a connection, and for each of its sides that has TLS.
const CONNECTION: usize = 8 * KIB;
const TLS_SIDE: usize = 40 * KIB;
/// What the manual says that such a side needs while idle, before and after it carries large records.
const TLS_SIDE_NEW: usize = 8 * KIB;
const TLS_SIDE_USED: usize = 16 * KIB;
/// Scratch buffers and code that are paged in late. The manual's fixed term covers them.
const LATE: usize = MIB;
const RECORD: usize = 16 * KIB;

/// Which sides of weir have TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tls {
    Neither = 0,
    Broker = 1,
    Both = 2,
}

/// One end of a connection, which sends no more bytes than it is told to.
struct End {
    tls: Option<Connection>,
    socket: TcpStream,
    unsent: Vec<u8>,
}

impl End {
    fn new(tls: Option<Connection>, socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        // Small, so that a peer that stops reading pushes back soon.
        SockRef::from(&socket).set_recv_buffer_size(64 * KIB).unwrap();
        SockRef::from(&socket).set_send_buffer_size(64 * KIB).unwrap();
        Self { tls, socket, unsent: Vec::new() }
    }

    fn encrypt(&mut self, bytes: &[u8]) {
        let Some(tls) = &mut self.tls else { return self.unsent.extend(bytes) };
        tls.set_buffer_limit(None);
        tls.writer().write_all(bytes).unwrap();
        while tls.write_tls(&mut self.unsent).unwrap() > 0 {}
    }

    fn send_all_but(&mut self, kept: usize) {
        let length = self.unsent.len() - kept;
        self.socket.write_all(self.unsent.drain(..length).as_slice()).unwrap();
    }

    fn send(&mut self, bytes: &[u8]) {
        self.encrypt(bytes);
        self.send_all_but(0);
    }

    /// Sends whole records of `rest` until the socket is full.
    fn offer(&mut self, rest: &mut &[u8]) {
        self.socket.set_nonblocking(true).unwrap();
        loop {
            if self.unsent.is_empty() {
                self.encrypt(rest.split_off(..rest.len().min(RECORD)).unwrap());
            }
            let Ok(written @ 1..) = self.socket.write(&self.unsent) else { break };
            self.unsent.drain(..written);
        }
        self.socket.set_nonblocking(false).unwrap();
    }

    #[track_caller]
    fn expect(&mut self, expected: &[u8]) {
        let mut received = vec![0; expected.len()];
        self.read_exact(&mut received).expect("the bytes arrive");
        assert!(received == expected, "the bytes differ");
    }
}

impl Read for End {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.socket.read(into) };
        while tls.wants_read() && tls.read_tls(&mut self.socket)? > 0 {
            tls.process_new_packets().map_err(io::Error::other)?;
        }
        tls.reader().read(into)
    }
}

struct Crowd {
    weir: Weir,
    tls: Tls,
    /// The client's end and the broker's. The broker has read [`fetch`] and not answered it.
    links: Vec<(End, End)>,
    baseline: u64,
    /// weir watches the files of these.
    _files: (Authority, Certificate),
}

impl Crowd {
    fn gather(connections: usize, tls: Tls, flags: &str) -> Self {
        let ca = Authority::new("CA");
        let own = ca.issue(&["127.0.0.1"]);
        let (addr, arrivals) = broker((tls != Tls::Neither).then_some(&own));
        let weir = Weir::upstream(addr);
        let towards_broker = ["--upstream-tls", "--upstream-ca", &ca.file];
        let weir = match tls {
            Tls::Neither => weir,
            Tls::Broker => weir.args(towards_broker),
            Tls::Both => weir.args(towards_broker).args(["--listen-cert", &own.file]),
        };
        let weir = weir
            .flags(format!("--buffer-memory {BUFFER_MEMORY} --socket-buffer 256KiB --threads 2"))
            .flags("--broker-produce-bytes 100GiB --request-deadline 5m")
            .flags(flags)
            .start();
        let config = ca.client(None);
        let link = |_| {
            let mut client = End::new(None, TcpStream::connect(weir.broker_addr(1)).unwrap());
            if tls == Tls::Both {
                let tls = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap());
                client.tls.insert(tls.unwrap().into()).complete_io(&mut client.socket).unwrap();
            }
            client.send(&fetch().frame);
            (client, arrivals.recv_timeout(PATIENCE).expect("the request reaches the broker"))
        };
        let first = link(0);
        weir.metrics();
        let baseline = weir.process().resident_bytes();
        let links = (1..connections).map(link).chain([first]).collect();
        Self { weir, tls, links, baseline, _files: (ca, own) }
    }

    fn paused(&self, reason: &str) -> usize {
        self.weir.metric("weir_paused_connections", &[("reason", reason)]) as usize
    }

    #[track_caller]
    fn expect_peak_within(&self, tls_side: usize) {
        let growth = (self.weir.process().peak_resident_bytes() - self.baseline) as usize;
        let (connections, tls) = (self.links.len(), self.tls);
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        println!("{test}: {connections} connections, TLS {tls:?}: {} KiB more", growth / KIB);
        let each = CONNECTION + tls as usize * tls_side;
        assert!(growth <= LATE + BUFFER_MEMORY + connections * each);
    }
}

/// Answers weir's own requests, and hands over each connection that brings a client's.
fn broker(certificate: Option<&Certificate>) -> (SocketAddr, Receiver<End>) {
    let (config, (sender, arrivals)) = (certificate.map(|it| it.server(None)), mpsc::channel());
    let topology = Arc::new(OnceLock::<Topology>::new());
    let known = Arc::clone(&topology);
    let addr = serve(move |socket| {
        let mut end = match &config {
            Some(config) => {
                let stream = accept_tls(config.clone(), socket)?;
                End::new(Some(stream.conn.into()), stream.sock)
            }
            None => End::new(None, socket),
        };
        loop {
            let request = Request::parse(read_frame(&mut end)?).unwrap();
            if request.client_id != WEIR_CLIENT_ID {
                return sender.send(end).map_err(io::Error::other);
            }
            end.send(&known.wait().answer(&request).unwrap());
        }
    });
    topology.get_or_init(|| Topology::new("cluster", [(1, addr)]));
    (addr, arrivals)
}

fn fetch() -> Request {
    Request::new(FETCH_VERSION, 1, "app", &samples::fetch(1))
}

fn produce(bytes: usize) -> Request {
    Request::new(PRODUCE_VERSION, 2, "app", &samples::produce(bytes))
}

#[test]
fn these_are_the_manuals_terms() {
    let manual = include_str!("../../../../docs/deployment.md");
    let [connection, side, new, used] =
        [CONNECTION, TLS_SIDE, TLS_SIDE_NEW, TLS_SIDE_USED].map(|n| n / KIB);
    assert!(manual.contains(&format!("{connection} KiB + {side} KiB × TLS sides")));
    assert!(manual.contains(&format!("needs about {new} KiB, and up to {used} KiB")));
}

#[test]
fn idle_connections_give_back_what_large_records_needed() {
    [Tls::Neither, Tls::Both].into_iter().for_each(go_idle);
}

fn go_idle(tls: Tls) {
    let mut crowd = Crowd::gather(400, tls, "");
    crowd.expect_peak_within(TLS_SIDE_NEW);

    let produce = produce(2 * RECORD);
    // Each ends with a record of the full size.
    let request = &produce.frame;
    let reply = fetch().reply(&samples::fetch_reply(1, 2 * RECORD));
    let acknowledgement = produce.reply(&samples::produce_reply());
    let replies = [reply, acknowledgement].concat();
    for (client, broker) in &mut crowd.links {
        request.rchunks(RECORD).rev().for_each(|record| client.send(record));
        broker.expect(request);
        replies.rchunks(RECORD).rev().for_each(|record| broker.send(record));
        client.expect(&replies);
    }
    crowd.expect_peak_within(TLS_SIDE_USED);
}

fn stall_both_ways(connections: usize, tls: Tls) {
    let mut crowd = Crowd::gather(connections, tls, "");
    let (request, reply) =
        (produce(2 * MIB).frame, fetch().reply(&samples::fetch_reply(1, 2 * MIB)));
    let mut unsent = vec![(&request[..], &reply[..]); connections];
    wait_until("every socket to be full", || {
        for ((client, broker), (request, reply)) in crowd.links.iter_mut().zip(&mut unsent) {
            client.offer(request);
            broker.offer(reply);
        }
        ["client_not_reading", "broker_not_reading"].map(|why| crowd.paused(why))
            == [connections; 2]
    });
    crowd.expect_peak_within(TLS_SIDE);
    // Whole records wait in the sockets, so TLS adds nothing to what the buffers may hold.
    let buffers = crowd.weir.metric("weir_buffer_memory_used_bytes", &[]) as usize;
    assert!(buffers <= BUFFER_MEMORY + connections * 4 * KIB, "{buffers} bytes of buffers");

    // Memory is still short while these few go on.
    for ((client, broker), (request_left, reply_left)) in crowd.links.iter_mut().zip(unsent).take(3)
    {
        resume(client, request_left, broker, &request);
        resume(broker, reply_left, client, &reply);
    }
}

fn resume(from: &mut End, rest: &[u8], to: &mut End, whole: &[u8]) {
    std::thread::scope(|scope| {
        scope.spawn(|| from.send(rest));
        to.expect(whole);
    });
}

#[test]
fn connections_that_are_stalled_both_ways_stay_within_the_sum() {
    for tls in [Tls::Neither, Tls::Both] {
        stall_both_ways(200, tls);
    }
}

#[test]
#[ignore = "fills a gigabyte of socket buffers"]
fn a_thousand_connections_are_stalled_both_ways() {
    for tls in [Tls::Neither, Tls::Broker, Tls::Both] {
        stall_both_ways(1000, tls);
    }
}

/// The worst case: a record can be neither decrypted in part nor left in the socket.
#[test]
fn peers_that_stop_inside_records_cost_no_more_than_the_tls_term() {
    let mut crowd = Crowd::gather(300, Tls::Both, "");
    let (request, reply) = (produce(RECORD).frame, fetch().reply(&samples::fetch_reply(1, RECORD)));
    for (client, broker) in &mut crowd.links {
        for (end, frame) in [(client, &request), (broker, &reply)] {
            end.encrypt(&frame[..RECORD]);
            end.send_all_but(1);
        }
    }
    for (client, broker) in &mut crowd.links {
        client.send(&request[RECORD..]);
        broker.expect(&request);
        broker.send(&reply[RECORD..]);
        client.expect(&reply);
    }
    crowd.expect_peak_within(TLS_SIDE);
}

#[test]
#[ignore = "makes 600 handshakes, for a case that costs less than the one above"]
fn paused_connections_cost_no_more_than_the_tls_term() {
    let mut crowd = Crowd::gather(300, Tls::Both, "--in-flight-requests-high 2");
    let requests = produce(KIB).frame.repeat(48);
    crowd.links.iter_mut().for_each(|(client, _)| client.send(&requests));
    wait_until("every connection to pause", || crowd.paused("requests_in_flight") == 300);
    crowd.expect_peak_within(TLS_SIDE);
}
