//! The HTTP routes for health and metrics.

mod exposition;
mod readiness;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub(crate) use readiness::Readiness;

use crate::session::Shared;

/// Beyond this the oldest is dropped, so slow clients cannot keep a health probe out.
const MOST_CONNECTIONS: usize = 16;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: usize = 16 * 1024;
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

const TEXT: &str = "text/plain; charset=utf-8";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

struct Admin {
    shared: Arc<Shared>,
    readiness: Arc<Readiness>,
}

pub(crate) async fn serve(listener: TcpListener, shared: Arc<Shared>, readiness: Arc<Readiness>) {
    let admin = Arc::new(Admin { shared, readiness });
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
        connections.push_back(tokio::spawn(admin.clone().converse(socket)));
    }
}

impl Admin {
    async fn converse(self: Arc<Self>, socket: TcpStream) {
        let service =
            service_fn(|request| std::future::ready(Ok::<_, Infallible>(self.answer(&request))));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(LONGEST_REQUEST)
            .serve_connection(TokioIo::new(socket), service);
        // A failed scrape is the scraper's to report.
        let _ = timeout(CONNECTION_DEADLINE, connection).await;
    }

    fn answer(&self, request: &Request<Incoming>) -> Response<Full<Bytes>> {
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
            "/metrics" => respond(StatusCode::OK, PROMETHEUS, exposition::render(&self.shared)),
            _ => respond(StatusCode::NOT_FOUND, TEXT, "try /livez, /readyz or /metrics\n".into()),
        }
    }
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
