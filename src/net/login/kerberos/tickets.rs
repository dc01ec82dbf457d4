//! Gets tickets from the KDCs, shares them among connections, and replaces them in good time.

use std::collections::HashMap;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::Principal;
use super::crypto::Key;
use super::messages::{Question, Ticket};
use super::realms::Realms;
use crate::address::HostPort;
use crate::net::secrets::{Live, printable};
use crate::net::tls::timestamp;
use crate::net::tunnel::Tunnel;

/// For each KDC, so that a second can be tried within a connection's time.
const KDC_DEADLINE: Duration = Duration::from_secs(3);
/// Active Directory's tickets list the user's groups, and reach 64 KiB.
const LONGEST_ANSWER: u32 = 256 * 1024;
const MOST_REALMS: usize = 6;
const MOST_TICKETS: usize = 4096;
/// The share of its life after which a ticket is replaced.
const REPLACE_AFTER: f64 = 2.0 / 3.0;
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) enum Origin {
    Keys(Principal, Vec<Key>),
    Cache(Ticket),
}

pub(super) struct Tickets {
    state: Mutex<State>,
    realms: Live<Arc<Realms>>,
    tunnel: Arc<Tunnel>,
    renewal: Once,
}

struct State {
    origin: Live<Origin>,
    granting: Option<Held>,
    /// By the service's name and host.
    for_services: HashMap<Vec<String>, Held>,
}

#[derive(Clone)]
struct Held {
    ticket: Ticket,
    replace_at: SystemTime,
}

impl Held {
    fn new(ticket: Ticket) -> Self {
        let life = ticket.ends.duration_since(ticket.starts).unwrap_or_default();
        Self { replace_at: ticket.starts + life.mul_f64(REPLACE_AFTER), ticket }
    }

    fn is_fresh(&self) -> bool {
        SystemTime::now() < self.replace_at
    }

    /// While the KDC is away, a ticket serves to its end.
    fn replace(old: Option<Self>, new: Result<Ticket>) -> Result<Self> {
        let left = |old: &Self| old.ticket.ends.duration_since(SystemTime::now()).ok();
        match (new, old.as_ref().and_then(left).zip(old)) {
            (Ok(ticket), _) => Ok(Self::new(ticket)),
            (Err(error), Some((left, old))) => {
                warn!(
                    "weir keeps its ticket for {} until {}, as {error:#}",
                    old.ticket.server,
                    timestamp(old.ticket.ends)
                );
                let pause = (left / 2).clamp(LOOK_AGAIN.min(left), AFTER_FAILURE);
                Ok(Self { replace_at: SystemTime::now() + pause, ..old })
            }
            (Err(error), None) => Err(error),
        }
    }
}

impl Tickets {
    pub fn new(origin: Live<Origin>, realms: Live<Arc<Realms>>, tunnel: Arc<Tunnel>) -> Arc<Self> {
        let state = Mutex::new(State { origin, granting: None, for_services: HashMap::new() });
        Arc::new(Self { state, realms, tunnel, renewal: Once::new() })
    }

    /// One caller asks the KDC at a time, and the others then find its ticket.
    pub async fn for_service(self: &Arc<Self>, parts: Vec<String>) -> Result<Ticket> {
        let state = &mut *self.state.lock().await;
        state.follow_origin();
        if let Origin::Cache(_) = state.origin.get() {
            self.renewal.call_once(|| drop(tokio::spawn(keep_renewed(Arc::downgrade(self)))));
        }
        let old = state.for_services.get(&parts).cloned();
        if let Some(held) = old.as_ref().filter(|held| held.is_fresh()) {
            return Ok(held.ticket.clone());
        }
        let new = async { self.across_realms(self.granting(state).await?, &parts).await };
        let held = Held::replace(old, new.await)?;
        if state.for_services.len() >= MOST_TICKETS {
            state.for_services.clear();
        }
        state.for_services.insert(parts, held.clone());
        Ok(held.ticket)
    }

    /// A broker refused it, perhaps because the service has a new key.
    pub async fn doubt(&self, ticket: &Ticket) {
        self.state.lock().await.for_services.retain(|_, held| held.ticket != *ticket);
    }

