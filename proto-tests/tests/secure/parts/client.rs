//! A client that makes one call at a time, with or without TLS, and survives being refused.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::protocol;
use proto_tests::wait::PATIENCE;
use proto_tests::wire::{Request, read_frame};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::server::Duplex;

pub struct Caller(pub Box<dyn Duplex>);

impl Caller {
    pub fn plaintext(addr: SocketAddr) -> Self {
        Self(Box::new(connect(addr)))
    }

    pub fn tls(addr: SocketAddr, name: &str, config: Arc<ClientConfig>) -> Self {
        let connection = ClientConnection::new(config, name.to_owned().try_into().unwrap());
        Self(Box::new(StreamOwned::new(connection.unwrap(), connect(addr))))
    }

    pub fn call<R: protocol::Request>(
        &mut self,
        version: i16,
        body: &R,
    ) -> io::Result<R::Response> {
        let request = Request::new(version, 1, "caller", body);
        self.0.write_all(&request.frame)?;
        self.0.flush()?;
        Ok(request.decode_reply(read_frame(&mut self.0)?))
    }

    /// Each as `ID@HOST:PORT`.
    pub fn brokers(&mut self) -> io::Result<Vec<String>> {
        let brokers = self.call(12, &MetadataRequest::default())?.brokers;
        Ok(brokers.iter().map(|b| format!("{}@{}:{}", b.node_id.0, b.host, b.port)).collect())
    }

    /// Checks that the connection is closed, rather than served or left hanging.
    #[track_caller]
    pub fn expect_refusal(&mut self) {
        assert_ne!(self.brokers().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}

fn connect(addr: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(addr).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}
