//! A line in the making: what has been seen of one request and its reply.
//!
//! It takes names, counts and error codes from landmarks, and so never holds a record or a secret.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use tokio::sync::OwnedSemaphorePermit;

use super::Tap;
use super::watcher::{Watcher, fits};
use crate::admin::exchange::{Exchange, Outcome, Selection};
use crate::printable::printable;
use crate::registry::{ANONYMOUS, ConnectionMetrics};
use crate::session::filter::Request;
use crate::wire::{Api, BatchHead, ErrorCode};

/// Beyond this many, a name is kept only as the first that fits some watcher's patterns.
const MOST_NAMES: usize = 32;
const MOST_ERRORS: usize = 16;

#[derive(Debug)]
pub(super) struct Draft {
    pub api: Api,
    pub reply_bytes: usize,
    version: i16,
    client_id: Box<str>,
    request_bytes: usize,
    began: Instant,
    records: u64,
    topics: Names,
    groups: Names,
    errors: Vec<i16>,
    /// Those that had asked for this client and API when the request came.
    watchers: Vec<Arc<Watcher>>,
    memory: OwnedSemaphorePermit,
}

#[derive(Debug, Default)]
struct Names {
    kept: Vec<String>,
    has_more: bool,
}

impl Draft {
    /// `None` if nobody watches for this request, or there is no memory for its line.
    pub fn begin(tap: &Tap, request: &Request<'_>) -> Option<Self> {
        let (head, client_id) = (&request.head, printable(request.head.client_id));
        let watchers = Some(tap.watchers_of(head.api, &client_id)).filter(|all| !all.is_empty())?;
        let Some(memory) = charge(tap, size_of::<Self>() + client_id.len()) else {
            watchers.iter().for_each(|watcher| offer(tap, watcher, None));
            return None;
        };
        Some(Self {
            api: head.api,
            reply_bytes: 0,
            version: head.version,
            client_id,
            request_bytes: request.size,
            began: request.now,
            records: 0,
            topics: Names::default(),
            groups: Names::default(),
            errors: Vec::new(),
            watchers,
            memory,
        })
    }

    pub fn add_topic(&mut self, tap: &Tap, name: String) {
        let memory = self.topics.add(tap, name, &self.watchers, |selection| &selection.topics);
        memory.into_iter().for_each(|memory| self.memory.merge(memory));
    }

    pub fn add_group(&mut self, tap: &Tap, name: String) {
        let memory = self.groups.add(tap, name, &self.watchers, |selection| &selection.groups);
        memory.into_iter().for_each(|memory| self.memory.merge(memory));
    }

    /// A transaction's marker is no record to the application.
    pub fn add_batch(&mut self, head: BatchHead) {
        self.records += if head.is_control() { 0 } else { head.records.max(0) as u64 };
    }

    pub fn add_error(&mut self, code: i16) {
        if code != 0 && !self.errors.contains(&code) && self.errors.len() < MOST_ERRORS {
            self.errors.push(code);
        }
    }

    /// Sends the line to each watcher that it suits.
    pub fn finish(self, outcome: Outcome, tap: &Tap, connection: &ConnectionMetrics) {
        let has_failed = outcome == Outcome::Closed || !self.errors.is_empty();
        let suits = |watcher: &&Arc<Watcher>| {
            let Selection { topics, groups, errors, .. } = &watcher.selection;
            (has_failed || !errors) && self.topics.suit(topics) && self.groups.suit(groups)
        };
        let mut line = None;
        for watcher in self.watchers.iter().filter(suits) {
            let line = line.get_or_insert_with(|| self.line(outcome, connection));
            let asked_for = self.groups.first_that_fits(&watcher.selection.groups);
            line.group = asked_for.or(self.groups.kept.first()).cloned();
            offer(tap, watcher, Some(line));
        }
    }

    fn line(&self, outcome: Outcome, connection: &ConnectionMetrics) -> Exchange {
        let took = self.began.elapsed();
        let has_records = matches!(self.api, Api::PRODUCE | Api::FETCH | Api::SHARE_FETCH);
        Exchange {
            time: humantime::format_rfc3339_millis(SystemTime::now() - took).to_string(),
            client_id: self.client_id.to_string(),
            principal: connection.printable_principal().unwrap_or_else(|| ANONYMOUS.into()),
            connection: connection.id,
            broker: connection.broker.get().copied(),
            api: self.api.to_string(),
            version: self.version,
            topics: self.topics.kept.clone(),
            more_topics: self.topics.has_more,
            group: None,
            records: has_records.then_some(self.records),
            bytes: (self.request_bytes + self.reply_bytes) as u64,
            request_bytes: self.request_bytes as u64,
            reply_bytes: self.reply_bytes as u64,
            seconds: took.as_micros() as f64 / 1e6,
            errors: self.errors.iter().map(|&code| ErrorCode(code).to_string()).collect(),
            outcome,
        }
    }
}

impl Names {
    /// Returns the memory that the name takes, if it is new and kept.
    fn add(
        &mut self,
        tap: &Tap,
        name: String,
        watchers: &[Arc<Watcher>],
        patterns_of: fn(&Selection) -> &Vec<String>,
    ) -> Option<OwnedSemaphorePermit> {
        if name.is_empty() || self.kept.contains(&name) {
            return None;
        }
        let mut patterns = watchers.iter().map(|watcher| patterns_of(&watcher.selection));
        let is_wanted = self.kept.len() < MOST_NAMES
            || patterns.any(|patterns| fits(patterns, &name) && !self.suit(patterns));
        let memory = is_wanted.then(|| charge(tap, size_of::<String>() + name.len())).flatten();
        match memory {
            Some(_) => self.kept.push(name),
            None => self.has_more = true,
        }
        memory
    }

    fn first_that_fits(&self, patterns: &[String]) -> Option<&String> {
        self.kept.iter().find(|name| fits(patterns, name))
    }

    fn suit(&self, patterns: &[String]) -> bool {
        patterns.is_empty() || self.first_that_fits(patterns).is_some()
    }
}

fn charge(tap: &Tap, bytes: usize) -> Option<OwnedSemaphorePermit> {
    tap.draft_memory.clone().try_acquire_many_owned(bytes as u32).ok()
}

fn offer(tap: &Tap, watcher: &Watcher, line: Option<&Exchange>) {
    if watcher.offer(line) {
        tap.lost_lines.fetch_add(1, Relaxed);
    }
}
