//! Applies the rules to one connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checker::{Checker, Findings, Use};
use super::fetch::{self, Fetching};
use super::produce::{self, Producing, Start};
use super::reply::Amendments;
use super::request::{self, Decision, Forwarding};
use super::rules::Rules;
use super::ruling::{self, Ruling, Terms};
use super::{Access, topics};
use crate::filters::auto_creation;
use crate::flow::Pause;
use crate::metrics::CloseReason;
use crate::net::secrets::Live;
use crate::registry::{ANONYMOUS, ConnectionMetrics};
use crate::session::filter::{
    Attached, Follow, Handling, LONGEST_HELD, LocalReply, Objection, Patch, Reply, Request, Verdict,
};
use crate::session::{Close, Edits, Shared};
use crate::wire::{Api, ErrorCode, Landmark, Message, ReadError};

/// After this, a topic id that the cluster has not named is taken for unknown.
const LONGEST_LOOKUP: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct Guard {
    access: Arc<Access>,
    connection: Arc<ConnectionMetrics>,
    rules: Option<Live<Arc<Rules>>>,
    checker: Checker,
    producing: Producing,
    fetching: Fetching,
    /// What becomes of the request at the gate, if it is admitted.
    next: Next,
    /// One for each reply that is followed, and the one for the reply that is going by.
    awaited: VecDeque<Option<Box<Amendments>>>,
    passing: (Api, Option<Box<Amendments>>),
    /// When the frame at each gate began to wait for a topic's name.
    request_waits_since: Option<Instant>,
    reply_waits_since: Option<Instant>,
    streaming: Streaming,
    is_dismissed: bool,
}

