//! The broker's end of a dialogue.

use std::ops::Deref;

use kafka_protocol::protocol::{Encodable, HeaderVersion};

use super::Socket;
use crate::wire::{Request, samples};

/// One connection that weir opened for a client.
pub struct Broker {
    pub node_id: i32,
    pub(super) socket: Socket,
}

impl Broker {
    #[track_caller]
    pub fn receive(&self) -> Request {
        Request::parse(self.read_frame()).expect("the frame has a request header")
    }

    /// Checks that `request` arrives next, byte for byte.
    #[track_caller]
    pub fn expect(&self, request: &Request) {
        self.expect_bytes(&request.frame);
    }

    /// Checks that `requests` arrive, and nothing after them.
    #[track_caller]
    pub fn expect_only(&self, requests: &[Request]) {
        for request in requests {
            self.expect(request);
        }
        self.expect_silence();
    }

    #[track_caller]
    pub fn answer(&self, request: &Request, body: &(impl Encodable + HeaderVersion)) {
        self.write(&request.reply(body));
    }

    #[track_caller]
    pub fn acknowledge(&self, produce: &Request) {
        self.answer(produce, &samples::produce_reply());
    }
}

impl Deref for Broker {
    type Target = Socket;

    fn deref(&self) -> &Socket {
        &self.socket
    }
}
