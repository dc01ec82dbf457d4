//! The HTTP routes for health, metrics and status.

mod exposition;
mod page;
mod process;
mod readiness;
mod report;
mod snapshot;
pub(crate) mod status;
pub(crate) mod usage;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HOST, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

pub(crate) use page::Page;
pub(crate) use readiness::Readiness;
pub(crate) use report::Report;

use crate::address::HostMaybePort;
use crate::session::Shared;

/// Beyond this the oldest is dropped, so slow clients cannot keep a health probe out.
const MOST_CONNECTIONS: usize = 16;
/// Name look-ups need the blocking threads too.
const MOST_PAGES_AT_ONCE: usize = 2;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: usize = 16 * 1024;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(crate) struct Admin {
    pub shared: Arc<Shared>,
    pub readiness: Arc<Readiness>,
    pub reports: Vec<Arc<dyn Report>>,
    /// Whether `/status` is answered beyond loopback.
    pub remote_status: bool,
    pub threads: usize,
    pub max_connections: usize,
    pub started: Instant,
    pub started_at: SystemTime,
}

impl Admin {
    pub async fn serve(self, listener: TcpListener) {
        let (admin, pages) = (Arc::new(self), Arc::new(Semaphore::new(MOST_PAGES_AT_ONCE)));
        let mut connections = VecDeque::<JoinHandle<()>>::new();
        loop {
            let Ok((socket, _peer)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            connections.retain(|connection| !connection.is_finished());
            if connections.len() == MOST_CONNECTIONS
                && let Some(oldest) = connections.pop_front()
            {
                oldest.abort();
            }
            connections.push_back(tokio::spawn(admin.clone().converse(socket, pages.clone())));
        }
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, pages: Arc<Semaphore>) {
        let ends = socket.peer_addr().ok().zip(socket.local_addr().ok());
        let service = service_fn(|request| {
            let host = request.headers().get(HOST).map(|host| host.to_str().unwrap_or("?"));
            let is_local = ends.is_some_and(|(peer, own)| is_local(peer.ip(), own.ip(), host));
            let answer = self.answer(request, is_local, &pages);
            async { Ok::<_, Infallible>(answer.await) }
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(LONGEST_REQUEST)
            .serve_connection(TokioIo::new(socket), service);
        // A failed scrape is the scraper's to report.
        let _ = timeout(CONNECTION_DEADLINE, connection).await;
    }

    async fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
        is_local: bool,
        pages: &Arc<Semaphore>,
    ) -> Response<Full<Bytes>> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response = respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET\n".into());
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        match request.uri().path() {
            "/livez" => respond(StatusCode::OK, TEXT, "live\n".into()),
            "/readyz" => match self.readiness.get() {
                Ok(()) => respond(StatusCode::OK, TEXT, "ready\n".into()),
                Err(why) => {
                    respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("not ready: {why}\n"))
                }
            },
            "/metrics" => self.page(PROMETHEUS, Self::metrics, pages).await,
            "/metrics/partitions" => self.page(PROMETHEUS, Self::partition_metrics, pages).await,
            "/status" if is_local || self.remote_status => {
                self.page(JSON, Self::status_json, pages).await
            }
            "/status" => {
                let why = "/status is for loopback only: run weir with --admin-remote-status\n";
                respond(StatusCode::FORBIDDEN, TEXT, why.into())
            }
            _ => {
                let routes = "try /livez, /readyz, /metrics, /metrics/partitions or /status\n";
                respond(StatusCode::NOT_FOUND, TEXT, routes.into())
            }
        }
    }

    /// A page grows with the connections, so it is written away from the threads that relay.
    async fn page(
        self: &Arc<Self>,
        content_type: &'static str,
        write: fn(&Self) -> String,
        pages: &Arc<Semaphore>,
    ) -> Response<Full<Bytes>> {
        let (admin, turn) = (self.clone(), pages.clone().acquire_owned().await);
        let written = spawn_blocking(move || {
            let _turn = turn;
            write(&admin)
        });
        match written.await {
            Ok(page) => respond(StatusCode::OK, content_type, page),
            Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("{error}\n")),
        }
    }

    fn status_json(&self) -> String {
        // Strings, numbers and lists of them always serialise.
        serde_json::to_string(&self.status()).unwrap_or_default() + "\n"
    }
}

/// A service mesh forwards the network's requests from a loopback address, but to the pod's own.
/// A web page can point its own name at loopback, but that name is then in `Host`.
fn is_local(peer: IpAddr, own: IpAddr, host: Option<&str>) -> bool {
    let is_own_name = |host: &str| {
        host.parse::<HostMaybePort>().is_ok_and(|HostMaybePort { host, .. }| {
            host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
        })
    };
    [peer, own].iter().all(|ip| ip.to_canonical().is_loopback()) && host.is_none_or(is_own_name)
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_at_both_ends_is_local() {
        let local = |peer: &str, own: &str, host| {
            is_local(peer.parse().unwrap(), own.parse().unwrap(), Some(host))
        };
        assert!(local("127.0.0.1", "127.0.0.1", "localhost:19091"));
        assert!(local("::1", "::1", "[::1]:19091"));
        assert!(local("::ffff:127.0.0.1", "::ffff:127.0.0.1", "127.0.0.1:19091"));
        assert!(!local("192.0.2.7", "192.0.2.1", "localhost"));
        assert!(!local("127.0.0.6", "192.0.2.1", "192.0.2.1:19091"));
        assert!(!local("127.0.0.1", "127.0.0.1", "page.example:19091"));
    }
}
