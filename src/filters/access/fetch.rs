//! Fetches, whose sessions make the broker send topics that a request no longer names.

use super::checker::{Checker, Use};
use super::request::{self, Decision, Forwarding};
use super::ruling::Terms;
use crate::metrics::CloseReason;
use crate::session::Close;
use crate::session::filter::{Objection, Request};
use crate::wire::fetch::{self, FetchRequest, SessionMark};
use crate::wire::{Api, ErrorCode, FieldName, Landmark, Message};

/// Covers the fields before a reply's topics, so that refusals can go in ahead of the records.
pub(super) const REPLY_START: usize = 64;

/// One connection's fetches.
#[derive(Debug, Default)]
pub(super) struct Fetching {
    /// Its session began here, with today's rights, and has all that the client put into it.
    /// Otherwise the client is told that the session is gone, and names its topics again.
    is_session_sound: bool,
    reply_has_ids: bool,
    /// The reply has reached a topic that the client may read.
    is_readable: bool,
}

impl Fetching {
    pub fn forget_rights(&mut self) {
        self.is_session_sound = false;
    }

    pub fn decide(
        &mut self,
        request: &Request<'_>,
        terms: Terms,
        checker: &mut Checker,
    ) -> Result<Decision, Objection> {
        let frame = request.whole()?;
        let fetch = FetchRequest::read(&request.head, frame)?;
        let mark = fetch.terms.session;
        // Brokers take every epoch but these two as part of a session.
        let is_in_session = !matches!(mark.epoch, 0 | -1);
        let lacks_session = is_in_session && !self.is_session_sound && checker.is_enforcing;
        if !lacks_session && !fetch.is_from_replica && is_all_readable(&fetch, checker) {
            self.is_session_sound |= mark.epoch == 0;
            return Ok(Decision::Forward(Forwarding::default()));
        }

        let message = Message::request(frame)?;
        // A follower's fetch moves the high watermark.
        if fetch.is_from_replica && checker.check(Use::Cluster, b"").is_err() {
            return Ok(request::refuse(&message, ErrorCode::TOPIC_AUTHORIZATION_FAILED, checker)?);
        } else if lacks_session {
            return Ok(request::refuse(&message, ErrorCode::FETCH_SESSION_ID_NOT_FOUND, checker)?);
        }
        let mut decision = request::decide(&message, terms, is_in_session, checker)?;
        match &mut decision {
            Decision::Forward(forwarding) if !forwarding.has_refusals => {
                self.is_session_sound |= mark.epoch == 0;
            }
            // With no session, each request names the refused topics and is told so again.
            Decision::Forward(forwarding) if mark.epoch == 0 => {
                let terms = fetch::Terms { session: SessionMark::closing(mark.id), ..fetch.terms };
                forwarding.edits.push((fetch.terms_span(), terms.to_bytes(fetch.version)));
            }
            Decision::Forward(forwarding) => forwarding.spoils_session = is_in_session,
            Decision::Answer(_) => {}
        }
        Ok(decision)
    }

    /// A share session outlasts a refusal, since ending it would hand its records out again.
    pub fn decide_share(
        &mut self,
        request: &Message<'_>,
        terms: Terms,
        checker: &mut Checker,
    ) -> Result<Decision, Close> {
        let epoch = request.get(FieldName::ShareSessionEpoch).int().unwrap_or(0);
        let decision = request::decide(request, terms, true, checker)?;
        if matches!(decision, Decision::Answer(_)) {
            return Ok(decision);
        }
        self.is_session_sound |= epoch == 0;
        if !self.is_session_sound && epoch != -1 && checker.is_enforcing {
            return request::refuse(request, ErrorCode::SHARE_SESSION_NOT_FOUND, checker);
        }
        Ok(decision)
    }

    pub fn begin_reply(&mut self, api: Api, version: i16) {
        self.reply_has_ids = api == Api::SHARE_FETCH || version >= fetch::TOPIC_IDS_SINCE;
        self.is_readable = false;
    }

    /// A right can end while a fetch waits at the broker, and a client can guess another's session.
    pub fn see(&mut self, landmark: Landmark<'_>, checker: &mut Checker) -> Result<(), Close> {
        match landmark {
            Landmark::Topic(key) if self.reply_has_ids => {
                let name = checker.name_of(key.try_into().unwrap_or_default());
                self.is_readable = name.is_some_and(|name| checker.allows(Use::Read, &name));
            }
            Landmark::Topic(name) => self.is_readable = checker.allows(Use::Read, name),
            Landmark::Records { length: 1.. } if !self.is_readable && checker.is_enforcing => {
                let cause = "the broker sent records of a topic that the client may not read";
                return Err(Close::new(CloseReason::Refused, cause));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Finds no refusals, since the request is checked again if there is one.
fn is_all_readable(fetch: &FetchRequest<'_>, checker: &mut Checker) -> bool {
    let mut is_known = true;
    fetch.for_each_topic(|topic, partitions| {
        if partitions.next().is_some() {
            let permission = match topic.try_into() {
                Ok(id) if fetch.version >= fetch::TOPIC_IDS_SINCE => {
                    checker.check_id(Use::Read, id)
                }
                _ => checker.check(Use::Read, topic),
            };
            is_known &= permission.is_ok();
        }
    });
    let is_readable = is_known && checker.findings.refusals == 0;
    if !is_readable {
        checker.findings = Default::default();
    }
    is_readable
}
