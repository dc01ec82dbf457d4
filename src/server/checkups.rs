//! Keeps weir's work on a broker in step with the broker, however many clients wait for it.
//!
//! A checkup is one probe, whose outcome every waiting client shares. While a broker is in doubt,
//! its clients wait for a checkup and do not dial.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until};

use super::Server;
use crate::address::HostPort;
use crate::cluster::Broker;
use crate::lock::lock;
use crate::metrics::CloseReason;
use crate::session::Close;

/// A broker that leaves a checkup unanswered for this long is in doubt.
pub(super) const SILENCE: Duration = Duration::from_secs(2);
/// Bounds the handshakes and logins that a crowd can spend before the first of them has failed.
const MOST_DIALS_AT_ONCE: usize = 64;
/// Between failed checkups. Clients wait this out, so it also paces those that retry at once.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

type Outcome = Result<(), Close>;

/// By address, so that a broker which has moved starts afresh.
#[derive(Debug, Default)]
pub(super) struct Checkups(Mutex<HashMap<HostPort, Arc<Chart>>>);

#[derive(Debug)]
struct Chart {
    dials: Arc<Semaphore>,
    history: Mutex<History>,
}

#[derive(Debug, Default)]
struct History {
    /// When the checkup under way began or will begin, and where its outcome will appear.
    current: Option<(Instant, watch::Receiver<Option<Outcome>>)>,
    /// When the last one ended, and why it failed if it did.
    last: Option<(Instant, Option<CloseReason>)>,
    pause: Duration,
}

/// What checkups have shown of a broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    /// It has answered, if only to refuse a login, or it has never been asked.
    Alive,
    /// A checkup has only just begun.
    Unknown,
    Silent,
    Unreachable,
}

impl Server {
    /// Waits for leave to dial `broker`, which lasts until the permit is dropped.
    pub(super) async fn turn_to_dial(
        self: &Arc<Self>,
        broker: &Arc<Broker>,
    ) -> Result<Option<OwnedSemaphorePermit>, Close> {
        loop {
            if self.is_in_doubt(broker) {
                self.check_up(broker).await?;
            }
            let permit = self.chart(broker).dials.clone().acquire_owned().await.ok();
            // The dials ahead in the queue may have failed.
            if !self.is_in_doubt(broker) {
                return Ok(permit);
            }
        }
    }

    pub(super) fn is_in_doubt(&self, broker: &Broker) -> bool {
        broker.failure().is_some() || self.condition(broker) == Condition::Silent
    }

    pub(super) fn condition(&self, broker: &Broker) -> Condition {
        let chart = self.chart(broker);
        let history = lock(&chart.history);
        match (&history.current, history.last) {
            (_, Some((_, Some(CloseReason::BrokerUnreachable)))) if broker.failure().is_some() => {
                Condition::Unreachable
            }
            (Some((began, _)), _) if began.elapsed() >= SILENCE => Condition::Silent,
            (Some(_), _) => Condition::Unknown,
            (None, _) => Condition::Alive,
        }
    }

    /// Waits for the outcome of the checkup under way, or of a new one.
    pub(super) async fn check_up(self: &Arc<Self>, broker: &Arc<Broker>) -> Outcome {
        let mut outcome = self.begin_checkup(broker);
        let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|seen| seen.clone());
        let outcome =
            outcome.unwrap_or(Err(Close::new(CloseReason::Shutdown, "weir is shutting down")));
        // The checkup may have been begun for a seed at the same address.
        broker.record(&outcome);
        outcome
    }

    /// Begins a checkup without waiting for it, unless one has ended within `period`.
    pub(super) fn suspect(self: &Arc<Self>, broker: &Arc<Broker>, period: Duration) {
        let last = lock(&self.chart(broker).history).last;
        if last.is_none_or(|(ended, _)| ended.elapsed() >= period) {
            self.begin_checkup(broker);
        }
    }

    fn begin_checkup(self: &Arc<Self>, broker: &Arc<Broker>) -> watch::Receiver<Option<Outcome>> {
        let chart = self.chart(broker);
        let mut history = lock(&chart.history);
        if let Some((_, outcome)) = &history.current {
            return outcome.clone();
        }
        let now = Instant::now();
        let begins = history.last.map_or(now, |(ended, _)| now.max(ended + history.pause));
        let (publish, outcome) = watch::channel(None);
        history.current = Some((begins, outcome.clone()));

        // It has a task of its own, so that it outlasts the clients that give up on it.
        let (server, broker, chart) = (self.clone(), broker.clone(), chart.clone());
        tokio::spawn(async move {
            if begins > now {
                sleep_until(begins).await;
            }
            let outcome = server.probe(broker).await.map(drop);
            lock(&chart.history).end(&outcome);
            publish.send_replace(Some(outcome));
        });
        outcome
    }

    fn chart(&self, broker: &Broker) -> Arc<Chart> {
        let (address, mut charts) = (broker.address(), lock(&self.checkups.0));
        if let Some(chart) = charts.get(&address) {
            return chart.clone();
        }
        let cluster = &self.shared.cluster;
        let brokers = cluster.brokers();
        let in_use: Vec<_> = brokers.iter().chain(cluster.seeds()).map(|b| b.address()).collect();
        charts.retain(|address, _| in_use.contains(address));
        let dials = Arc::new(Semaphore::new(MOST_DIALS_AT_ONCE));
        charts
            .entry(address)
            .or_insert(Arc::new(Chart { dials, history: Mutex::default() }))
            .clone()
    }
}

impl History {
    fn end(&mut self, outcome: &Outcome) {
        self.current = None;
        self.last = Some((Instant::now(), outcome.as_ref().err().map(|close| close.reason)));
        self.pause = match outcome {
            Ok(()) => Duration::ZERO,
            Err(_) => (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
        };
    }
}
