//! How weir reaches token endpoints, key sets and AWS: through the tunnel or `HTTPS_PROXY`, and with TLS.

use std::env;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use hyper::{Request, Response, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::address::HostPort;
use crate::net::tls::WebTls;
use crate::net::tunnel::{Tunnel, TunnelError};
use crate::net::{http, proxy, tcp};

const LARGEST_REPLY: usize = 256 * 1024;

#[derive(Clone)]
pub(crate) struct Web {
    pub tls: WebTls,
    /// Used for every host but this machine.
    pub tunnel: Option<Arc<Tunnel>>,
    pub connect_deadline: Duration,
}

impl Web {
    pub const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

    /// Errors are worded to follow the server's name.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let url = request.uri().clone();
        let server = server(&url).context("has no host")?;

        let socket = timeout(self.connect_deadline, self.connect(&url, &server)).await;
        let socket = socket.map_err(|_| anyhow!("did not accept a connection in time"))??;
        if is_encrypted(&url) {
            http::exchange(self.tls.connect(&server.host, socket).await?, request, LARGEST_REPLY)
                .await
        } else {
            http::exchange(socket, request, LARGEST_REPLY).await
        }
    }

    async fn connect(&self, url: &Uri, server: &HostPort) -> Result<TcpStream> {
        if !server.is_loopback() {
            if let Some(tunnel) = self.tunnel.as_ref().filter(|tunnel| !tunnel.is_direct(server)) {
                return Ok(tunnel.connect(server).await?);
            }
            if let Some(proxy) = FROM_VARIABLES.intercept(url) {
                return through(&proxy, server).await;
            }
        }
        Ok(tcp::connect(server).await.map_err(TunnelError::Direct)?)
    }
}

/// `HTTP_PROXY` is left out: plain HTTP goes to a cloud's own services, which a proxy must not see.
static FROM_VARIABLES: LazyLock<Matcher> = LazyLock::new(|| {
    let variable =
        |name: &str| env::var(name).or(env::var(name.to_lowercase())).unwrap_or_default();
    Matcher::builder().https(variable("HTTPS_PROXY")).no(variable("NO_PROXY")).build()
});

async fn through(named: &Intercept, target: &HostPort) -> Result<TcpStream> {
    let address = server(named.uri()).context("lies behind an HTTPS_PROXY that has no host")?;
    let outcome = async {
        let socket = tcp::connect(&address).await;
        let socket = socket.map_err(|why| format!("cannot be reached ({why})"))?;
        match named.uri().scheme_str() {
            Some("http") => {
                proxy::http(socket, target, named.basic_auth().cloned(), "HTTPS_PROXY").await
            }
            Some("socks5" | "socks5h") => {
                proxy::socks(socket, target, named.raw_auth(), "HTTPS_PROXY").await
            }
            _ => Err("weir cannot speak to: give an http:// or socks5:// one".to_owned()),
        }
    };
    outcome.await.map_err(|why| {
        anyhow!("is not in NO_PROXY, so it lies behind the HTTPS_PROXY {address}, which {why}")
    })
}

pub(crate) fn server(url: &Uri) -> Option<HostPort> {
    let host = url.host()?.trim_matches(['[', ']']).to_owned();
    Some(HostPort {
        host,
        port: url.port_u16().unwrap_or(if is_encrypted(url) { 443 } else { 80 }),
    })
}

pub(crate) fn is_encrypted(url: &Uri) -> bool {
    url.scheme_str() != Some("http")
}
