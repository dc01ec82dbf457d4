//! Keeps the list of brokers and the readiness current, over one connection of weir's own.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Server;
use super::probe::{Probe, map_advice, summarise};
use crate::cluster::Broker;
use crate::metrics::CloseReason;
use crate::net::login::Grant;
use crate::net::race::first_success;
use crate::session::Close;

/// Between two questions while clients are busy. It doubles while they are not.
const REFRESH: Duration = Duration::from_secs(3);
const IDLE_REFRESH: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Between two connections, once weir has nothing new to expect of them.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// News cuts a pause short, but not below this.
const SHORTEST_CUT_PAUSE: Duration = Duration::from_secs(1);
/// A broker that wants a login logs each refused Metadata as a failed one, so ask it seldom.
const LONGEST_WAIT_TO_ASK_AGAIN: Duration = Duration::from_secs(600);

/// How long discovery leaves the brokers alone.
#[derive(Debug, Default)]
struct Pace {
    /// From the start of one watch to the next, which grows while watches end early.
    spacing: Duration,
    /// When the failures began, and the last wait after one.
    outage: Option<(Instant, Duration)>,
    /// When brokers that want a login are next asked for Metadata, and the wait before that.
    next_question: Option<(Instant, Duration)>,
}

impl Server {
    pub(super) async fn discover(&self) -> Infallible {
        let mut pace = Pace::default();
        loop {
            let pause = match self.find_broker_to_watch().await {
                Ok(probe) => {
                    let began = Instant::now();
                    self.watch(probe, &mut pace).await;
                    pace.after_watch(began.elapsed())
                }
                Err(why) => {
                    self.readiness.set(Err(why));
                    // Copies of weir that lost Kafka together should not return together.
                    pace.after_failure(Instant::now()).mul_f64(1.0 - fastrand::f64() / 4.0)
                }
            };
            let news = async {
                sleep(SHORTEST_CUT_PAUSE).await;
                self.shared.cluster.news.notified().await;
            };
            let _ = timeout(pause, news).await;
        }
    }

    /// Clients are sent to the addresses that the cluster names, so one of those must answer. A
    /// seed may be only a load balancer or a port-forward.
    async fn find_broker_to_watch(&self) -> Result<Probe, String> {
        let cluster = &self.shared.cluster;
        let mut candidates = cluster.bootstrap_candidates();
        candidates.sort_by_cached_key(|broker| (broker.failure().is_some(), broker.id.is_none()));
        let mut first = self.first_to_answer(candidates).await.map_err(|why| why.to_string())?;

        let mut named = cluster.listed_brokers();
        if let Some(same) = named.iter().find(|broker| broker.address() == first.address) {
            same.note_reached();
            first.broker = same.clone();
            return Ok(first);
        }
        let Some(example) = named.first().map(|broker| broker.address()) else { return Ok(first) };
        // Only a client can bring a newer list, and an unready weir may be sent none.
        let may_be_outdated =
            cluster.needs_client_login.load(Relaxed) && named.iter().any(|b| b.was_reached());
        named.sort_by_cached_key(|broker| broker.failure().is_some());
        match self.first_to_answer(named).await {
            Ok(probe) => Ok(probe),
            Err(_) if may_be_outdated => Ok(first),
            Err(why) => {
                let seed = first.address;
                let cause = format!("{seed} answers, but no broker that it names does: {why}");
                let needs_map =
                    why.reason == CloseReason::BrokerUnreachable && self.dialer.is_direct(&example);
                Err(if needs_map { format!("{cause}. {}", map_advice(&example)) } else { cause })
            }
        }
    }

    pub(super) async fn first_to_answer(&self, brokers: Vec<Arc<Broker>>) -> Result<Probe, Close> {
        let probes: Vec<_> = brokers.into_iter().map(|broker| self.probe(broker)).collect();
        first_success(probes).await.map_err(summarise)
    }

