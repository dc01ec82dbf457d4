//! Sizes a broker's budgets to just enough that it never idles. It does no I/O and reads no clock.
//!
//! A queue at the broker is first come, first served. A queue in weir can be reordered. So weir
//! measures how long the broker's queue is, and moves what it can of it to its own side.

mod background;
mod produce;
mod round;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tracing::trace;

pub(super) use round::Tally;

use super::load::{Load, Metered};
use crate::lock::lock;
use produce::{HARMLESS_DELAY, ProduceSizer};
use round::Round;

/// The delay is the median of at least this many probes, so that one slow answer cannot set it.
const LEAST_PROBES: usize = 3;
const DEEP_QUEUE: Duration = Duration::from_millis(400);
const SHORTEST_ROUND: Duration = Duration::from_millis(60);
/// A probe that takes this much longer than one and a half usual delays has met a stall.
const SHORTEST_STALL: Duration = Duration::from_millis(25);
/// With no probe, a round ends after this many replies or [`LONGEST_UNPROBED_ROUND`].
const LEAST_REPLIES: f64 = 8.0;
const LONGEST_UNPROBED_ROUND: Duration = Duration::from_millis(500);
/// Between probes while there is nothing to act on. Fleets run thousands of copies of weir.
const CALM_GAP: Duration = Duration::from_millis(500);
/// After this long with no pressure, the budgets are reset and probing stops.
const REST_AFTER: Duration = Duration::from_secs(10);
/// A minimum is forgotten after one or two of these, in case the route has become longer.
const MINIMUM_LASTS: Duration = Duration::from_secs(300);

/// Runs while one broker is under pressure. Dropping it resets the budgets.
#[derive(Debug)]
pub(crate) struct Pacer {
    load: Arc<Load>,
    sizer: ProduceSizer,
    produce: Watched,
    background: Watched,
    round_trip: Minimum,
    /// The round trips of the latest probes, the last `new_probes` of them from this round.
    probes: Vec<Duration>,
    new_probes: usize,
    round_began: Instant,
    last_probe: Option<(Instant, Duration)>,
    last_pressure: Instant,
}

impl Pacer {
    /// How often to call [`Self::tick`].
    pub const TICK: Duration = Duration::from_millis(20);

    /// `None` unless the broker needs a pacer and has none.
    pub fn begin(load: &Arc<Load>, now: Instant) -> Option<Self> {
        if !load.is_pressed.load(Relaxed) || load.is_paced.swap(true, Relaxed) {
            return None;
        }
        Some(Self {
            sizer: ProduceSizer::new(load.produce.budget.capacity()),
            produce: Watched::new(&load.produce, now),
            background: Watched::new(&load.background, now),
            round_trip: Minimum::new(now),
            probes: Vec::new(),
            new_probes: 0,
            round_began: now,
            last_probe: None,
            last_pressure: now,
            load: load.clone(),
        })
    }

    pub fn wants_probe(&self, now: Instant) -> bool {
        let Some((at, round_trip)) = self.last_probe else { return true };
        let Load { produce, background, .. } = &*self.load;
        let has_queue = round_trip > self.round_trip.get() + HARMLESS_DELAY;
        // A weir that sends little must not add to a queue with its probes.
        let replies = lock(&produce.tally).requests + lock(&background.tally).requests;
        self.has_waiters()
            || (has_queue && replies > 2.0 * self.new_probes as f64)
            || now >= at + CALM_GAP
    }

    pub fn note_probe(&mut self, round_trip: Duration, now: Instant) {
        self.round_trip.update(Some(round_trip), now);
        self.probes.push(round_trip);
        self.new_probes += 1;
        self.last_probe = Some((now, round_trip));
    }

    /// Resizes the budgets if a round has ended. Returns whether the pacer is still needed.
    pub fn tick(&mut self, can_probe: bool, now: Instant) -> bool {
        if self.load.is_pressed.swap(false, Relaxed) || self.has_waiters() {
            self.last_pressure = now;
        }
        self.round_trip.update(self.load.fastest_reply.take(), now);
        let elapsed = now - self.round_began;
        let has_evidence = if can_probe {
            self.new_probes > 0 && self.probes.len() >= self.probes_needed()
        } else {
            self.probes.clear();
            let replies = |metered: &Metered| lock(&metered.tally).requests;
            replies(&self.load.produce).max(replies(&self.load.background)) >= LEAST_REPLIES
                || elapsed >= LONGEST_UNPROBED_ROUND
        };
        if has_evidence && elapsed >= SHORTEST_ROUND {
            self.end_round(now);
        }
        now < self.last_pressure + REST_AFTER
    }

