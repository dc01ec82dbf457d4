//! From an accepted socket to a client that is ready to send requests.

use anyhow::Result;
use tokio::net::TcpStream;

use super::secrets::Watcher;
use super::tls::{ListenTls, ListenTlsSettings, TlsError};
use super::{Stream, tcp};
use crate::metrics::Certificates;

#[derive(Debug)]
pub(crate) struct Acceptor {
    tls: Option<ListenTls>,
}

impl Acceptor {
    pub fn new(
        settings: &ListenTlsSettings,
        expiries: &Certificates,
        watcher: &mut Watcher,
    ) -> Result<Self> {
        Ok(Self { tls: ListenTls::new(settings, expiries, watcher)? })
    }

    /// `None` if the client left without a byte, as a load balancer's health check does.
    pub async fn accept(&self, socket: TcpStream) -> Result<Option<Stream>, TlsError> {
        tcp::configure(&socket);
        match &self.tls {
            Some(tls) => Ok(tls.accept(socket).await?.map(Box::new).map(Stream::Tls)),
            None => Ok(Some(Stream::Plain(socket))),
        }
    }
}
