//! weir's HTTP client: one request on a connection of its own.
//!
//! Redirects are not followed, since they would take a secret to a host that nobody chose.

use std::error::Error;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::tls::explain_break;
use crate::address::HostPort;
use crate::units::show_size;

const AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));

/// Sends `request`, which has a whole URL, and reads a reply of at most `largest_body` bytes.
/// Errors are worded to follow the server's name.
pub(crate) async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Bytes>,
    largest_body: usize,
) -> Result<Response<Bytes>> {
    let request = for_the_wire(request)?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(explain)?;
    let reply = async move {
        let (head, body) = sender.send_request(request).await.map_err(explain)?.into_parts();
        let body = Limited::new(body, largest_body).collect().await;
        let body = body.map_err(|error| match error.downcast() {
            Ok(error) => explain(*error),
            Err(_) => {
                anyhow!("sent a reply of over {}: check its address", show_size(largest_body))
            }
        })?;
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

/// As [`exchange`], for a reply of any length, whose body the caller reads as it comes.
pub(crate) async fn begin(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Bytes>,
) -> Result<Response<Incoming>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(explain)?;
    // It ends when the body does or is dropped, and the body reports its errors.
    tokio::spawn(connection);
    sender.send_request(for_the_wire(request)?).await.map_err(explain)
}

/// Has a proxy join `socket` to `target`, or returns the status of its refusal.
pub(super) async fn connect(
    socket: TcpStream,
    target: &HostPort,
    authorization: Option<HeaderValue>,
) -> Result<Result<TcpStream, StatusCode>> {
    let target = target.to_string();
    let mut request = Request::connect(&target).header(HOST, &target).header(USER_AGENT, AGENT);
    if let Some(authorization) = authorization {
        request = request.header(PROXY_AUTHORIZATION, authorization);
    }
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await.map_err(explain)?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
    let reply =
        sender.send_request(request.body(Full::<Bytes>::default())?).await.map_err(explain)?;
    if !reply.status().is_success() {
        return Ok(Err(reply.status()));
    }
    let tunnel = hyper::upgrade::on(reply).await.map_err(explain)?.downcast::<TokioIo<TcpStream>>();
    // In Kafka, TLS and HTTP the client speaks first, so no byte of the server's can be here yet.
    let tunnel = tunnel.ok().filter(|tunnel| tunnel.read_buf.is_empty());
    Ok(Ok(tunnel.context("sent bytes after its answer: check that it is a proxy")?.io.into_inner()))
}

fn for_the_wire(mut request: Request<Bytes>) -> Result<Request<Full<Bytes>>> {
    let url = request.uri().clone();
    let authority = url.authority().map_or("", |authority| authority.as_str());
    *request.uri_mut() = url.path_and_query().map_or("/", |path| path.as_str()).parse()?;
    let headers = request.headers_mut();
    headers.entry(HOST).or_insert(authority.parse()?);
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
    Ok(request.map(Full::new))
}

fn explain(error: hyper::Error) -> anyhow::Error {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    match cause.filter(|cause| cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>())) {
        Some(tls) => anyhow!(explain_break(tls)),
        None if error.is_parse() => anyhow!("did not answer in HTTP: check its port and scheme"),
        None => anyhow!("hung up before it had answered in HTTP: check its port and scheme"),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_bad_reply_is_explained_in_plain_words() {
        for (reply, expected) in [
            ("SSH-2.0-OpenSSH\r\n\r\n", "did not answer in HTTP: check its port and scheme"),
            ("", "hung up before it had answered in HTTP: check its port and scheme"),
            (
                "HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\na",
                "hung up before it had answered in HTTP: check its port and scheme",
            ),
            (
                "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nabcde",
                "sent a reply of over 4 B: check its address",
            ),
        ] {
            let (near, mut far) = tokio::io::duplex(1024);
            let server = async move {
                far.read_u8().await.unwrap();
                far.write_all(reply.as_bytes()).await.unwrap();
            };
            let request = Request::get("http://server/").body(Bytes::new()).unwrap();
            let (outcome, ()) = tokio::join!(exchange(near, request, 4), server);
            assert_eq!(format!("{:#}", outcome.unwrap_err()), expected);
        }
    }
}