    /// Behind a deep queue each probe takes seconds. One is then enough, if the replies that came
    /// meanwhile show that it met a queue and not a stall.
    fn probes_needed(&self) -> usize {
        let is_slow = self.last_probe.is_some_and(|(_, round_trip)| round_trip >= DEEP_QUEUE);
        let replies = lock(&self.load.produce.tally).requests;
        if is_slow && replies >= 2.0 * LEAST_REPLIES { 1 } else { LEAST_PROBES }
    }

    fn has_waiters(&self) -> bool {
        self.load.produce.budget.has_waiters() || self.load.background.budget.has_waiters()
    }

    fn end_round(&mut self, now: Instant) {
        let (load, round_trip, needed) = (&*self.load, self.round_trip.get(), self.probes_needed());
        let elapsed = now - std::mem::replace(&mut self.round_began, now);
        let mut produce = self.produce.end_round(&load.produce, elapsed, round_trip, now);
        let mut background = self.background.end_round(&load.background, elapsed, round_trip, now);

        let slowest = self.probes.iter().rev().take(self.new_probes).max().copied();
        let counted = std::mem::take(&mut self.new_probes).max(needed);
        self.probes.drain(..self.probes.len().saturating_sub(counted));
        let mut sorted = self.probes.clone();
        sorted.sort();
        let delay = match sorted.get(sorted.len() / 2) {
            Some(median) => median.saturating_sub(round_trip),
            None => produce.delay.max(background.delay),
        };
        (produce.delay, background.delay) = (delay, delay);
        produce.had_stall =
            slowest.is_some_and(|it| it > round_trip + delay * 3 / 2 + SHORTEST_STALL);
        load.queue_delay.set(Some(delay));

        if load.is_adaptive {
            load.produce.budget.set_window(self.sizer.resize(&produce));
        }
        let budget = &load.background.budget;
        budget.set_window(background::resize(budget.window(), &background));
        trace!(
            ?delay,
            rate = (produce.tally.bytes.max(background.tally.bytes) / produce.seconds) as u64,
            in_flight = produce.in_flight() as u64,
            queued = produce.queued() as u64,
            budget = load.produce.budget.window(),
            background = budget.window(),
            "sized the budgets"
        );
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.load.rest();
        self.load.is_paced.store(false, Relaxed);
    }
}

/// What the pacer remembers of one budget between rounds.
#[derive(Debug)]
struct Watched {
    waits: u64,
    fastest_lease: Minimum,
}

impl Watched {
    fn new(metered: &Metered, now: Instant) -> Self {
        *lock(&metered.tally) = Tally::default();
        Self { waits: metered.budget.waits(), fastest_lease: Minimum::new(now) }
    }

    /// The round's delay is how much slower than their best the clients' own requests were.
    /// That includes some of the broker's work, so a probe's figure replaces it if there is one.
    fn end_round(
        &mut self,
        metered: &Metered,
        elapsed: Duration,
        round_trip: Duration,
        now: Instant,
    ) -> Round {
        let (budget, tally) = (&metered.budget, std::mem::take(&mut *lock(&metered.tally)));
        self.fastest_lease.update(metered.fastest.take(), now);
        let earlier_waits = std::mem::replace(&mut self.waits, budget.waits());
        Round {
            seconds: elapsed.as_secs_f64(),
            delay: tally.time_at_front().saturating_sub(self.fastest_lease.get()),
            round_trip,
            had_waiters: self.waits > earlier_waits || budget.has_waiters(),
            had_stall: false,
            leased: budget.used() as f64,
            tally,
        }
    }
}

/// The least of the last five to ten minutes.
#[derive(Debug)]
struct Minimum {
    earlier: Option<Duration>,
    recent: Option<Duration>,
    since: Instant,
}

impl Minimum {
    fn new(now: Instant) -> Self {
        Self { earlier: None, recent: None, since: now }
    }

    fn get(&self) -> Duration {
        self.earlier.into_iter().chain(self.recent).min().unwrap_or_default()
    }

    fn update(&mut self, sample: Option<Duration>, now: Instant) {
        if now >= self.since + MINIMUM_LASTS {
            *self = Self { earlier: self.recent, recent: None, since: now };
        }
        self.recent = self.recent.into_iter().chain(sample).min();
    }
}
