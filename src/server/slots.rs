//! The slots of `--max-connections`, and who must give one up when a new client finds none free.

use std::collections::HashMap;
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use slab::Slab;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::Server;
use super::checkups::{Condition, SILENCE};
use crate::cluster::{Broker, Entrance};
use crate::flow::Pause;
use crate::lock::lock;
use crate::metrics::CloseReason;
use crate::registry::{ConnectionMetrics, Stake};
use crate::session::Close;

/// New clients that may wait at once for room to be made. Each holds a descriptor.
pub(super) const MOST_WAITING: usize = 8;
/// Long enough for a checkup to find a broker silent.
const LONGEST_WAIT: Duration = SILENCE.saturating_add(Duration::from_secs(1));
const LOOK_AGAIN: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_millis(500);

/// A connection that waits for its broker is stuck once no byte has moved for this long.
const STUCK: Duration = Duration::from_secs(1);
/// The same with acks=0 records at stake, which a broker's throttle holds up unannounced.
const STUCK_WITH_RECORDS: Duration = Duration::from_secs(10);
/// How long a checkup's answer is trusted while slots are free, and while none is.
const TRUST: Duration = Duration::from_secs(10);
const TRUST_WHEN_FULL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Slots {
    free: Arc<Semaphore>,
    waiting: Semaphore,
    occupants: Mutex<Slab<Arc<Occupant>>>,
}

/// A connection that holds a slot.
#[derive(Debug)]
pub(super) struct Occupant {
    seen: Arc<ConnectionMetrics>,
    is_dismissed: AtomicBool,
    progress: Mutex<Progress>,
}

#[derive(Clone, Debug)]
struct Progress {
    phase: Phase,
    broker: Option<Arc<Broker>>,
    /// The bytes relayed both ways, and when that count or the phase was last seen to change.
    bytes: u64,
    moved_at: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The client has not begun a request.
    Mute,
    Dialling,
    Relaying,
}

/// An occupant as it stands at one moment.
struct Sighting {
    phase: Phase,
    stake: Stake,
    still_for: Duration,
    /// The broker that it waits for, if it waits for a known one.
    awaits: Option<Arc<Broker>>,
}

/// Keeps an occupant listed, and its slot taken, until it is dropped.
pub(super) struct Seat<'a> {
    slots: &'a Slots,
    key: usize,
    occupant: Arc<Occupant>,
    _slot: OwnedSemaphorePermit,
}

enum Search {
    Found(Arc<Occupant>),
    /// Some broker may be about to prove silent.
    Undecided,
    Nobody,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let (free, waiting) = (Arc::new(Semaphore::new(count)), Semaphore::new(MOST_WAITING));
        Self { free, waiting, occupants: Mutex::default() }
    }

    pub fn seat(&self, slot: OwnedSemaphorePermit, seen: Arc<ConnectionMetrics>) -> Seat<'_> {
        let progress =
            Progress { phase: Phase::Mute, broker: None, bytes: 0, moved_at: seen.opened };
        let occupant =
            Arc::new(Occupant { seen, is_dismissed: false.into(), progress: progress.into() });
        let key = lock(&self.occupants).insert(occupant.clone());
        Seat { slots: self, key, occupant, _slot: slot }
    }

    fn occupants(&self) -> Vec<Arc<Occupant>> {
        let occupants = lock(&self.occupants);
        let staying = occupants.iter().filter(|(_, one)| !one.is_dismissed.load(Acquire));
        staying.map(|(_, occupant)| occupant.clone()).collect()
    }
}

impl Server {
    /// A slot for a new client of `port`. If none is free, it is taken from a connection that has
    /// no use for it: one whose client has left or never spoke, or one stuck at a sick broker.
    pub(super) async fn take_slot(self: &Arc<Self>, port: u16) -> Option<OwnedSemaphorePermit> {
        let free = &self.slots.free;
        if let Ok(slot) = free.clone().try_acquire_owned() {
            return Some(slot);
        }
        let _waiting = self.slots.waiting.try_acquire().ok()?;
        let (wanted, began) = (self.shared.cluster.broker_at(Entrance::Port(port)), Instant::now());
        while began.elapsed() < LONGEST_WAIT {
            match self.least_needed(wanted.as_ref()) {
                Search::Found(occupant) => occupant.dismiss(),
                Search::Undecided => {}
                Search::Nobody => break,
            }
            if let Ok(slot) = timeout(LOOK_AGAIN, free.clone().acquire_owned()).await {
                return slot.ok();
            }
        }
        free.clone().try_acquire_owned().ok()
    }

    fn least_needed(self: &Arc<Self>, wanted: Option<&Arc<Broker>>) -> Search {
        let (now, mut is_undecided) = (Instant::now(), false);
        let mut stuck = Vec::new();
        let mut needless = Vec::new();
        for occupant in self.slots.occupants() {
            let Sighting { phase, stake, still_for, awaits } = occupant.sight(now);
            if stake == Stake::Nothing || (phase == Phase::Mute && still_for >= SILENCE) {
                needless.push((stake, still_for, occupant));
            } else if let Some(broker) = awaits
                // One more client of the same broker would be no better off.
                && wanted.is_none_or(|wanted| !Arc::ptr_eq(wanted, &broker))
            {
                stuck.push((broker, (stake, still_for, occupant)));
            }
        }
        if needless.is_empty() {
            let mut conditions = HashMap::new();
            for (broker, candidate @ (stake, still_for, _)) in stuck {
                let condition = *conditions
                    .entry(Arc::as_ptr(&broker))
                    .or_insert_with(|| self.examine(&broker, TRUST_WHEN_FULL, now));
                match verdict(stake, still_for, condition) {
                    Some(true) => needless.push(candidate),
                    Some(false) => {}
                    None => is_undecided = true,
                }
            }
        }
        let least =
            needless.into_iter().min_by_key(|&(stake, still_for, _)| (stake, now - still_for));
        match least {
            Some((.., occupant)) => Search::Found(occupant),
            None if is_undecided => Search::Undecided,
            None => Search::Nobody,
        }
    }

