//! Holds one client's needs against its rights.

use std::sync::Arc;
use std::time::Instant;

use super::needs::Needs;
use super::rules::{Right, Rights};
use crate::cluster::Lookup;
use crate::session::Shared;
use crate::wire::ErrorCode;

/// Only so many of a request's refusals are logged. All are counted.
const MOST_NOTED: usize = 4;
/// Longer than any topic's name.
const LONGEST_NOTED: usize = 255;

/// What a request wants to do with a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Use {
    Write,
    Read,
    /// Learn a topic's partitions and offsets.
    See,
    /// Read a topic's configuration.
    Configs,
    Alter,
    Group,
    Transaction,
    Cluster,
}

impl Use {
    /// The rights that each allow it, the least first.
    fn rights(self) -> &'static [Right] {
        match self {
            Self::Write => &[Right::Write],
            Self::Read => &[Right::Read],
            Self::See => &[Right::Describe, Right::Read, Right::Write, Right::Manage],
            Self::Configs => &[Right::Describe, Right::Manage],
            Self::Alter => &[Right::Manage],
            Self::Group => &[Right::Groups],
            Self::Transaction => &[Right::Transactions],
            Self::Cluster => &[Right::Cluster],
        }
    }

    pub fn least_right(self) -> Right {
        self.rights()[0]
    }

    fn refusal(self) -> ErrorCode {
        match self {
            Self::Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            Self::Transaction => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            Self::Cluster => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            _ => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        }
    }
}

/// The code with which a need is refused.
pub(super) type Permission = Result<(), ErrorCode>;

/// What came up while one request was checked. It is checked again if it has to wait.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub refusals: u64,
    /// The first few, each with the right that it lacked.
    pub noted: Vec<(Right, Box<[u8]>)>,
    /// The cluster is being asked for the name of some topic.
    pub awaits_name: bool,
}

#[derive(Debug)]
pub(super) struct Checker {
    pub shared: Arc<Shared>,
    pub rights: Rights,
    /// Otherwise everything is permitted, and refusals are only found.
    pub is_enforcing: bool,
    pub needs: Arc<Needs>,
    pub findings: Findings,
    pub now: Instant,
}

impl Checker {
    /// Neither records a need nor finds a refusal, as for the entries of a list.
    pub fn allows(&self, usage: Use, name: &[u8]) -> bool {
        !self.is_enforcing || self.has(usage, name)
    }

    pub fn check(&mut self, usage: Use, name: &[u8]) -> Permission {
        self.needs.record(usage, name);
        if self.has(usage, name) { Ok(()) } else { self.refuse(usage, name) }
    }

    pub fn check_id(&mut self, usage: Use, id: [u8; 16]) -> Permission {
        match self.name_of(id) {
            Some(name) => self.check(usage, &name),
            None if self.is_enforcing => Err(ErrorCode::UNKNOWN_TOPIC_ID),
            None => Ok(()),
        }
    }

    /// As Kafka does, this asks for the right to write to any topic at all.
    pub fn check_idempotence(&mut self) -> Permission {
        if self.rights.has_any(Right::Write) {
            return Ok(());
        }
        self.refuse(Use::Write, b"").map_err(|_| ErrorCode::CLUSTER_AUTHORIZATION_FAILED)
    }

    pub fn name_of(&mut self, id: [u8; 16]) -> Option<Arc<[u8]>> {
        match self.shared.cluster.catalog.look_up(id, self.now) {
            Lookup::Named(name) => return Some(name),
            Lookup::Pending => self.findings.awaits_name = true,
            Lookup::Missing => {}
        }
        None
    }

    /// A broker would read a name that is not UTF-8 as another, so no rule covers it.
    fn has(&self, usage: Use, name: &[u8]) -> bool {
        let has = |name| usage.rights().iter().any(|&right| self.rights.has(right, name));
        str::from_utf8(name).is_ok_and(has)
    }

    fn refuse(&mut self, usage: Use, name: &[u8]) -> Permission {
        self.findings.refusals += 1;
        if self.findings.noted.len() < MOST_NOTED {
            let name = name.get(..LONGEST_NOTED).unwrap_or(name);
            self.findings.noted.push((usage.least_right(), name.into()));
        }
        if self.is_enforcing { Err(usage.refusal()) } else { Ok(()) }
    }
}
