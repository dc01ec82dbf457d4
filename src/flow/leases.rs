//! One connection's leases on its broker's budgets.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::fair::Claimant;
use super::{Account, Load, Pause, Priority, Stopwatch};

/// No frame is charged more than this part of the ceiling, so a huge one cannot shut others out.
const LARGEST_SHARE: usize = 8;
/// How long leases may be held for a delay that is not the broker's slowness.
const PATIENCE: Duration = Duration::from_secs(1);
/// Otherwise a client that trickles every frame would hold its share nearly all the time.
const PATIENCE_AFTER_LAPSE: Duration = Duration::from_millis(20);
/// After this a request waits only for the ceiling. Five pipelined requests, each waiting this
/// long, stay well inside the clients' default timeout of 30 s.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// Bytes a second that background traffic keeps at a broker with nothing to spare. Without it, a
/// client that pipelines many small requests would time out behind their waits.
const BACKGROUND_FLOOR: f64 = 256.0 * 1024.0;
/// Quicker replies than this leave no queue that is worth measuring.
const SLOW_REPLY: Duration = Duration::from_millis(8);

/// A request that needs a lease.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand<'a> {
    pub client: &'a str,
    pub connection: u64,
    pub priority: Priority,
    pub bytes: usize,
    /// Otherwise it is a background client's catch-up Fetch.
    pub is_produce: bool,
}

/// Budget taken for one request. It is worth nothing once its connection's leases have lapsed.
#[derive(Debug, Default)]
pub(crate) struct Lease {
    produce: u32,
    background: u32,
    lapses_before: u32,
}

#[derive(Debug)]
pub(crate) struct Leases {
    load: Arc<Load>,
    produce: Account,
    background: Option<Box<Background>>,
    /// When the request at the gate stops waiting for its place in the fair order.
    overdue_at: Option<Instant>,
    /// When the last lease came back, and so when the broker could begin on the next request.
    last_return: Option<Instant>,
    idle: Stopwatch,
    has_just_lapsed: bool,
    lapses: u32,
}

#[derive(Debug)]
struct Background {
    account: Account,
    /// Taken for the request at the gate, which now waits for the produce budget.
    reserved: usize,
}

impl Leases {
    pub fn new(load: Arc<Load>) -> Self {
        Self {
            produce: Account::new(load.produce.budget.clone()),
            background: None,
            overdue_at: None,
            last_return: None,
            idle: Stopwatch::default(),
            has_just_lapsed: false,
            lapses: 0,
            load,
        }
    }

    /// Takes a lease, or says what it must wait for. It joins the queue only if given a waker.
    pub fn take(
        &mut self,
        demand: Demand<'_>,
        waker: Option<&Waker>,
        now: Instant,
    ) -> Result<Lease, Pause> {
        let Demand { client, connection, priority, .. } = demand;
        let claimant = Claimant { client, connection, weight: priority.weight() };
        let bytes = demand.bytes.min(self.produce.budget().capacity().div_ceil(LARGEST_SHARE));
        let (load, overdue_at) = (&self.load, &mut self.overdue_at);
        let mut take = |account: &mut Account| {
            let Some(waker) = waker else { return account.try_take(bytes) };
            account.poll_take_as(Some(claimant), bytes, waker)
                || (now >= *overdue_at.get_or_insert_with(|| now + longest_wait(demand, load))
                    && account.jump_queue())
        };

        if priority == Priority::Background {
            load.note_pressure();
            let background = self.background.get_or_insert_with(|| {
                let account = Account::new(load.background.budget.clone());
                Box::new(Background { account, reserved: 0 })
            });
            if background.reserved == 0 && !take(&mut background.account) {
                return Err(Pause::Background);
            }
            background.reserved = bytes;
        } else if let Some(background) = &mut self.background {
            // A reload has promoted the client while it waited.
            background.account.stop_waiting();
        }
        if demand.is_produce && !take(&mut self.produce) {
            return Err(Pause::ProduceBudget);
        }
        self.overdue_at = None;
        let background = self.background.as_mut().map_or(0, |it| std::mem::take(&mut it.reserved));
        let produce = if demand.is_produce { bytes as u32 } else { 0 };
        Ok(Lease { produce, background: background as u32, lapses_before: self.lapses })
    }

