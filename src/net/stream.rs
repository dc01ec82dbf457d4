//! A connection to a client or a broker.

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::tls::TlsStream;

#[derive(Debug)]
pub(crate) enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream>),
}

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

impl Stream {
    pub fn tcp(&self) -> &TcpStream {
        match self {
            Self::Plain(tcp) => tcp,
            Self::Tls(tls) => tls.get_ref().0.tcp(),
        }
    }

    /// The host that a client asked for in its TLS handshake.
    pub fn server_name(&self) -> Option<&str> {
        let Self::Tls(tls) = self else { return None };
        let tokio_rustls::TlsStream::Server(tls) = &**tls else { return None };
        tls.get_ref().1.server_name()
    }

    /// The certificate that the peer proved to be its own, in DER.
    pub fn certificate(&self) -> Option<&[u8]> {
        let Self::Tls(tls) = self else { return None };
        Some(tls.get_ref().1.peer_certificates()?.first()?)
    }

    /// For weir's own few bytes. The relay has a faster way.
    pub fn io(&mut self) -> &mut dyn Io {
        match self {
            Self::Plain(tcp) => tcp,
            Self::Tls(tls) => tls,
        }
    }
}
