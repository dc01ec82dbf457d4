//! Names what an application does wrong, and the setting that mends it.
//!
//! Each connection is watched from a [`Post`], which writes what it sees in notes of its own. Once a
//! second, and before a page is written, the notes go into the [`Ledger`]. The [`rules`] read that,
//! and [`Cases`] turns what they say into findings with a start and an end.

mod allowance;
mod cases;
mod exposition;
mod ledger;
mod notes;
mod recent;
mod report;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Instant, SystemTime};

use super::{Feature, FilterSettings};
use crate::admin::status::Status;
use crate::admin::{Page, Report};
use crate::lock::lock;
use crate::metrics::Metrics;
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::session::filter::{Attached, Filter};
use crate::wire::Api;
use allowance::Allowance;
use cases::Cases;
use ledger::Ledger;
use notes::Inbox;
use watch::Post;

const CROWD: usize = 64;

/// A client id, topic or group, with nothing in it that could steer a terminal.
type Name = Arc<str>;

#[derive(Debug, Default)]
pub(super) struct Doctor {
    /// Known from the first connection on. It is weak because its rules hold this filter.
    shared: OnceLock<Weak<Shared>>,
    inbox: Inbox,
    /// Connections since the inbox was last emptied.
    arrivals: AtomicUsize,
    /// No thread that relays takes this lock.
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    ledger: Ledger,
    cases: Cases,
    /// Pays for the ledger.
    allowance: Option<Allowance>,
}

impl Doctor {
    /// Takes in every connection's notes, and applies the rules.
    fn examine(&self, now: Instant) -> MutexGuard<'_, State> {
        let mut guard = lock(&self.state);
        let Some(shared) = self.shared.get().and_then(Weak::upgrade) else { return guard };
        let State { ledger, cases, allowance } = &mut *guard;
        let allowance = self.take_in(ledger, allowance, &shared, now);
        let open = shared.registry.connections.iter().filter_map(|connection| {
            let oldest = connection.oldest().map(|(slot, _)| Api::in_slot(slot));
            Some((connection.client_id.get()?.clone(), oldest == Some(Api::FETCH)))
        });
        ledger.count_connections(open, now);
        if shared.cluster.brokers().iter().any(|it| it.is_listed() && it.failure().is_some()) {
            ledger.outage_at = Some(now);
        }
        ledger.is_final = shared.rules().1.shutting_down;
        ledger.advance(now);
        cases.update(rules::symptoms(ledger, now), now, SystemTime::now());
        ledger.make_room(allowance, now);
        guard
    }

    fn take_in<'a>(
        &self,
        ledger: &mut Ledger,
        allowance: &'a mut Option<Allowance>,
        shared: &Shared,
        now: Instant,
    ) -> &'a mut Allowance {
        let allowance = allowance.get_or_insert_with(|| Allowance::for_ledger(&shared.memory));
        self.arrivals.store(0, Relaxed);
        for notes in self.inbox.take() {
            self.inbox.dropped.add(notes.allowance.refusals());
            ledger.absorb(&notes, &shared.cluster.topics, allowance, now);
        }
        allowance
    }

    /// Thousands of clients may arrive between two ticks, and the heap would keep the size that
    /// their notes had all together.
    fn keep_up_with_crowd(self: &Arc<Self>, shared: &Arc<Shared>) {
        if self.arrivals.fetch_add(1, Relaxed) + 1 == CROWD
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (doctor, shared) = (self.clone(), shared.clone());
            runtime.spawn_blocking(move || {
                let State { ledger, allowance, .. } = &mut *lock(&doctor.state);
                doctor.take_in(ledger, allowance, &shared, Instant::now());
            });
        }
    }

    fn fill(&self, status: &mut Status, now: Instant) {
        let state = self.examine(now);
        status.findings = state.cases.findings(now);
        report::describe(&state.ledger, status, now);
    }
}

impl Feature for Doctor {
    fn configure(&self, _: &FilterSettings) {}

    fn tick(&self, now: Instant) {
        drop(self.examine(now));
    }
}

impl Report for Doctor {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        let mut status = Status::default();
        self.fill(&mut status, Instant::now());
        exposition::write(page, &status);

        let state = lock(&self.state);
        page.counter("weir_findings_begun_total", "Findings of the doctor that have begun.");
        for (rule, count) in state.cases.begun() {
            page.sample(&[("rule", rule.name())], count);
        }
        let allowance = state.allowance.as_ref();
        page.gauge("weir_doctor_memory_bytes", "Memory for what the doctor knows of clients.");
        page.sample(&[], allowance.map_or(0, Allowance::used_by_all));
        page.counter("weir_doctor_dropped_total", "What the doctor had no memory to note.");
        page.sample(&[], self.inbox.dropped.get() + allowance.map_or(0, Allowance::refusals));
    }

    fn write_status(&self, status: &mut Status) {
        self.fill(status, Instant::now());
    }
}

impl Filter for Doctor {
    fn wants(&self, _: Api) -> bool {
        true
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Box<dyn Attached> {
        self.shared.get_or_init(|| Arc::downgrade(shared));
        self.keep_up_with_crowd(shared);
        Box::new(Post::new(notes::Notebook::new(self, shared.clone(), connection.clone()), now))
    }
}