    /// Asks one broker again and again, until it fails or weir's login there runs out. A broker
    /// that wants a client's login takes no second question, so its connection is only held open.
    async fn watch(&self, mut probe: Probe, pace: &mut Pace) {
        let Grant { since, lifetime } = probe.dialled.grant;
        let traffic = || self.shared.metrics.traffic.to_broker.get();
        let (mut refresh, mut traffic_before) = (REFRESH, traffic());
        loop {
            let wait = if probe.names_brokers { refresh } else { pace.hold() };
            if !self.hold(&mut probe, Instant::now() + wait).await
                || lifetime.is_some_and(|lifetime| since.elapsed() > lifetime / 2)
                || !(probe.names_brokers || pace.may_ask_again(Instant::now()))
            {
                return;
            }
            let outcome = self.ask_for_brokers(&mut probe).await;
            probe.broker.record(&outcome);
            if outcome != Ok(true) {
                return;
            }
            pace.next_question = None;
            let is_idle = std::mem::replace(&mut traffic_before, traffic()) == traffic_before;
            refresh = if is_idle { (refresh * 2).min(IDLE_REFRESH) } else { REFRESH };
        }
    }

    /// Returns false as soon as the connection no longer vouches for the cluster.
    async fn hold(&self, probe: &mut Probe, until: Instant) -> bool {
        let (cluster, mut byte) = (&self.shared.cluster, [0]);
        loop {
            self.readiness.set(cluster.trouble().map_or(Ok(()), |why| Err(why.to_string())));
            tokio::select! {
                () = sleep_until(until) => return true,
                _ = probe.dialled.stream.io().read(&mut byte) => return false,
                () = cluster.news.notified() => {}
            }
            let named = cluster.listed_brokers();
            if !named.is_empty() && named.iter().all(|broker| broker.address() != probe.address) {
                return false;
            }
        }
    }
}

impl Pace {
    fn after_watch(&mut self, lasted: Duration) -> Duration {
        self.outage = None;
        self.spacing = match lasted >= LONGEST_PAUSE {
            true => Duration::ZERO,
            false => (self.spacing * 2).clamp(FIRST_RETRY, LONGEST_PAUSE),
        };
        self.spacing.saturating_sub(lasted).max(FIRST_RETRY)
    }

    /// A short outage is followed closely, and a long one at a distance.
    fn after_failure(&mut self, now: Instant) -> Duration {
        self.spacing = Duration::ZERO;
        let (began, last) = self.outage.unwrap_or((now, Duration::ZERO));
        let longest = ((now - began) / 4).clamp(REFRESH, LONGEST_PAUSE);
        self.outage.insert((began, (last * 2).clamp(FIRST_RETRY, longest))).1
    }

    /// How long to hold a connection that cannot be asked. The first refusal may have come from a
    /// broker that was restarting, so it is put to the test soon.
    fn hold(&self) -> Duration {
        if self.next_question.is_some() { LONGEST_PAUSE } else { REFRESH }
    }

    fn may_ask_again(&mut self, now: Instant) -> bool {
        let (due, wait) = self.next_question.unwrap_or((now, REFRESH));
        if now >= due {
            let wait = (wait * 4).min(LONGEST_WAIT_TO_ASK_AGAIN);
            self.next_question = Some((now + wait, wait));
        }
        now >= due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_long_outage_costs_about_three_tries_a_minute() {
        let (mut pace, began) = (Pace::default(), Instant::now());
        let (mut now, mut tries) = (began, 0);
        while now < began + HOUR {
            now += pace.after_failure(now);
            tries += 1;
        }
        assert!((180..200).contains(&tries), "{tries}");
    }

    #[test]
    fn a_broker_that_hangs_up_at_once_costs_about_three_connections_a_minute() {
        let (mut pace, mut elapsed, mut connections) = (Pace::default(), Duration::ZERO, 0);
        while elapsed < HOUR {
            elapsed += pace.after_watch(Duration::ZERO);
            connections += 1;
        }
        assert!((180..200).contains(&connections), "{connections}");
    }
}
