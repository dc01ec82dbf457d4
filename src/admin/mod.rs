//! The HTTP routes for health, metrics and status.

pub(crate) mod exchange;
mod exposition;
mod page;
mod process;
mod readiness;
mod report;
mod route;
mod snapshot;
pub(crate) mod status;
pub(crate) mod usage;
mod visitors;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HOST, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

pub(crate) use page::Page;
pub(crate) use readiness::Readiness;
pub(crate) use report::Report;
pub(crate) use route::{Answer, Call, Feed};

use crate::address::HostMaybePort;
use crate::session::Shared;
use route::FeedBody;
use visitors::{Visitor, Visitors};

const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: usize = 16 * 1024;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

type Reply = Response<Either<Full<Bytes>, FeedBody>>;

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

/// One connection, and the others with which it queues.
#[derive(Clone, Copy)]
struct Visit<'a> {
    visitors: &'a Visitors,
    visitor: &'a Visitor,
}

impl Admin {
    pub async fn serve(self: Arc<Self>, listener: TcpListener, most_connections: usize) {
        let visitors = Arc::new(Visitors::new(most_connections));
        loop {
            let Ok((socket, _peer)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let visitor = visitors.admit().await;
            let (admin, visitors) = (self.clone(), visitors.clone());
            tokio::spawn(async move {
                tokio::select! {
                    () = admin.converse(socket, Visit { visitors: &visitors, visitor: &visitor }) => {}
                    () = visitor.dropped.notified() => {}
                }
                visitors.leave(&visitor);
            });
        }
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, visit: Visit<'_>) {
        let ends = socket.peer_addr().ok().zip(socket.local_addr().ok());
        let service = service_fn(|request| {
            let host = request.headers().get(HOST).map(|host| host.to_str().unwrap_or("?"));
            let is_local = ends.is_some_and(|(peer, own)| is_local(peer.ip(), own.ip(), host));
            let answer = self.answer(request, is_local, visit);
            async { Ok::<_, Infallible>(answer.await) }
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(LONGEST_REQUEST)
            .serve_connection(TokioIo::new(socket), service);
        tokio::pin!(connection);
        // A failed scrape is the scraper's to report.
        let is_late = timeout(CONNECTION_DEADLINE, &mut connection).await.is_err();
        if is_late && visit.visitor.is_streaming() {
            let _ = connection.await;
        }
    }

    async fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
        is_local: bool,
        visit: Visit<'_>,
    ) -> Reply {
        let serves = |report: &&Arc<dyn Report>| report.routes().contains(&request.uri().path());
        if let Some(report) = self.reports.iter().find(serves) {
            return self.delegate(report.clone(), request, is_local, visit).await;
        }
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
            "/metrics" => self.page(PROMETHEUS, Self::metrics, visit).await,
            "/metrics/partitions" => self.page(PROMETHEUS, Self::partition_metrics, visit).await,
            "/status" if is_local || self.remote_status => {
                self.page(JSON, Self::status_json, visit).await
            }
            "/status" => {
                let why = "/status is for loopback only: run weir with --admin-remote-status\n";
                respond(StatusCode::FORBIDDEN, TEXT, why.into())
            }
            _ => {
                let own = ["/livez", "/readyz", "/metrics", "/metrics/partitions"];
                let others = self.reports.iter().flat_map(|report| report.routes());
                let routes: Vec<_> = own.iter().chain(others).copied().collect();
                let hint = format!("try {} or /status\n", routes.join(", "));
                respond(StatusCode::NOT_FOUND, TEXT, hint)
            }
        }
    }

    /// Has a feature answer at a route of its own.
    async fn delegate(
        &self,
        report: Arc<dyn Report>,
        request: Request<Incoming>,
        is_local: bool,
        visit: Visit<'_>,
    ) -> Reply {
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, LONGEST_REQUEST).collect().await else {
            let why = format!("the body is cut short, or over {LONGEST_REQUEST} bytes\n");
            return respond(StatusCode::BAD_REQUEST, TEXT, why);
        };
        let request = Request::from_parts(head, body.to_bytes());
        let (remote_status, shared) = (self.remote_status, &self.shared);
        match report.answer(Call { request, is_local, remote_status, shared }) {
            Answer::Whole { status, content_type, body } => respond(status, content_type, body),
            Answer::Slow(write) => page(TEXT, write, visit).await,
            Answer::Stream { content_type, feed } if visit.visitors.stream(visit.visitor) => {
                respond(StatusCode::OK, content_type, String::new())
                    .map(|_| Either::Right(FeedBody(feed)))
            }
            Answer::Stream { .. } => {
                let why = "too many are watching: end one, and try again\n";
                respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, why.into())
            }
        }
    }

    async fn page(
        self: &Arc<Self>,
        content_type: &'static str,
        write: fn(&Self) -> String,
        visit: Visit<'_>,
    ) -> Reply {
        let admin = self.clone();
        page(content_type, move || write(&admin), visit).await
    }

    fn status_json(&self) -> String {
        // Strings, numbers and lists of them always serialise.
        serde_json::to_string(&self.status()).unwrap_or_default() + "\n"
    }
}

/// A page grows with the connections, so it is written away from the threads that relay.
async fn page(
    content_type: &'static str,
    write: impl FnOnce() -> String + Send + 'static,
    visit: Visit<'_>,
) -> Reply {
    let Some(permit) = visit.visitors.queue(visit.visitor).await else {
        let why = "too many scrapes are waiting: try again\n";
        return respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, why.into());
    };
    let written = spawn_blocking(move || {
        let _permit = permit;
        write()
    });
    let written = written.await;
    visit.visitor.begin_reading();
    match written {
        Ok(page) => respond(StatusCode::OK, content_type, page),
        Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("{error}\n")),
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

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut response = Response::new(Either::Left(Full::from(body)));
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