    async fn granting(&self, state: &mut State) -> Result<Ticket> {
        let origin = state.origin.get();
        let old = match &origin {
            Origin::Cache(ticket) => {
                Some(state.granting.clone().unwrap_or_else(|| Held::new(ticket.clone())))
            }
            Origin::Keys(..) => state.granting.clone(),
        };
        if let Some(held) = old.as_ref().filter(|held| held.is_fresh()) {
            return Ok(held.ticket.clone());
        }
        let new = match &origin {
            Origin::Keys(client, keys) => self.ask(Question::by_keys(client, keys)?).await,
            Origin::Cache(first) => {
                self.renew(old.as_ref().map_or(first, |held| &held.ticket)).await
            }
        };
        Ok(state.granting.insert(Held::replace(old, new)?).ticket.clone())
    }

    async fn renew(&self, ticket: &Ticket) -> Result<Ticket> {
        let (client, ends) = (&ticket.client, timestamp(ticket.ends));
        ensure!(
            ticket.ends > SystemTime::now(),
            "the ticket of {client} expired at {ends}: run kinit"
        );
        ensure!(
            ticket.renewable_until.is_some_and(|until| until > ticket.ends),
            "the ticket of {client} cannot be renewed further: run kinit"
        );
        self.ask(Question::to_renew(ticket)?).await
    }

    /// Follows the trust between realms, by `[domain_realm]` or by the KDCs' referrals.
    async fn across_realms(&self, mut granting: Ticket, parts: &[String]) -> Result<Ticket> {
        let realms = self.realms.get();
        let mut goal = parts.last().and_then(|host| realms.of_host(host));
        for _ in 0..MOST_REALMS {
            let realm = granting.server.parts.last().context("a ticket names no realm")?;
            goal = goal.filter(|goal| goal != realm);
            let server = match goal {
                Some(goal) => Principal::ticket_granter(goal, realm),
                None => Principal { parts: parts.to_vec(), realm: realm.clone() },
            };
            let ticket = self.ask(Question::by_ticket(&granting, server)?).await?;
            if ticket.server.parts.first().is_none_or(|service| service != "krbtgt") {
                return Ok(ticket);
            }
            granting = ticket;
        }
        bail!("the KDCs refer weir from realm to realm: check [domain_realm] in krb5.conf")
    }

    async fn ask(&self, question: Question) -> Result<Ticket> {
        let (realms, realm) = (self.realms.get(), &question.server.realm);
        let mut failure = anyhow!(
            "krb5.conf has no KDC for {}: add `kdc = HOST` to it under [realms]",
            printable(realm)
        );
        for kdc in realms.kdcs(realm) {
            let answer = timeout(KDC_DEADLINE, self.exchange(kdc, &question.message)).await;
            match answer.unwrap_or_else(|_| Err(anyhow!("did not answer in time"))) {
                Ok(answer) => {
                    let ticket = question
                        .read_answer(&answer)
                        .map_err(|why| anyhow!("the KDC {kdc} {why}"))?;
                    debug!("got a ticket for {} until {}", ticket.server, timestamp(ticket.ends));
                    return Ok(ticket);
                }
                Err(why) => failure = anyhow!("the KDC {kdc} {why}"),
            }
        }
        Err(failure)
    }

    async fn exchange(&self, kdc: &HostPort, message: &[u8]) -> Result<Vec<u8>> {
        let mut socket = self.tunnel.connect(kdc).await?;
        let hung_up = "hung up: check that it serves Kerberos over TCP";
        socket
            .write_all(&[&(message.len() as u32).to_be_bytes(), message].concat())
            .await
            .context(hung_up)?;
        let mut answer =
            vec![0; socket.read_u32().await.context(hung_up)?.min(LONGEST_ANSWER) as usize];
        socket.read_exact(&mut answer).await.context(hung_up)?;
        Ok(answer)
    }
}

impl State {
    fn follow_origin(&mut self) {
        if self.origin.take_change().is_some() {
            self.granting = None;
            self.for_services.clear();
        }
    }
}

/// A ticket from a cache can be renewed only before it ends, whether or not a login needs it.
async fn keep_renewed(tickets: Weak<Tickets>) {
    while let Some(tickets) = tickets.upgrade() {
        let mut state = tickets.state.lock().await;
        state.follow_origin();
        // A login reports the failure.
        let _ = tickets.granting(&mut state).await;
        drop(state);
        sleep(LOOK_AGAIN).await;
    }
}
