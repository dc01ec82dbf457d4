//! weir's HTTP client: one request on a connection of its own.
//!
//! Redirects are not followed, since they would take a secret to a host that nobody chose.

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderValue, USER_AGENT};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

const AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));

/// Sends `request`, which has a whole URL, and reads a reply of at most `largest_body` bytes.
/// Errors are worded to follow the server's name.
pub(crate) async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    mut request: Request<Bytes>,
    largest_body: usize,
) -> Result<Response<Bytes>> {
    let url = request.uri().clone();
    let authority = url.authority().map_or("", |authority| authority.as_str());
    *request.uri_mut() = url.path_and_query().map_or("/", |path| path.as_str()).parse()?;
    let headers = request.headers_mut();
    headers.entry(HOST).or_insert(authority.parse()?);
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));

    let failed = "did not answer in HTTP";
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.context(failed)?;
    let reply = async move {
        let (head, body) =
            sender.send_request(request.map(Full::new)).await.context(failed)?.into_parts();
        let body = Limited::new(body, largest_body).collect().await;
        let body = body.map_err(|error| anyhow!("sent a reply that weir cannot read: {error}"))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    let drive = async {
        // If the connection fails, `reply` fails too and says why.
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        reply = reply => reply,
        never = drive => never,
    }
}
