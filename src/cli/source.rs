//! Asks a running weir for its status.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use hyper::Request;
use tokio::time::timeout;

use crate::address::HostPort;
use crate::admin::status::Status;
use crate::net::{http, tcp};
use crate::printable::printable;

const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_STATUS: usize = 256 << 20;
const HINT: &str = "give weir's admin port, such as 127.0.0.1:19091";

pub(super) async fn status(admin: &HostPort) -> Result<Status> {
    let outcome = timeout(DEADLINE, ask(admin)).await;
    outcome.with_context(|| format!("{admin} did not answer within {}s", DEADLINE.as_secs()))?
}

async fn ask(admin: &HostPort) -> Result<Status> {
    let socket = tcp::connect(admin).await;
    let socket = socket.map_err(|error| anyhow!("cannot reach {admin}: {error}: {HINT}"))?;
    let request = Request::get(format!("http://{admin}/status")).body(Bytes::new())?;
    let reply = http::exchange(socket, request, LONGEST_STATUS).await;
    let reply = reply.map_err(|error| anyhow!("{admin} {error:#}: {HINT}"))?;
    let (code, body) = (reply.status(), reply.into_body());
    ensure!(code.is_success(), "{admin} answered {code}: {}", printable(body.trim_ascii()));
    let status = serde_json::from_slice::<Status>(&body).ok();
    let status = status.filter(|status| !status.version.is_empty() && !status.state.is_empty());
    status.with_context(|| format!("{admin} is not weir: {HINT}"))
}
