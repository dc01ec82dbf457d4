//! Reads a running weir's `/tap`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{Request, StatusCode};
use tokio::time::timeout;

use crate::address::HostPort;
use crate::admin::exchange::{Exchange, Gap, LINES_TYPE, Selection};
use crate::net::{http, tcp};
use crate::printable::printable;

const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_LINE: usize = 1 << 20;
const HINT: &str = "give weir's admin port, as in `weir tap 127.0.0.1:19091`";

#[derive(serde::Deserialize)]
#[serde(untagged)]
pub(super) enum Item {
    Gap(Gap),
    Exchange(Box<Exchange>),
}

pub(super) struct Source<'a> {
    admin: &'a HostPort,
    body: Incoming,
    /// The start of a line.
    unfinished: Vec<u8>,
}

impl<'a> Source<'a> {
    /// Once this returns, every later request is seen.
    pub async fn open(admin: &'a HostPort, selection: &Selection) -> Result<Self> {
        let body = timeout(DEADLINE, ask(admin, selection)).await;
        let late = || format!("{admin} did not answer within {}s", DEADLINE.as_secs());
        Ok(Self { admin, body: body.with_context(late)??, unfinished: Vec::new() })
    }

    /// The lines that come next, which are none if weir only shows that it is there.
    pub async fn next(&mut self) -> Result<Vec<Item>> {
        let admin = self.admin;
        let Some(Ok(frame)) = self.body.frame().await else {
            bail!("weir at {admin} has stopped, or the connection to it was lost");
        };
        self.unfinished.extend(frame.data_ref().map_or(&[][..], |data| data));
        let end = self.unfinished.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let lines = self.unfinished[..end].split(|&byte| byte == b'\n');
        let items = lines.filter(|line| !line.is_empty()).map(serde_json::from_slice);
        let items = items.collect::<Result<_, _>>().ok();
        self.unfinished.drain(..end);
        let items = items.filter(|_| self.unfinished.len() <= LONGEST_LINE);
        items.with_context(|| format!("{admin} sent a line that this release of weir cannot read"))
    }
}

async fn ask(admin: &HostPort, selection: &Selection) -> Result<Incoming> {
    let socket = tcp::connect(admin).await;
    let socket = socket.map_err(|error| anyhow!("cannot reach {admin}: {error}: {HINT}"))?;
    let url = format!("http://{admin}/tap?{}", selection.to_query());
    let reply = http::begin(socket, Request::get(url).body(Bytes::new())?).await;
    let (head, body) = reply.map_err(|error| anyhow!("{admin} {error:#}: {HINT}"))?.into_parts();
    if head.status == StatusCode::NOT_FOUND {
        bail!("{admin} has no /tap: upgrade that weir, or {HINT}");
    } else if !head.status.is_success() {
        let why = Limited::new(body, LONGEST_LINE).collect().await.unwrap_or_default().to_bytes();
        bail!("{admin} answered {}: {}", head.status, printable(why.trim_ascii()));
    }
    let is_weir = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == LINES_TYPE);
    ensure!(is_weir, "{admin} is not weir: {HINT}");
    Ok(body)
}
