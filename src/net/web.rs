//! How weir reaches token endpoints, key sets and AWS: through the tunnel if there is one, and with TLS.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use hyper::{Request, Response, Uri};
use tokio::time::timeout;

use crate::address::HostPort;
use crate::net::tls::WebTls;
use crate::net::tunnel::{Tunnel, TunnelError};
use crate::net::{http, tcp};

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

        let connect = async {
            match self.tunnel.as_ref().filter(|_| !server.is_loopback()) {
                Some(tunnel) => anyhow::Ok(tunnel.connect(&server).await?),
                None => Ok(tcp::connect(&server).await.map_err(TunnelError::Direct)?),
            }
        };
        let socket = timeout(self.connect_deadline, connect).await;
        let socket = socket.map_err(|_| anyhow!("did not accept a connection in time"))??;
        if is_encrypted(&url) {
            http::exchange(self.tls.connect(&server.host, socket).await?, request, LARGEST_REPLY)
                .await
        } else {
            http::exchange(socket, request, LARGEST_REPLY).await
        }
    }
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
