//! Holds a client to its limits, by keeping its next request at the gate.

mod allowance;
mod rate;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(super) use settings::LimitSettings;

use super::{Feature, FilterSettings};
use crate::admin::Report;
use crate::flow::Pause;
use crate::lock::lock;
use crate::metrics::CloseReason;
use crate::pattern::Basis;
use crate::registry::ConnectionMetrics;
use crate::session::filter::{Attached, Filter, Follow, Objection, Reply, Request, Verdict};
use crate::session::{Close, Edits, Shared};
use crate::wire::{Api, ReadError};
use allowance::{Allowances, Member};
use settings::{Metered, Quota};

/// A client that reconnects may be here before weir has seen its old connection close. The wait
/// also slows a client that connects in a loop.
const WAIT_FOR_A_PLACE: Duration = Duration::from_secs(2);
const ASK_AGAIN: Duration = Duration::from_millis(50);

/// There is one for each basis, since a principal's limits are shared by all of its client ids.
#[derive(Debug)]
pub(super) struct Limits {
    basis: Basis,
    settings: Mutex<LimitSettings>,
    allowances: Allowances,
}

impl Limits {
    pub fn new(basis: Basis, settings: &LimitSettings) -> Self {
        Self { basis, settings: Mutex::new(settings.clone()), allowances: Allowances::default() }
    }
}

impl Feature for Limits {
    fn configure(&self, settings: &FilterSettings) {
        lock(&self.settings).clone_from(&settings.limits);
    }
}

impl Report for Limits {}

impl Filter for Limits {
    fn wants(&self, _: Api) -> bool {
        lock(&self.settings).has_any(self.basis)
    }

    fn is_guard(&self) -> bool {
        lock(&self.settings).has_any(self.basis)
    }

    /// An idle connection counts towards its client's connections too.
    fn wants_open_connections(&self) -> bool {
        lock(&self.settings).has_any(self.basis)
    }

    fn attach(
        self: Arc<Self>,
        _: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Box<dyn Attached> {
        let standing = Standing::Waiting { until: now + WAIT_FOR_A_PLACE };
        let mut limited = Limited { limits: self, connection: connection.clone(), standing };
        limited.reload(now);
        Box::new(limited)
    }
}

#[derive(Debug)]
struct Limited {
    limits: Arc<Limits>,
    connection: Arc<ConnectionMetrics>,
    standing: Standing,
}

#[derive(Debug)]
enum Standing {
    Exempt,
    Member(Member),
    /// It is not yet one of the connections that its client may have.
    Waiting {
        until: Instant,
    },
}

impl Attached for Limited {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let now = request.now;
        if let Standing::Waiting { until } = self.standing
            && !self.join(false, now)
        {
            if now >= until {
                return Err(self.too_many_connections().into());
            }
            return Ok(Verdict::Wait(Pause::ConnectionLimit, now + ASK_AGAIN));
        }
        let Standing::Member(member) = &mut self.standing else { return Ok(Verdict::Forward) };
        let later = |due: Option<Instant>| due.filter(|&due| due > now);
        if self.connection.requests.get() == 0
            && let Some(due) = later(member.book(Metered::NewConnections, 1, now))
        {
            return Ok(Verdict::Wait(Pause::ChurnLimit, due));
        }
        let (reason, due) = match request.head.api {
            Api::PRODUCE => {
                (Pause::RateLimit, member.book(Metered::ProducedBytes, request.size, now))
            }
            Api::FETCH | Api::SHARE_FETCH => (Pause::RateLimit, member.book_fetch(now)),
            Api::INIT_PRODUCER_ID => {
                (Pause::ChurnLimit, member.book(Metered::NewProducers, 1, now))
            }
            _ => return Ok(Verdict::Forward),
        };
        if let Some(due) = later(due) {
            return Ok(Verdict::Wait(reason, due));
        }
        lowered_byte_limit(request, member)?;
        Ok(Verdict::Forward)
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        let Standing::Member(member) = &mut self.standing else { return Ok(Follow::NOTHING) };
        member.use_bookings();
        if let Some((at, most)) = lowered_byte_limit(request, member)? {
            edits.replace(at..at + size_of::<i32>(), most.to_be_bytes().to_vec());
        }
        let is_fetch = matches!(request.head.api, Api::FETCH | Api::SHARE_FETCH);
        Ok(if is_fetch { Follow::REPLY } else { Follow::NOTHING })
    }

    fn begin_reply(&mut self, reply: &Reply, _: bool) {
        if let Standing::Member(member) = &self.standing {
            member.charge_fetched(reply.size, reply.sent, reply.now);
        }
    }

    /// A connection that has begun is counted under changed limits, but never closed.
    fn reload(&mut self, now: Instant) {
        let is_unchanged =
            matches!(&self.standing, Standing::Member(it) if it.quota() == self.quota());
        if is_unchanged {
            return;
        }
        if self.connection.requests.get() > 0 {
            self.join(true, now);
        } else {
            self.standing = Standing::Waiting { until: now + WAIT_FOR_A_PLACE };
        }
    }

    /// The replies that a client has left may never come, and it needs the place to ask again.
    fn client_left(&mut self) {
        if let Standing::Member(member) = &mut self.standing {
            member.leave();
        }
    }
}

impl Limited {
    fn client_id(&self) -> &str {
        self.connection.client_id.get().map_or("", |id| id)
    }

    fn quota(&self) -> Quota {
        let principal = self.connection.principal();
        lock(&self.limits.settings).quota(self.limits.basis, self.client_id(), principal)
    }

    /// Whose allowance it uses.
    fn owner(&self) -> &str {
        let principal = self.connection.principal();
        principal.filter(|_| self.limits.basis == Basis::Principal).unwrap_or(self.client_id())
    }

    /// Returns whether its client had room for it.
    fn join(&mut self, is_open: bool, now: Instant) -> bool {
        let standing = match self.quota() {
            quota if quota == Quota::default() => Some(Standing::Exempt),
            quota => {
                let member = self.limits.allowances.join(self.owner(), quota, is_open, now);
                member.map(Standing::Member)
            }
        };
        standing.map(|standing| self.standing = standing).is_some()
    }

    fn too_many_connections(&self) -> Close {
        let most = self.quota().connections.map_or(0, |most| most.get());
        let cause = format!(
            "the client already has the {most} connections that it may: \
             close some, or raise --limit-connections"
        );
        Close::new(CloseReason::ConnectionLimit, cause)
    }
}

/// Where a fetch has its byte limit, and a lower one that keeps the wait after its reply short.
fn lowered_byte_limit(
    request: &Request<'_>,
    member: &Member,
) -> Result<Option<(usize, i32)>, ReadError> {
    let (api, version) = (request.head.api, request.head.version);
    if !matches!((api, version), (Api::FETCH, 3..) | (Api::SHARE_FETCH, _)) {
        return Ok(None);
    }
    let Some(most) = member.fetch_bytes().and_then(|most| i32::try_from(most).ok()) else {
        return Ok(None);
    };
    let mut body = request.body()?;
    if api == Api::SHARE_FETCH {
        let (_group, _member, _epoch) = (body.string()?, body.string()?, body.i32()?);
    } else if version <= 14 {
        let _replica_id = body.i32()?;
    }
    let (_max_wait, _min_bytes) = (body.i32()?, body.i32()?);
    let at = body.position();
    Ok((body.i32()? > most).then_some((at, most)))
}