    /// Leaves the queues, and gives back what was taken for the request at the gate.
    pub fn stop_waiting(&mut self) {
        self.overdue_at = None;
        self.produce.stop_waiting();
        if let Some(Background { account, reserved }) = self.background.as_deref_mut() {
            account.stop_waiting();
            account.give(std::mem::take(reserved));
        }
    }

    /// Adds `lease` to `total`, so that both can be returned as one.
    pub fn merge(&self, total: &mut Lease, lease: Lease) {
        let (first, second) = (self.worth(total), self.worth(&lease));
        *total = Lease {
            produce: first.0.saturating_add(second.0),
            background: first.1.saturating_add(second.1),
            lapses_before: self.lapses,
        };
    }

    /// Returns the lease of a request that the broker has dealt with.
    pub fn complete(&mut self, lease: Lease, sent: Instant, now: Instant) {
        let (produce, background) = self.worth(&lease);
        if (produce, background) == (0, 0) {
            return;
        }
        let (in_flight, last) = (now - sent, self.last_return.replace(now));
        let at_front = last.filter(|&last| last > sent).map_or(in_flight, |last| now - last);
        let load = &*self.load;
        for (metered, bytes) in [(&load.produce, produce), (&load.background, background)] {
            if bytes > 0 {
                load.note_return(metered, bytes as usize, in_flight, at_front);
            }
        }
        // A broker takes one request at a time from a connection, so one alone makes no queue.
        if at_front >= SLOW_REPLY
            && load.is_adaptive
            && self.produce.budget().used() > self.produce.held()
        {
            load.note_pressure();
        }
        self.give_back(lease);
    }

    pub fn give_back(&mut self, lease: Lease) {
        let (produce, background) = self.worth(&lease);
        if (produce, background) != (0, 0) {
            self.produce.give(produce as usize);
            self.background.iter_mut().for_each(|it| it.account.give(background as usize));
            self.idle.reset();
            self.has_just_lapsed = false;
        }
    }

    fn worth(&self, lease: &Lease) -> (u32, u32) {
        if lease.lapses_before == self.lapses { (lease.produce, lease.background) } else { (0, 0) }
    }

    fn background_in_flight(&self) -> usize {
        self.background.as_ref().map_or(0, |it| it.account.held() - it.reserved)
    }

    /// Returns every lease now, though its request stays in flight.
    pub fn lapse(&mut self) {
        let background = self.background_in_flight();
        self.background.iter_mut().for_each(|it| it.account.give(background));
        self.produce.give_all();
        self.idle.reset();
        self.has_just_lapsed = true;
        self.lapses = self.lapses.wrapping_add(1);
    }

    /// Notes whether the leases are held up by something other than a slow broker. Returns when
    /// they will lapse if that goes on, or when the request at the gate is overdue if that is sooner.
    pub fn watch(&mut self, held_up: bool, now: Instant) -> Option<Instant> {
        let patience = if self.has_just_lapsed { PATIENCE_AFTER_LAPSE } else { PATIENCE };
        self.idle.run_if(held_up && self.produce.held() + self.background_in_flight() > 0, now);
        if self.idle.elapsed(now) >= patience {
            self.lapse();
        }
        let overdue_at = self.overdue_at.filter(|&time| time > now);
        self.idle.reaches(patience).into_iter().chain(overdue_at).min()
    }
}

fn longest_wait(demand: Demand<'_>, load: &Load) -> Duration {
    if demand.priority != Priority::Background {
        return LONGEST_WAIT;
    }
    // From 0.5 to 1.5 by connection, or all that began to wait together would go in one burst.
    let spread = 0.5 + f64::from(demand.connection.wrapping_mul(157) as u8) / 256.0;
    let sharers = load.background.budget.waiters().max(1);
    let seconds = demand.bytes as f64 * sharers as f64 / BACKGROUND_FLOOR;
    Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64() / 1.5) * spread)
}
