//! Asks a running weir for its status.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Request;
use hyper::client::conn::http1;
use hyper::header::HOST;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use crate::address::HostPort;
use crate::admin::status::Status;
use crate::metrics::printable;
use crate::net::tcp;

const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_STATUS: usize = 256 << 20;
const HINT: &str = "give weir's admin port, as in `weir top 127.0.0.1:19091`";

pub(super) async fn status(admin: &HostPort) -> Result<Status> {
    let outcome = timeout(DEADLINE, ask(admin)).await;
    outcome.with_context(|| format!("{admin} did not answer within {DEADLINE:?}"))?
}

async fn ask(admin: &HostPort) -> Result<Status> {
    let socket = tcp::connect(admin).await;
    let socket = socket.map_err(|error| anyhow!("cannot reach {admin}: {error}: {HINT}"))?;
    let exchange = async {
        let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        let request = Request::get("/status").header(HOST, admin.to_string());
        let (head, body) =
            sender.send_request(request.body(Empty::<Bytes>::new())?).await?.into_parts();
        let body = Limited::new(body, LONGEST_STATUS).collect().await.map_err(|e| anyhow!(e))?;
        anyhow::Ok((head.status, body.to_bytes()))
    };
    let (code, body) =
        exchange.await.map_err(|error| anyhow!("{admin} gave no HTTP reply ({error}): {HINT}"))?;
    ensure!(code.is_success(), "{admin} answered {code}: {}", printable(body.trim_ascii()));
    let status = serde_json::from_slice::<Status>(&body).ok();
    let status = status.filter(|status| !status.version.is_empty() && !status.state.is_empty());
    status.with_context(|| format!("{admin} is not weir: {HINT}"))
}
