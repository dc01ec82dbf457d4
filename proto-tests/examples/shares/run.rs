//! One run of a case by one route, on a fresh topic and with fresh weirs.

use std::net::SocketAddr;
use std::ops::Range;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use proto_tests::weir::Weir;

use crate::budget::{self, Reading};
use crate::cases::{Case, FLOOD, Name};
use crate::load::{Exchange, Job, Load};
use crate::rig::Rig;
use crate::{raw, real};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    FixedBudget,
    Weir,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "Direct",
            Self::FixedBudget => "Fixed budget",
            Self::Weir => "weir",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub warm_up: Duration,
    pub measured: Duration,
    pub is_traced: bool,
}

pub struct Outcome {
    pub started: Instant,
    pub measured: Range<Instant>,
    /// For each of the case's clients.
    pub exchanges: Vec<Vec<Exchange>>,
    /// Of the first weir. Empty on the direct route.
    pub budget: Vec<Reading>,
}

/// Has the JVMs compile their request path, so that the first round does not pay for it.
pub fn warm_brokers(rig: &Rig) -> Result<()> {
    let timing =
        Timing { warm_up: Duration::ZERO, measured: Duration::from_secs(2), is_traced: false };
    let cases = [Name::Many.case(), Name::Flood.case()];
    cases.iter().try_for_each(|case| run(rig, case, Route::Direct, timing).map(drop))
}

pub fn run(rig: &Rig, case: &Case, route: Route, timing: Timing) -> Result<Outcome> {
    let topic = format!("shares-{}", fastrand::u32(..));
    rig.admin.create_topic(&topic);
    let brokers = if case.is_far { rig.link.addr } else { rig.addr() };
    let weirs = start_weirs(case, route, brokers, timing.is_traced);

    let mut jobs = Vec::new();
    for client in &case.clients {
        let weir = client.weir.and_then(|index| weirs.get(index));
        let job = Job {
            bootstrap: weir.map_or(brokers, Weir::addr),
            // A broker remembers a client id's use of its quota from one run to the next.
            client_id: format!("{}-of-{topic}", client.id),
            topic: topic.clone(),
            until: Instant::now() + Duration::from_millis(200),
        };
        if let Some(quota) = case.quota {
            rig.set_quota(&job.client_id, quota)?;
        }
        if matches!(client.load, Load::CatchUp) {
            raw::flood(&Job { bootstrap: brokers, ..job.clone() }, FLOOD)?;
        }
        jobs.push(job);
    }

    // The broker's flushes would otherwise wait behind what earlier runs and builds have written.
    ensure!(Command::new("sync").status()?.success(), "sync failed");
    // The disk is still discarding the last run's topic.
    thread::sleep(Duration::from_millis(400));

    let started = Instant::now();
    let measured = started + timing.warm_up..started + timing.warm_up + timing.measured;
    let until = measured.end;
    let (exchanges, budget) = thread::scope(|scope| {
        let clients = case.clients.iter().zip(jobs);
        let running: Vec<_> = clients
            .map(|(client, job)| scope.spawn(move || client.load.run(&Job { until, ..job })))
            .collect();
        let budget = weirs.first().map(|weir| budget::follow(weir, until)).unwrap_or_default();
        let results = running.into_iter().map(|client| client.join().expect("no client panics"));
        (results.collect::<Result<Vec<_>>>(), budget)
    });
    let exchanges = exchanges?;
    for line in weirs.iter().flat_map(|weir| weir.log().lines_with(&["sized the budgets"])) {
        eprintln!("{line}");
    }

    if case.clients.iter().any(|client| client.load.is_real()) {
        real::check(&brokers.to_string(), &topic, exchanges.iter().map(Vec::len).sum())?;
    }
    rig.admin.delete_topic(&topic);
    Ok(Outcome { started, measured, exchanges, budget })
}

fn start_weirs(case: &Case, route: Route, brokers: SocketAddr, is_traced: bool) -> Vec<Weir> {
    let flags = match route {
        Route::Direct => return vec![],
        Route::FixedBudget => "--adaptive-budget=false",
        Route::Weir => case.weir_flags,
    };
    let last = case.clients.iter().filter_map(|client| client.weir).max().unwrap_or_default();
    let level = if is_traced { "--log-level trace" } else { "" };
    (0..=last).map(|_| Weir::upstream(brokers).flags(flags).flags(level).start()).collect()
}
