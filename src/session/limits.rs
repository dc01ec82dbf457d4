//! Holds a client to its limits, by keeping its next request at the gate.

use std::time::{Duration, Instant};

use super::policy::{Patch, Ruling};
use super::{Close, Session};
use crate::flow::{Member, Quota};
use crate::metrics::{CloseReason, Pause};
use crate::wire::{Api, ReadError, Reader, RequestHead};

/// A client that reconnects may be here before weir has seen its old connection close. The wait
/// also slows a client that connects in a loop.
const WAIT_FOR_A_PLACE: Duration = Duration::from_secs(2);
const ASK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Limited {
    standing: Standing,
    /// When the request at the gate is to be tried again.
    retry_at: Option<Instant>,
}

#[derive(Debug)]
enum Standing {
    Exempt,
    Member(Member),
    /// Its client has all the connections that it may.
    Waiting {
        until: Instant,
    },
}

impl Session {
    /// Takes up changed limits. A connection that has begun is counted, but never closed.
    pub(super) fn follow_limits(&mut self, now: Instant) {
        let quota = self.quota();
        let is_unchanged = self.member().is_some_and(|member| member.quota() == quota);
        if !is_unchanged {
            let has_begun = self.rules.limits.is_some() && self.seen.requests.get() > 0;
            let standing = has_begun.then(|| self.join(true, now)).flatten();
            self.limited = standing.map(|standing| Box::new(Limited { standing, retry_at: None }));
        }
    }

    /// Returns why the request must wait, if it must.
    pub(super) fn await_limits(
        &mut self,
        api: Api,
        size: usize,
        now: Instant,
    ) -> Result<Option<Pause>, Close> {
        let mut limited = self.limited.take().unwrap_or_else(|| {
            let standing = Standing::Waiting { until: now + WAIT_FOR_A_PLACE };
            Box::new(Limited { standing, retry_at: None })
        });
        if let Standing::Waiting { until } = limited.standing {
            match self.join(false, now) {
                Some(standing) => limited.standing = standing,
                None if now >= until => return Err(self.too_many_connections()),
                None => {}
            }
        }
        let (reason, turn) = match (&mut limited.standing, api) {
            (Standing::Waiting { .. }, _) => (Pause::ConnectionLimit, Some(now + ASK_AGAIN)),
            (Standing::Member(member), Api::PRODUCE) => {
                (Pause::RateLimit, member.produce_turn(size, now))
            }
            (Standing::Member(member), Api::FETCH | Api::SHARE_FETCH) => {
                (Pause::RateLimit, member.fetch_turn(now))
            }
            _ => (Pause::RateLimit, None),
        };
        limited.retry_at = turn.filter(|&turn| turn > now);
        Ok(self.limited.insert(limited).retry_at.map(|_| reason))
    }

    /// Lowers a fetch's byte limit, so that the wait after its reply stays short.
    pub(super) fn cap_fetch(&mut self, head: &RequestHead<'_>) -> Result<Ruling, ReadError> {
        let is_fetch =
            matches!((head.api, head.version), (Api::FETCH, 3..) | (Api::SHARE_FETCH, _));
        let most = self.member().filter(|_| is_fetch).and_then(|member| member.fetch_bytes());
        let Some(most) = most.and_then(|most| i32::try_from(most).ok()) else {
            return Ok(Ruling::Pass);
        };
        let mut body = at_max_bytes(head)?;
        let at = body.position();
        if body.i32()? <= most {
            return Ok(Ruling::Pass);
        }
        Ok(Ruling::Patch(Patch { at, replaces: 4, bytes: most.to_be_bytes().into() }))
    }

    pub(super) fn use_turn(&mut self) {
        if let Some(member) = self.member() {
            member.use_turn();
        }
    }

    /// The replies that a client has left may never come, and it needs the place to ask again.
    pub(super) fn free_place_if_left(&mut self) {
        if self.requests.client_has_left
            && let Some(member) = self.member()
        {
            member.leave();
        }
    }

    pub(super) fn charge_reply(&mut self, api: Api, size: usize, now: Instant) {
        if self.limited.is_some()
            && matches!(api, Api::FETCH | Api::SHARE_FETCH)
            && let Some(sent) = self.in_flight.front().map(|request| request.sent)
            && let Some(member) = self.member()
        {
            member.charge_fetched(size, sent, now);
        }
    }

    /// A time that has passed is left out: something else then keeps the request waiting.
    pub(super) fn limit_deadline(&self, now: Instant) -> Option<Instant> {
        self.limited.as_ref()?.retry_at.filter(|&time| time > now)
    }

    fn member(&mut self) -> Option<&mut Member> {
        match &mut self.limited.as_mut()?.standing {
            Standing::Member(member) => Some(member),
            _ => None,
        }
    }

    fn quota(&self) -> Quota {
        let known = self.rules.limits.as_ref().zip(self.seen.client_id.get());
        known.map_or_else(Quota::default, |(limits, id)| limits.quota(id))
    }

    fn join(&self, is_open: bool, now: Instant) -> Option<Standing> {
        match (self.quota(), self.seen.client_id.get()) {
            (quota, Some(id)) if quota != Quota::default() => {
                self.shared.allowances.join(id, quota, is_open, now).map(Standing::Member)
            }
            _ => Some(Standing::Exempt),
        }
    }

    fn too_many_connections(&self) -> Close {
        let most = self.quota().connections.map_or(0, |most| most.get());
        let cause = format!(
            "the client already has the {most} connections that its id may: \
             close some, or raise --limit-connections"
        );
        Close::new(CloseReason::ConnectionLimit, cause)
    }
}

fn at_max_bytes<'a>(head: &RequestHead<'a>) -> Result<Reader<'a>, ReadError> {
    let mut body = head.body.clone();
    if head.api == Api::SHARE_FETCH {
        let (_group, _member, _epoch) = (body.string()?, body.string()?, body.i32()?);
    } else if head.version <= 14 {
        let _replica_id = body.i32()?;
    }
    let (_max_wait, _min_bytes) = (body.i32()?, body.i32()?);
    Ok(body)
}
