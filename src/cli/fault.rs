//! `weir fault`: adds, lists and clears a running weir's faults, through its `/faults`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::locate;
use super::run::block_on;
use super::text::{Line, Tone};
use super::{Failure, print};
use crate::address::HostPort;
use crate::admin::status::Fault;
use crate::net::{http, tcp};

pub(super) const EXAMPLES: &str = "\
weir must run with --enable-faults.

Examples:
  weir fault add 'error code=NOT_LEADER_OR_FOLLOWER api=Produce topic=orders times=3'
  weir fault add --wait 'rebalance group=billing'
  weir fault list --json
  weir fault clear";

const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
const LONGEST_REPLY: usize = 4 << 20;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct FaultFlags {
    /// weir's admin port [default: found from WEIR_* variables, or this container's `weir run`]
    #[arg(long, global = true, value_name = "ADDR", value_parser = locate::address)]
    admin: Option<HostPort>,

    /// Print the faults as JSON
    #[arg(long, global = true)]
    json: bool,

    #[command(subcommand)]
    action: Action,
}

#[derive(Clone, Debug, clap::Subcommand)]
enum Action {
    /// Add a fault, written as for --fault
    Add {
        #[arg(value_name = "FAULT", required = true)]
        words: Vec<String>,
        /// Return only once it has struck, and fail if that takes over a minute
        #[arg(long)]
        wait: bool,
    },
    /// Show each fault, and how often it has struck
    List,
    /// Take away one fault, or all of them
    Clear { id: Option<u64> },
}

#[derive(Deserialize, Serialize)]
struct Listing {
    faults: Vec<Fault>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

pub(super) fn run(flags: &FaultFlags) -> Result<(), Failure> {
    let admin = flags.admin.clone().map_or_else(locate::own_weir, Ok).map_err(Failure::Settings)?;
    let listing = block_on(Some(1), act(&admin, &flags.action))?;
    let text = match &flags.action {
        _ if flags.json => serde_json::json!(listing).to_string() + "\n",
        _ if listing.faults.is_empty() => "weir has no faults\n".to_owned(),
        _ => listing
            .faults
            .iter()
            .map(|fault| line(fault).render(usize::MAX, false) + "\n")
            .collect(),
    };
    let has_cleared = matches!(flags.action, Action::Clear { .. }) && !listing.faults.is_empty();
    let heading = if has_cleared && !flags.json { "Cleared:\n" } else { "" };
    print(&format!("{heading}{text}")).map_err(Failure::Other)
}

pub(super) fn line(Fault { id, fault, selected, hits, .. }: &Fault) -> Line {
    let tone = if *hits == 0 { Tone::Warning } else { Tone::Plain };
    Line(vec![
        Tone::Plain.of(format!("{id}  {fault}  ")),
        tone.of(format!("struck {hits} of {selected} selected")),
    ])
}

async fn act(admin: &HostPort, action: &Action) -> Result<Listing, Failure> {
    match action {
        Action::List => call(admin, Method::GET, "", String::new()).await,
        Action::Clear { id } => {
            let query = id.map(|id| format!("?id={id}")).unwrap_or_default();
            call(admin, Method::DELETE, &query, String::new()).await
        }
        Action::Add { words, wait } => {
            let body = serde_json::json!({ "fault": words.join(" ") }).to_string();
            let added = call(admin, Method::POST, "", body).await?;
            let Some(id) = added.faults.first().map(|fault| fault.id).filter(|_| *wait) else {
                return Ok(added);
            };
            let late = anyhow!("fault {id} has not struck in a minute: check its selectors");
            timeout(LONGEST_WAIT, first_hit(admin, id)).await.map_err(|_| Failure::Other(late))?
        }
    }
}

async fn first_hit(admin: &HostPort, id: u64) -> Result<Listing, Failure> {
    loop {
        let mut listing = call(admin, Method::GET, "", String::new()).await?;
        listing.faults.retain(|fault| fault.id == id);
        match listing.faults.first() {
            Some(fault) if fault.hits > 0 => return Ok(listing),
            Some(fault) if fault.live => sleep(LOOK_AGAIN).await,
            _ => return Err(Failure::Other(anyhow!("fault {id} ended before it had struck"))),
        }
    }
}

async fn call(
    admin: &HostPort,
    method: Method,
    query: &str,
    body: String,
) -> Result<Listing, Failure> {
    let ask = async {
        let socket =
            tcp::connect(admin).await.map_err(|error| anyhow!("cannot be reached: {error}"))?;
        let request =
            Request::builder().method(method).uri(format!("http://{admin}/faults{query}"));
        let request = request.header(CONTENT_TYPE, "application/json").body(Bytes::from(body))?;
        http::exchange(socket, request, LONGEST_REPLY).await
    };
    let elsewhere =
        |what| Failure::Other(anyhow!("{admin} {what}: give weir's admin port with --admin"));
    let reply = timeout(DEADLINE, ask).await.context("did not answer").flatten();
    let reply = reply.map_err(|error| elsewhere(format!("{error:#}")))?;
    if let Ok(Refusal { error }) = serde_json::from_slice(reply.body()) {
        let error = anyhow!(Line(vec![Tone::Plain.of(error)]).render(usize::MAX, false));
        let is_mistake = reply.status() == StatusCode::BAD_REQUEST;
        return Err(if is_mistake { Failure::Settings(error) } else { Failure::Other(error) });
    }
    serde_json::from_slice(reply.body())
        .map_err(|_| elsewhere(format!("answered {}", reply.status())))
}
