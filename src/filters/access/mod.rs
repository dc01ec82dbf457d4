//! `--access-rules`: each principal gets only its own topics, groups and transactional ids.
//!
//! `ruling` says what each API needs, and `guard` applies that to a connection. The refused parts
//! are cut from a request (`request`), and their errors are added to its reply (`reply`).

mod checker;
mod fetch;
mod guard;
mod needs;
mod produce;
mod reply;
mod request;
mod rules;
mod ruling;
#[cfg(test)]
mod tests;
mod topics;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Context, Result};
use hyper::StatusCode;
use tracing::warn;

use super::{Feature, FilterSettings};
use crate::admin::{Answer, Call, Page, Report};
use crate::log_limit::LogLimit;
use crate::metrics::{ByApi, Metrics};
use crate::net::secrets::{Files, Live, Watcher};
use crate::printable::printable;
use crate::registry::{ANONYMOUS, ConnectionMetrics};
use crate::session::Shared;
use crate::session::filter::{Attached, Filter};
use crate::setting::Reloads;
use crate::wire::Api;
use checker::{Checker, Findings};
use guard::Guard;
use needs::Ledger;
use rules::{Right, Rules};
use topics::Cursors;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Access rules")]
pub(super) struct AccessSettings {
    /// Allow each principal only what this TOML file says. Changes to it apply within seconds
    #[arg(long, value_name = "FILE")]
    access_rules: Option<PathBuf>,

    /// With `report`, refuse nothing: only log, and learn the rules for `weir doctor --rules`
    #[arg(long, value_name = "MODE", default_value = "enforce", ignore_case = true, add = Reloads)]
    access_mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Mode {
    Enforce,
    Report,
}

#[derive(Debug, Default)]
pub(super) struct Access {
    rules: Option<Live<Arc<Rules>>>,
    only_reports: AtomicBool,
    ledger: Ledger,
    cursors: Cursors,
    refused: ByApi,
    reported: ByApi,
    log: LogLimit<100>,
}

impl Access {
    pub fn new(settings: &AccessSettings, watcher: &mut Watcher) -> Result<Self> {
        let Some(path) = settings.access_rules.clone() else { return Ok(Self::default()) };
        let load = move |files: &mut Files| {
            let rules = Rules::parse(&files.read(&path)?).context(path.display().to_string())?;
            if rules.count() == 0 {
                warn!("{} has no rule, so it allows nothing", path.display());
            }
            Ok(Arc::new(rules))
        };
        Ok(Self { rules: Some(watcher.load("the access rules", load)?), ..Self::default() })
    }

    fn is_on(&self) -> bool {
        self.rules.is_some() || self.only_reports.load(Relaxed)
    }

    fn is_enforcing(&self) -> bool {
        self.rules.is_some() && !self.only_reports.load(Relaxed)
    }

    fn report(&self, api: Api, found: &Findings, checker: &Checker, client: &ConnectionMetrics) {
        let (counters, verb) = match checker.is_enforcing {
            true => (&self.refused, "refused"),
            false => (&self.reported, "would refuse"),
        };
        counters.add_many(api, found.refusals);
        let principal = client.principal().unwrap_or(ANONYMOUS);
        for (right, name) in &found.noted {
            let Some(left_out) = checker.needs.log.admit(checker.now) else { continue };
            if self.log.admit(checker.now).is_none() {
                continue;
            }
            let what = match (right, printable(name)) {
                (Right::Cluster, _) => "the cluster".to_owned(),
                (Right::Groups, name) => format!("group {name}"),
                (Right::Transactions, name) => format!("transactional id {name}"),
                (_, name) if name.is_empty() => "a producer that may write to no topic".to_owned(),
                (_, name) => format!("topic {name}"),
            };
            let fix = match needs::rule_for(principal, *right, name) {
                Some(rule) if *right == Right::Describe => {
                    format!(": add {rule} (or read or write, if it needs more)")
                }
                Some(rule) => format!(": add {rule}"),
                None => format!(": add a rule with `{}`", right.label()),
            };
            let (peer, client_id) = (client.peer, client.client_id.get().map(|id| &**id));
            let principal = &*printable(principal.as_bytes());
            warn!(principal, %peer, client_id, left_out, "the access rules {verb} {api} for {what}{fix}");
        }
    }
}

impl Feature for Access {
    fn configure(&self, settings: &FilterSettings) {
        self.only_reports.store(settings.access.access_mode == Mode::Report, Relaxed);
    }
}

impl Filter for Access {
    fn wants(&self, _: Api) -> bool {
        self.is_on()
    }

    fn is_guard(&self) -> bool {
        self.is_enforcing()
    }

    fn hides(&self, api: Api) -> bool {
        self.is_enforcing() && ruling::of(api, 0).is_none()
    }

    fn last_version(&self, api: Api) -> i16 {
        api.last_laid_out().filter(|_| self.is_enforcing()).unwrap_or(i16::MAX)
    }

    fn attach(
        self: Arc<Self>,
        shared: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        now: Instant,
    ) -> Box<dyn Attached> {
        Box::new(Guard::new(self, shared.clone(), connection.clone(), now))
    }
}

impl Report for Access {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        page.gauge("weir_access_rules", "Rules in --access-rules.");
        self.rules.iter().for_each(|rules| page.sample(&[], rules.get().count()));
        page.counter("weir_access_refusals_total", "Names that the access rules refused.");
        page.by_api(&self.refused);
        page.counter(
            "weir_access_reported_total",
            "Names that the access rules would have refused, but for --access-mode report.",
        );
        page.by_api(&self.reported);
    }

    fn routes(&self) -> &'static [&'static str] {
        &["/rules"]
    }

    fn answer(self: Arc<Self>, call: Call<'_>) -> Answer {
        if !call.is_local && !call.remote_status {
            let why = "/rules is for loopback only: run weir with --admin-remote-status";
            Answer::text(StatusCode::FORBIDDEN, why)
        } else if !self.is_on() {
            let why = "weir learns rules only with --access-mode report or --access-rules";
            Answer::text(StatusCode::CONFLICT, why)
        } else {
            Answer::Slow(Box::new(move || self.ledger.to_rules()))
        }
    }
}
