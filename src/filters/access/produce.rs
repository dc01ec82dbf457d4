//! Checks a Produce of any size as it streams.
//!
//! A later topic's name arrives after the request's length and earlier records have gone out, so
//! that topic cannot be cut. Its partitions get numbers that no topic has. The broker therefore
//! stores none of their records, and the reply is given the true numbers and the refusal.

use super::checker::{Checker, Permission, Use};
use crate::session::filter::{Patch, Request};
use crate::wire::{ErrorCode, FieldName, Landmark, ReadError, Subject};

const TRANSACTIONS_SINCE: i16 = 3;
const TOPIC_IDS_SINCE: i16 = 13;
/// A request up to this size is held, so that a refused part never leaves weir.
const SMALL: usize = 64 * 1024;

/// The bits of a masked number: this flag, the refusal's place in [`CODES`], and the true number.
const MASKED: i32 = 1 << 30;
const CODE_SHIFT: i32 = 28;
const TRUE_NUMBER: i32 = (1 << CODE_SHIFT) - 1;
const CODES: [ErrorCode; 3] = [
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
    ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    ErrorCode::UNKNOWN_TOPIC_ID,
];

/// What the start of a Produce shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    /// It has one topic, which is allowed.
    Allowed,
    /// It is small, or something in it is refused.
    BestHeld,
    Large,
}

/// One connection's Produce requests.
#[derive(Debug)]
pub(super) struct Producing {
    /// The name or id of the last topic that was allowed. Most requests repeat it.
    last_allowed: Option<Box<[u8]>>,
    /// Of the request that is streaming, and of the topic that it has reached.
    transaction: Permission,
    topic: Permission,
    pub has_masked: bool,
}

impl Producing {
    pub fn new() -> Self {
        Self { last_allowed: None, transaction: Ok(()), topic: Ok(()), has_masked: false }
    }

    pub fn forget_rights(&mut self) {
        self.last_allowed = None;
    }

    pub fn judge(
        &mut self,
        request: &Request<'_>,
        checker: &mut Checker,
    ) -> Result<Start, ReadError> {
        let (version, mut body) = (request.head.version, request.body()?);
        let id = if version >= TRANSACTIONS_SINCE { body.string()? } else { &[] };
        let (_acks, _timeout, topics) = (body.i16()?, body.i32()?, body.count()?);
        if topics == 0 {
            return Ok(Start::BestHeld);
        }
        let has_ids = version >= TOPIC_IDS_SINCE;
        let key = if has_ids { body.take(16)? } else { body.string()? };
        let is_allowed = (id.is_empty() || checker.check(Use::Transaction, id).is_ok())
            && self.check_first(key, has_ids, checker).is_ok();
        Ok(match is_allowed {
            true if topics == 1 => Start::Allowed,
            true if request.size > SMALL || !checker.is_enforcing => Start::Large,
            _ => Start::BestHeld,
        })
    }

    fn check_first(&mut self, key: &[u8], is_id: bool, checker: &mut Checker) -> Permission {
        // The first byte keeps a name of 16 letters from passing for an id.
        let is_same = |last: &[u8]| last.split_first() == Some((&u8::from(is_id), key));
        if self.last_allowed.as_deref().is_some_and(is_same) {
            return Ok(());
        }
        match key.try_into() {
            Ok(id) if is_id => checker.check_id(Use::Write, id)?,
            _ => checker.check(Use::Write, key)?,
        }
        if checker.findings.refusals == 0 && !checker.findings.awaits_name {
            self.last_allowed = Some([&[u8::from(is_id)], key].concat().into());
        }
        Ok(())
    }

    pub fn begin_streaming(&mut self) {
        (self.transaction, self.has_masked) = (Ok(()), false);
    }

    pub fn mask(&mut self, landmark: Landmark<'_>, checker: &mut Checker) -> Option<Patch> {
        match landmark {
            Landmark::Transaction(id) if !id.is_empty() => {
                self.transaction = checker.check(Use::Transaction, id);
            }
            Landmark::Topic(name) => self.topic = checker.check(Use::Write, name),
            Landmark::TopicId(id) => self.topic = checker.check_id(Use::Write, id),
            Landmark::LongName(_) if !checker.is_enforcing => {}
            Landmark::LongName(Subject::Transaction) => self.transaction = Err(CODES[1]),
            Landmark::LongName(_) => self.topic = Err(CODES[0]),
            // A topic that is not reported has no name.
            Landmark::List { name: FieldName::TopicData, .. }
            | Landmark::Entry { about: Some(Subject::Topic) }
                if checker.is_enforcing =>
            {
                self.topic = Err(CODES[0]);
            }
            Landmark::Partition { index, .. } => {
                let code = self.transaction.and(self.topic).err()?;
                let place = CODES.iter().position(|&known| known == code).unwrap_or(0) as i32;
                self.has_masked = true;
                let masked = MASKED | (place << CODE_SHIFT) | (index & TRUE_NUMBER);
                return Some(masked.to_be_bytes().to_vec().into());
            }
            _ => {}
        }
        None
    }
}

pub(super) fn unmask(landmark: Landmark<'_>) -> Option<Patch> {
    let Landmark::Partition { index: index @ MASKED.., error } = landmark else { return None };
    let code = CODES.get(((index - MASKED) >> CODE_SHIFT) as usize).filter(|_| error != 0)?;
    Some([&(index & TRUE_NUMBER).to_be_bytes()[..], &code.0.to_be_bytes()].concat().into())
}