#[derive(Debug)]
enum Next {
    /// It could not be read whole.
    Unchecked,
    Decided {
        forwarding: Forwarding,
        must_not_create: bool,
    },
    StreamedProduce,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Streaming {
    Nothing,
    Produce { expects_reply: bool },
}

impl Guard {
    pub fn new(
        access: Arc<Access>,
        shared: Arc<Shared>,
        connection: Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Self {
        let principal = connection.principal().unwrap_or(ANONYMOUS);
        let rules = access.rules.clone();
        let checker = Checker {
            shared,
            rights: rules.as_ref().map(|it| it.get().rights_of(principal)).unwrap_or_default(),
            is_enforcing: access.is_enforcing(),
            needs: access.ledger.of(principal),
            findings: Findings::default(),
            now,
        };
        Self {
            access,
            connection,
            rules,
            checker,
            producing: Producing::new(),
            fetching: Fetching::default(),
            next: Next::Unchecked,
            awaited: VecDeque::new(),
            passing: (Api::API_VERSIONS, None),
            request_waits_since: None,
            reply_waits_since: None,
            streaming: Streaming::Nothing,
            is_dismissed: false,
        }
    }

    fn follow_rules(&mut self, now: Instant) {
        self.checker.now = now;
        let Some(rules) = self.rules.as_mut().and_then(Live::take_change) else { return };
        let rights = rules.rights_of(self.connection.principal().unwrap_or(ANONYMOUS));
        if rights != self.checker.rights {
            self.checker.rights = rights;
            self.forget_rights();
        }
    }

    fn forget_rights(&mut self) {
        self.producing.forget_rights();
        self.fetching.forget_rights();
    }

    fn examine(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        let (api, version) = (request.head.api, request.head.version);
        let ruling = ruling::of(api, version).ok_or_else(|| {
            let cause =
                format!("the client sent {api} v{version}, for which weir has no access rule");
            Close::new(CloseReason::Refused, cause)
        })?;
        let is_whole = request.whole().is_ok();
        let is_allowed = match (ruling, api) {
            (Ruling::Open, _) => true,
            (Ruling::Cluster, _) => self.checker.check(Use::Cluster, b"").is_ok(),
            // These can be of any size, and their first field decides.
            (_, Api::JOIN_GROUP | Api::SYNC_GROUP) => {
                self.checker.check(Use::Group, request.body()?.string()?).is_ok()
            }
            (_, Api::PRODUCE) => match self.producing.judge(request, &mut self.checker)? {
                Start::Allowed => true,
                _ if is_whole => false,
                start => {
                    self.next = Next::StreamedProduce;
                    return Ok(if start == Start::Large {
                        Verdict::Forward
                    } else {
                        Verdict::PreferWhole
                    });
                }
            },
            _ => false,
        };
        if is_allowed {
            self.next = Next::Decided { forwarding: Forwarding::default(), must_not_create: false };
            return Ok(Verdict::Forward);
        } else if !is_whole && (request.size > LONGEST_HELD || !self.checker.is_enforcing) {
            return Ok(Verdict::PreferWhole);
        }

        let must_not_create = api == Api::METADATA
            && topics::would_create(&Message::request(request.whole()?)?, &self.checker);
        let decision = match ruling {
            Ruling::Named(terms) => {
                self.checker.findings = Findings::default();
                self.decide(request, terms)?
            }
            _ => {
                let (message, code) =
                    (Message::request(request.whole()?)?, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
                request::refuse(&message, code, &self.checker)?
            }
        };
        match decision {
            Decision::Forward(forwarding) => {
                self.next = Next::Decided { forwarding, must_not_create };
                Ok(Verdict::Forward)
            }
            Decision::Answer(reply) if request.head.expects_reply => Ok(Verdict::Answer(reply)),
            Decision::Answer(_) => Err(unacknowledged().into()),
        }
    }

    fn decide(&mut self, request: &Request<'_>, terms: Terms) -> Result<Decision, Objection> {
        let (api, checker) = (request.head.api, &mut self.checker);
        if api == Api::FETCH {
            return self.fetching.decide(request, terms, checker);
        }
        let message = Message::request(request.whole()?)?;
        if api == Api::SHARE_FETCH {
            return Ok(self.fetching.decide_share(&message, terms, checker)?);
        }
        // Metadata also lists the brokers, and a share session counts its requests.
        let must_forward =
            matches!(api, Api::METADATA | Api::SHARE_ACKNOWLEDGE) || !request.head.expects_reply;
        let mut decision = request::decide(&message, terms, must_forward, checker)?;
        if let (Api::DESCRIBE_TOPIC_PARTITIONS, Decision::Forward(forwarding)) =
            (api, &mut decision)
        {
            match self.access.cursors.reveal(&message) {
                Ok(cursor) => forwarding.edits.extend(cursor.map(|(at, name)| (at.span(), name))),
                Err(()) => {
                    let cause = "the client asked for a page of topics that weir no longer knows";
                    return Err(Close::new(CloseReason::Refused, cause).into());
                }
            }
        }
        Ok(decision)
    }

    fn report(&mut self, api: Api) {
        let findings = std::mem::take(&mut self.checker.findings);
        if findings.refusals > 0 {
            self.access.report(api, &findings, &self.checker, &self.connection);
        }
    }
}

/// When to look again, if a frame that has waited `since` then may wait on.
fn wait_for_name(since: &mut Option<Instant>, checker: &Checker) -> Option<Instant> {
    let now = checker.now;
    let may_wait = checker.findings.awaits_name && now < *since.get_or_insert(now) + LONGEST_LOOKUP;
    may_wait.then(|| now + LOOK_AGAIN)
}

/// Kafka closes the connection too: it is the only way to tell such a producer.
fn unacknowledged() -> Close {
    let cause = "the client sent a Produce with acks=0 that the access rules do not allow";
    Close::new(CloseReason::Refused, cause)
}

impl Attached for Guard {
    fn judge(&mut self, request: &Request<'_>) -> Result<Verdict, Objection> {
        self.follow_rules(request.now);
        (self.next, self.checker.findings) = (Next::Unchecked, Findings::default());
        let verdict = self.examine(request);
        if let Some(until) = wait_for_name(&mut self.request_waits_since, &self.checker) {
            return Ok(Verdict::Wait(Pause::TopicLookup, until));
        }
        match verdict {
            Err(Objection::Read(ReadError::Short)) => {}
            Err(_) if !self.checker.is_enforcing => return Ok(Verdict::Forward),
            Ok(Verdict::Answer(_)) | Err(_) => {
                self.request_waits_since = None;
                self.report(request.head.api);
            }
            Ok(_) => {}
        }
        verdict
    }

    fn admit(&mut self, request: &Request<'_>, edits: &mut Edits) -> Result<Follow, Objection> {
        let (api, expects_reply) = (request.head.api, request.head.expects_reply);
        self.request_waits_since = None;
        let (mut forwarding, must_not_create) =
            match std::mem::replace(&mut self.next, Next::Unchecked) {
                Next::Decided { forwarding, must_not_create } => (forwarding, must_not_create),
                Next::Unchecked if self.checker.is_enforcing => return Err(ReadError::Short.into()),
                Next::Unchecked => return Ok(Follow::NOTHING),
                Next::StreamedProduce => {
                    self.checker.findings = Findings::default();
                    self.producing.begin_streaming();
                    self.streaming = Streaming::Produce { expects_reply };
                    self.awaited.extend(expects_reply.then_some(None));
                    let is_strict = self.checker.is_enforcing;
                    return Ok(Follow { request: true, reply: expects_reply, is_strict });
                }
            };
        self.report(api);
        forwarding.edits.drain(..).for_each(|(span, bytes)| edits.replace(span, bytes));
        if forwarding.spoils_session {
            self.fetching.forget_rights();
        }
        if !expects_reply {
            self.is_dismissed |= forwarding.has_refusals;
            return Ok(if self.is_dismissed { Follow::REQUEST } else { Follow::NOTHING });
        }
        if must_not_create
            && auto_creation::forbid_creation(request, edits)?
            && let Some(amendments) = &mut forwarding.amendments
        {
            amendments.received_version = auto_creation::FLAG_SINCE;
        }
        if forwarding.amendments.is_none() && !matches!(api, Api::FETCH | Api::SHARE_FETCH) {
            return Ok(Follow::NOTHING);
        }
        self.awaited.push_back(forwarding.amendments);
        Ok(Follow::REPLY)
    }

    fn request_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        Ok(match self.streaming {
            Streaming::Produce { .. } => self.producing.mask(landmark, &mut self.checker),
            Streaming::Nothing => None,
        })
    }

    fn end_request(&mut self) -> Option<LocalReply> {
        if let Streaming::Produce { expects_reply } = self.streaming {
            self.streaming = Streaming::Nothing;
            self.is_dismissed |= !expects_reply && self.producing.has_masked;
            self.report(Api::PRODUCE);
        }
        None
    }

    fn judge_reply(&mut self, reply: &Reply, arrived: &[u8]) -> Handling {
        self.follow_rules(reply.now);
        let Some(Some(amendments)) = self.awaited.front() else { return Handling::Stream };
        if matches!(reply.api, Api::FETCH | Api::SHARE_FETCH) {
            return Handling::Start(fetch::REPLY_START);
        } else if !self.checker.is_enforcing && amendments.refusals.is_none() {
            let is_as_asked = amendments.version == amendments.received_version;
            return if is_as_asked { Handling::PreferWhole { extra: 0 } } else { Handling::Whole };
        }
        let has_bare_ids = matches!(reply.api, Api::CONSUMER_GROUP_HEARTBEAT | Api::OFFSET_FETCH);
        if has_bare_ids && arrived.len() == reply.size {
            // A trial finds the names to wait for. The request at the gate keeps its findings.
            let findings = std::mem::take(&mut self.checker.findings);
            let _ = amendments.apply(arrived, &mut self.checker, &mut Edits::default());
            let until = wait_for_name(&mut self.reply_waits_since, &self.checker);
            self.checker.findings = findings;
            return until
                .map_or(Handling::Whole, |until| Handling::Wait(Pause::TopicLookup, until));
        }
        Handling::Whole
    }

    fn begin_reply(&mut self, reply: &Reply, is_held: bool) {
        self.reply_waits_since = None;
        self.passing = (reply.api, self.awaited.pop_front().flatten().filter(|_| is_held));
        self.fetching.begin_reply(reply.api, reply.version);
    }

    fn added_entries(&self) -> Option<(i16, &[u8])> {
        let amendments = self.passing.1.as_ref()?;
        Some((amendments.version, &amendments.refusals.as_ref()?.1.frame))
    }

    fn reply_landmark(&mut self, &landmark: &Landmark<'_>) -> Result<Option<Patch>, Objection> {
        match self.passing.0 {
            Api::PRODUCE => return Ok(produce::unmask(landmark)),
            Api::FETCH | Api::SHARE_FETCH => self.fetching.see(landmark, &mut self.checker)?,
            _ => {}
        }
        Ok(None)
    }

    fn edit_reply(&mut self, frame: &[u8], edits: &mut Edits) -> Result<(), Objection> {
        let Some(amendments) = self.passing.1.take() else { return Ok(()) };
        let Amendments { api, version, received_version, .. } = *amendments;
        let amended = amendments.apply(frame, &mut self.checker, edits);
        if self.checker.is_enforcing || amendments.refusals.is_some() {
            amended?;
        }
        if api == Api::DESCRIBE_TOPIC_PARTITIONS && self.checker.is_enforcing {
            self.access.cursors.hide(&Message::reply(api, version, frame)?, &self.checker, edits);
        } else if version != received_version {
            auto_creation::turn_back(frame, version, edits)?;
        }
        Ok(())
    }

    fn reload(&mut self, _: Instant) {
        let is_enforcing = self.access.is_enforcing();
        if std::mem::replace(&mut self.checker.is_enforcing, is_enforcing) != is_enforcing {
            self.forget_rights();
        }
    }

    fn dismissal(&self) -> Option<Close> {
        self.is_dismissed.then(unacknowledged)
    }
}
