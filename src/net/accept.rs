//! From an accepted socket to a client that is ready to send requests.

use std::io;

use tokio::net::TcpStream;

use super::{Stream, tcp};

#[derive(Debug)]
pub(crate) struct Acceptor;

impl Acceptor {
    pub async fn accept(&self, socket: TcpStream) -> io::Result<Stream> {
        tcp::configure(&socket);
        Ok(Stream::Plain(socket))
    }
}
