//! From an accepted socket to a client that is ready to send requests.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use anyhow::Result;
use tokio::io::{AsyncBufRead, Interest, ReadBuf};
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
        // Linux copies the listener's options.
        if cfg!(not(target_os = "linux")) {
            tcp::configure(&socket);
        }
        match &self.tls {
            Some(tls) => Ok(Box::pin(tls.accept(socket)).await?.map(Box::new).map(Stream::Tls)),
            None => Ok(Some(Stream::Plain(socket))),
        }
    }
}

/// Copies the first unread bytes of a client's requests, and leaves them to be read.
pub(crate) fn poll_peek(
    client: &mut Stream,
    into: &mut [u8],
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    match client {
        Stream::Plain(tcp) => tcp.poll_peek(cx, &mut ReadBuf::new(into)),
        Stream::Tls(tls) => Pin::new(&mut **tls).poll_fill_buf(cx).map_ok(|unread| {
            let length = unread.len().min(into.len());
            into[..length].copy_from_slice(&unread[..length]);
            length
        }),
    }
}

/// Whether the peer has closed its end, even if bytes before that are unread.
pub(crate) fn has_hung_up(stream: &Stream) -> bool {
    let ready = pin!(stream.tcp().ready(Interest::READABLE));
    let state = ready.poll(&mut Context::from_waker(Waker::noop()));
    matches!(state, Poll::Ready(Ok(ready)) if ready.is_read_closed())
}