    /// A broker at its connection quota fails every checkup, and still serves the clients it has.
    fn examine(self: &Arc<Self>, broker: &Arc<Broker>, trust: Duration, now: Instant) -> Condition {
        self.suspect(broker, trust);
        let is_serving =
            now.checked_sub(SILENCE).is_some_and(|then| broker.has_replied_since(then));
        match self.condition(broker) {
            Condition::Silent | Condition::Unreachable if is_serving => Condition::Unknown,
            condition => condition,
        }
    }

    /// Notices brokers that clients give up on, and lets go of those clients once that costs
    /// nothing, so that they do not pile up here and at the broker.
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            sleep(SWEEP).await;
            let now = Instant::now();
            for occupant in self.slots.occupants() {
                let Sighting { phase, stake, still_for, awaits } = occupant.sight(now);
                let is_dialling = phase == Phase::Dialling;
                if still_for < STUCK || !(is_dialling || stake <= Stake::RequestsGivenUp) {
                    continue;
                }
                let is_sick = awaits.is_some_and(|broker| {
                    matches!(
                        self.examine(&broker, TRUST, now),
                        Condition::Silent | Condition::Unreachable
                    )
                });
                if stake == Stake::Nothing && (is_sick || (is_dialling && still_for >= SILENCE)) {
                    occupant.dismiss();
                }
            }
        }
    }
}

/// Whether a connection that waits for its broker may be closed, or `None` if that will soon show.
fn verdict(stake: Stake, still_for: Duration, broker: Condition) -> Option<bool> {
    match (stake, broker) {
        (Stake::Records, _) => {
            Some(broker == Condition::Unreachable && still_for >= STUCK_WITH_RECORDS)
        }
        (_, Condition::Alive) => Some(false),
        (_, Condition::Unknown) => None,
        (_, Condition::Silent | Condition::Unreachable) => (still_for >= STUCK).then_some(true),
    }
}

impl Occupant {
    pub fn enter(&self, phase: Phase, broker: Option<Arc<Broker>>) {
        *lock(&self.progress) = Progress { phase, broker, bytes: 0, moved_at: Instant::now() };
    }

    /// Runs `work` on the connection's own task, until it ends or the slot is taken away.
    pub fn unless_dismissed<F: Future + Unpin>(
        &self,
        mut work: F,
    ) -> impl Future<Output = Result<F::Output, Close>> {
        poll_fn(move |cx| match self.is_dismissed.load(Acquire) {
            true => Poll::Ready(Err(self.dismissal())),
            false => Pin::new(&mut work).poll(cx).map(Ok),
        })
    }

    fn dismiss(&self) {
        self.is_dismissed.store(true, Release);
        self.seen.waker.wake_by_ref();
    }

    fn dismissal(&self) -> Close {
        if self.seen.stake() <= Stake::RequestsGivenUp {
            return Close::new(CloseReason::ClientClosed, "the client closed the connection");
        }
        let broker = lock(&self.progress).broker.clone();
        let why = broker.map_or("the client has sent no request".to_owned(), |broker| {
            format!("broker {} does not answer", broker.address())
        });
        let cause = format!("{why}, and another client needs the slot: raise --max-connections");
        Close::new(CloseReason::TooManyConnections, cause)
    }

    fn sight(&self, now: Instant) -> Sighting {
        let (seen, mut progress) = (&self.seen, lock(&self.progress));
        let bytes = seen.traffic.to_broker.get() + seen.traffic.to_client.get();
        if bytes != progress.bytes {
            (progress.bytes, progress.moved_at) = (bytes, now);
        }
        let is_waiting = progress.phase == Phase::Dialling
            || seen.oldest().is_some()
            || seen.pauses().any(|it| matches!(it, Pause::BrokerNotReading | Pause::ProduceBudget));
        Sighting {
            phase: progress.phase,
            stake: seen.stake(),
            still_for: now.saturating_duration_since(progress.moved_at),
            awaits: progress.broker.as_ref().filter(|_| is_waiting).cloned(),
        }
    }
}

impl Deref for Seat<'_> {
    type Target = Occupant;

    fn deref(&self) -> &Occupant {
        &self.occupant
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        lock(&self.slots.occupants).remove(self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_given_up_only_long_after_their_broker_has_failed() {
        for broker in [Condition::Alive, Condition::Unknown, Condition::Silent] {
            assert_eq!(verdict(Stake::Records, Duration::MAX, broker), Some(false));
        }
        assert_eq!(verdict(Stake::Records, STUCK, Condition::Unreachable), Some(false));
        assert_eq!(verdict(Stake::Records, STUCK_WITH_RECORDS, Condition::Unreachable), Some(true));
    }
}
