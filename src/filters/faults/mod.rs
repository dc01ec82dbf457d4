//! `--fault`: rehearses Kafka's failures against an application.
//!
//! No fault edits a record or invents a success, and each touches only the traffic it selects.

mod eviction;
mod failing;
mod fault;
mod plan;
mod route;
mod selector;
mod spec;
mod striking;
#[cfg(test)]
mod tests;
mod trigger;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tracing::warn;

use super::{Feature, FilterSettings};
use crate::admin::status::Status;
use crate::admin::{Answer, Call, Page, Report};
use crate::lock::lock;
use crate::log_limit::LogLimit;
use crate::metrics::Metrics;
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::session::filter::{Attached, Filter};
use crate::wire::Api;
use fault::Fault;
use spec::Spec;
use striking::Striking;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Faults, for testing applications")]
pub(super) struct FaultSettings {
    /// Inject a fault, as in 'lose-reply api=Produce nth=3'. The kinds are error, lose-reply, delay,
    /// throttle, down, freeze and rebalance (repeatable)
    #[arg(long, value_name = "FAULT")]
    fault: Vec<Spec>,

    /// Let `weir fault` and the admin port's /faults add and clear faults, from this machine only
    #[arg(long)]
    enable_faults: bool,
}

#[derive(Debug)]
pub(super) struct Faults {
    is_on: bool,
    may_change: bool,
    table: Mutex<Table>,
    log: LogLimit<20>,
}

#[derive(Debug, Default)]
struct Table {
    /// A request meets them in the order in which they were added.
    faults: Vec<Arc<Fault>>,
    last_id: u64,
}

impl Faults {
    pub fn new(settings: &FaultSettings) -> Self {
        let faults = Self {
            is_on: settings.enable_faults || !settings.fault.is_empty(),
            may_change: settings.enable_faults,
            table: Mutex::default(),
            log: LogLimit::default(),
        };
        settings.fault.iter().for_each(|spec| _ = faults.add(spec.clone()));
        faults
    }

    fn add(&self, spec: Spec) -> Arc<Fault> {
        warn!(fault = spec.text, "weir will inject a fault");
        let mut table = lock(&self.table);
        table.last_id += 1;
        let fault = Arc::new(Fault::new(table.last_id, spec, Instant::now()));
        table.faults.push(fault.clone());
        fault
    }

    /// Takes out the fault with `id`, or with `None` all, and returns them.
    fn clear(&self, id: Option<u64>) -> Vec<Arc<Fault>> {
        let mut table = lock(&self.table);
        let cleared = table.faults.extract_if(.., |fault| id.is_none_or(|id| id == fault.id));
        cleared.inspect(|fault| fault.end_outage()).collect()
    }

    fn list(&self) -> Vec<Arc<Fault>> {
        lock(&self.table).faults.clone()
    }
}

impl Feature for Faults {
    fn configure(&self, _: &FilterSettings) {}
}

impl Report for Faults {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        let now = Instant::now();
        let faults: Vec<_> = self.list().iter().map(|fault| fault.describe(now)).collect();
        page.gauge("weir_faults_live", "Injected faults that can still touch traffic.");
        page.sample(&[], faults.iter().filter(|fault| fault.live).count());
        page.counter("weir_fault_hits_total", "Times that an injected fault has struck.");
        for fault in faults {
            page.sample(&[("id", &fault.id.to_string()), ("fault", &fault.fault)], fault.hits);
        }
    }

    fn write_status(&self, status: &mut Status) {
        let (now, faults) = (Instant::now(), self.list());
        status.faults = faults.iter().map(|fault| fault.describe(now)).collect();
        let live = faults.iter().filter(|fault| fault.is_live(now));
        status.findings.splice(..0, live.map(|fault| fault.finding(now)));
    }

    fn routes(&self) -> &'static [&'static str] {
        &["/faults"]
    }

    fn answer(self: Arc<Self>, call: Call<'_>) -> Answer {
        route::answer(&self, &call)
    }
}

impl Filter for Faults {
    fn wants(&self, _: Api) -> bool {
        self.is_on
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        _: Instant,
    ) -> Box<dyn Attached> {
        Box::new(Striking::new(self, shared.clone(), connection.clone()))
    }
}
