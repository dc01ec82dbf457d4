//! The client's end of a dialogue.

use std::net::SocketAddr;
use std::ops::Deref;

use kafka_protocol::protocol::{self, Decodable, HeaderVersion};

use super::Socket;
use crate::wire::Request;
use crate::wire::samples::{self, FETCH_VERSION, PRODUCE_VERSION};

const CLIENT_ID: &str = "scripted";

pub struct Client {
    socket: Socket,
    last_correlation_id: i32,
}

impl Client {
    #[track_caller]
    pub fn connect(addr: SocketAddr) -> Self {
        Self { socket: Socket::connect(addr).expect("the port accepts"), last_correlation_id: 0 }
    }

    /// Encodes a request under the next correlation id, without sending it.
    pub fn compose(&mut self, version: i16, body: &impl protocol::Request) -> Request {
        self.last_correlation_id += 1;
        Request::new(version, self.last_correlation_id, CLIENT_ID, body)
    }

    pub fn compose_produce(&mut self, bytes: usize) -> Request {
        self.compose(PRODUCE_VERSION, &samples::produce(bytes))
    }

    /// Sends an API or version that kafka-protocol cannot encode. `rest` follows the client id.
    #[track_caller]
    pub fn send_raw(&mut self, key: i16, version: i16, rest: &[u8]) -> Request {
        self.last_correlation_id += 1;
        let request = Request::raw(key, version, self.last_correlation_id, CLIENT_ID, rest);
        self.write(&request.frame);
        request
    }

    #[track_caller]
    pub fn send(&mut self, version: i16, body: &impl protocol::Request) -> Request {
        let request = self.compose(version, body);
        self.write(&request.frame);
        request
    }

    #[track_caller]
    pub fn produce(&mut self, bytes: usize) -> Request {
        self.send(PRODUCE_VERSION, &samples::produce(bytes))
    }

    /// Sends `count` Produce requests back to back, in the background.
    pub fn pipeline_produces(&mut self, count: usize, bytes: usize) -> Vec<Request> {
        let requests: Vec<_> = (0..count).map(|_| self.compose_produce(bytes)).collect();
        let frames: Vec<&[u8]> = requests.iter().map(|request| &request.frame[..]).collect();
        self.write_in_background(frames.concat());
        requests
    }

    #[track_caller]
    pub fn fetch(&mut self) -> Request {
        self.send(FETCH_VERSION, &samples::fetch(1))
    }

    #[track_caller]
    pub fn receive<R: Decodable + HeaderVersion>(&self, request: &Request) -> R {
        request.decode_reply(self.read_frame())
    }

    #[track_caller]
    pub fn expect_acknowledgement(&self, produce: &Request) {
        self.expect_bytes(&produce.reply(&samples::produce_reply()));
    }
}

impl Deref for Client {
    type Target = Socket;

    fn deref(&self) -> &Socket {
        &self.socket
    }
}
