//! A fault that has been added, and what it has done.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::spec::Spec;
use super::trigger::Score;
use crate::admin::status;
use crate::admin::usage::Finding;
use crate::lock::lock;

#[derive(Debug)]
pub(super) struct Fault {
    pub id: u64,
    pub spec: Spec,
    added: Instant,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    score: Score,
    outage_end: Option<Instant>,
}

impl Fault {
    pub fn new(id: u64, spec: Spec, now: Instant) -> Self {
        let state = Mutex::new(State { score: spec.trigger.start(), outage_end: None });
        Self { id, spec, added: now, state }
    }

    /// Counts a selected request, and returns whether that is a hit.
    pub fn fires(&self, now: Instant) -> bool {
        let state = &mut *lock(&self.state);
        let is_out = state.outage_end.is_some_and(|end| now < end);
        let fires = !is_out && self.spec.trigger.fires(&mut state.score, self.age(now));
        if fires {
            state.outage_end = self.spec.kind.outage().map(|length| now + length);
        }
        fires
    }

    /// When its outage ends, if one is going on.
    pub fn outage_end(&self, now: Instant) -> Option<Instant> {
        lock(&self.state).outage_end.filter(|&end| now < end)
    }

    pub fn end_outage(&self) {
        lock(&self.state).outage_end = None;
    }

    /// Whether it can still touch traffic.
    pub fn is_live(&self, now: Instant) -> bool {
        self.outage_end(now).is_some()
            || !self.spec.trigger.is_spent(&lock(&self.state).score, self.age(now))
    }

    pub fn describe(&self, now: Instant) -> status::Fault {
        let live = self.is_live(now);
        let Score { selected, hits, .. } = lock(&self.state).score;
        status::Fault { id: self.id, fault: self.spec.text.clone(), selected, hits, live }
    }

    /// A fault that was forgotten looks just like a sick cluster, so the doctor names it.
    pub fn finding(&self, now: Instant) -> Finding {
        let (age, hits) = (self.age(now), lock(&self.state).score.hits);
        Finding {
            rule: status::Fault::RULE.to_owned(),
            evidence: format!(
                "weir is injecting the fault '{}' (hits so far: {hits})",
                self.spec.text
            ),
            fix: "Run `weir fault clear`, or start weir without --fault.".to_owned(),
            since: humantime::format_rfc3339_seconds(SystemTime::now() - age).to_string(),
            lasted_seconds: age.as_secs_f64(),
            ..Finding::default()
        }
    }

    fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.added)
    }
}
