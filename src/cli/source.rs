//! Asks a running weir for its pages.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use hyper::Request;
use tokio::time::timeout;

use crate::address::HostPort;
use crate::admin::status::Status;
use crate::net::{http, tcp};
use crate::printable::{is_harmless, printable};

const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_STATUS: usize = 256 << 20;
const HINT: &str = "give weir's admin port, such as 127.0.0.1:19091";

pub(super) async fn status(admin: &HostPort) -> Result<Status> {
    let status = serde_json::from_slice::<Status>(&get(admin, "/status").await?).ok();
    let status = status.filter(|status| !status.version.is_empty() && !status.state.is_empty());
    status.with_context(|| format!("{admin} is not weir: {HINT}"))
}

pub(super) async fn rules(admin: &HostPort) -> Result<String> {
    let rules = String::from_utf8_lossy(&get(admin, "/rules").await?).into_owned();
    let is_rules = rules.starts_with('#') && rules.lines().flat_map(str::chars).all(is_harmless);
    ensure!(is_rules, "{admin} is not weir: {HINT}");
    Ok(rules)
}

async fn get(admin: &HostPort, path: &str) -> Result<Bytes> {
    let outcome = timeout(DEADLINE, ask(admin, path)).await;
    outcome.with_context(|| format!("{admin} did not answer within {}s", DEADLINE.as_secs()))?
}

async fn ask(admin: &HostPort, path: &str) -> Result<Bytes> {
    let socket = tcp::connect(admin).await;
    let socket = socket.map_err(|error| anyhow!("cannot reach {admin}: {error}: {HINT}"))?;
    let request = Request::get(format!("http://{admin}{path}")).body(Bytes::new())?;
    let reply = http::exchange(socket, request, LONGEST_STATUS).await;
    let reply = reply.map_err(|error| anyhow!("{admin} {error:#}: {HINT}"))?;
    let (code, body) = (reply.status(), reply.into_body());
    ensure!(code.is_success(), "{admin} answered {code}: {}", printable(body.trim_ascii()));
    Ok(body)
}
