//! Single HTTP requests, to token endpoints and to AWS. Redirects are not followed, since they
//! would take a secret to a host that nobody chose.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{HOST, HeaderValue, USER_AGENT};
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::address::HostPort;
use crate::net::tcp;
use crate::net::tls::WebTls;
use crate::net::tunnel::{Tunnel, TunnelError};

const LARGEST_REPLY: usize = 256 * 1024;

#[derive(Clone)]
pub(super) struct Web {
    pub tls: WebTls,
    /// Used for every host but this machine.
    pub tunnel: Option<Arc<Tunnel>>,
    pub connect_deadline: Duration,
}

impl Web {
    pub const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

    /// Errors are worded to follow the server's name.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let url = request.uri().clone();
        let server = server(&url).context("has no host")?;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        *request.uri_mut() = url.path_and_query().map_or("/", |path| path.as_str()).parse()?;
        let headers = request.headers_mut();
        headers.entry(HOST).or_insert(authority.parse()?);
        let agent = concat!("weir/", env!("CARGO_PKG_VERSION"));
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(agent));

        let connect = async {
            match self.tunnel.as_ref().filter(|_| !server.is_loopback()) {
                Some(tunnel) => anyhow::Ok(tunnel.connect(&server).await?),
                None => Ok(tcp::connect(&server).await.map_err(TunnelError::Direct)?),
            }
        };
        let socket = timeout(self.connect_deadline, connect).await;
        let socket = socket.map_err(|_| anyhow!("did not accept a connection in time"))??;
        if is_encrypted(&url) {
            exchange(self.tls.connect(&server.host, socket).await?, request).await
        } else {
            exchange(socket, request).await
        }
    }
}

pub(super) fn server(url: &Uri) -> Option<HostPort> {
    let host = url.host()?.trim_matches(['[', ']']).to_owned();
    Some(HostPort {
        host,
        port: url.port_u16().unwrap_or(if is_encrypted(url) { 443 } else { 80 }),
    })
}

pub(super) fn is_encrypted(url: &Uri) -> bool {
    url.scheme_str() != Some("http")
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Bytes>,
) -> Result<Response<Bytes>> {
    let failed = "did not answer in HTTP";
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.context(failed)?;
    let reply = async move {
        let (head, body) =
            sender.send_request(request.map(Full::new)).await.context(failed)?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await;
        let body = body.map_err(|error| anyhow!("sent a reply that weir cannot read: {error}"))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    let drive = async {
        // A failure reaches `reply` too.
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        reply = reply => reply,
        never = drive => never,
    }
}
