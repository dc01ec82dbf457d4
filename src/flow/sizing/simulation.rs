//! A broker with one queue and one worker, and producers in front of it, on a clock of its own.
//!
//! The budgets, leases and pacer are the real ones. Like Kafka, the broker takes a connection's
//! next request only when it has answered the one before.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::flow::{BudgetSize, Demand, Lease, Leases, Load, Pacer, Priority};

const STEP: Duration = Duration::from_micros(250);
pub const KIB: usize = 1024;
pub const CEILING: usize = 64 * KIB * KIB;

#[derive(Clone, Copy)]
pub struct Producers {
    pub client: &'static str,
    pub connections: usize,
    pub depth: usize,
    pub bytes: usize,
    /// Between a reply and the next request.
    pub rest: Duration,
    /// `None` goes round weir.
    pub priority: Option<Priority>,
}

struct Connection {
    kind: Producers,
    leases: Leases,
    /// When the client wrote each request that still waits in weir.
    written: VecDeque<Instant>,
    sent: VecDeque<Sent>,
    /// How many of those the broker has taken. Their replies arrive at the times in `replies`.
    taken: usize,
    is_muted_until: Option<Instant>,
    replies: VecDeque<Instant>,
    rests_until: Instant,
    /// A connection that waits for a lease asks again when it is woken, or at this time.
    asks_at: Instant,
    alarm: Arc<Alarm>,
}

#[derive(Default)]
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

struct Sent {
    written: Instant,
    at: Instant,
    lease: Lease,
}

enum Probe {
    Idle { until: Instant },
    Outbound { sent: Instant },
    Queued { sent: Instant },
    Inbound { sent: Instant, arrives: Instant },
}

pub struct World {
    pub load: Arc<Load>,
    /// The worker's time for 512 KiB. Any request takes a tenth of it at least.
    pub work: Duration,
    /// How long a reply waits after the work, as for replicas.
    pub replication: Duration,
    pub one_way: Duration,
    pub can_probe: bool,
    pub probes_sent: usize,
    now: Instant,
    connections: Vec<Connection>,
    /// Connections by index, and `None` for the probe.
    queue: VecDeque<Option<usize>>,
    busy_until: Instant,
    pacer: Option<Pacer>,
    probe: Probe,
    random: fastrand::Rng,
}

/// The client id, size and latency of each request that was answered.
pub struct Outcome(Vec<(&'static str, usize, Duration)>, Duration);

impl World {
    pub fn new(is_adaptive: bool, producers: &[Producers]) -> Self {
        let now = Instant::now();
        let mut world = Self {
            load: Load::new(BudgetSize { ceiling: CEILING, is_adaptive }, Arc::default()),
            work: Duration::from_micros(4500),
            replication: Duration::ZERO,
            one_way: Duration::ZERO,
            can_probe: true,
            probes_sent: 0,
            now,
            connections: Vec::new(),
            queue: VecDeque::new(),
            busy_until: now,
            pacer: None,
            probe: Probe::Idle { until: now },
            random: fastrand::Rng::with_seed(1),
        };
        producers.iter().for_each(|&kind| world.add(kind));
        world
    }

    pub fn add(&mut self, kind: Producers) {
        self.connections.extend((0..kind.connections).map(|_| Connection {
            kind,
            leases: Leases::new(self.load.clone()),
            written: VecDeque::new(),
            sent: VecDeque::new(),
            taken: 0,
            is_muted_until: None,
            replies: VecDeque::new(),
            rests_until: self.now,
            asks_at: self.now,
            alarm: Arc::default(),
        }));
    }

    /// The client writes no more requests.
    pub fn stop(&mut self, client: &str) {
        let own = self.connections.iter_mut().filter(|it| it.kind.client == client);
        own.for_each(|connection| connection.kind.depth = 0);
    }

    /// The worker stands still, as for garbage collection.
    pub fn pause(&mut self, time: Duration) {
        self.busy_until = self.busy_until.max(self.now) + time;
    }

    pub fn run(&mut self, seconds: f64) -> Outcome {
        let mut outcome = Outcome(Vec::new(), Duration::from_secs_f64(seconds));
        let end = self.now + outcome.1;
        while self.now < end {
            self.now += STEP;
            (0..self.connections.len()).for_each(|index| self.drive(index, &mut outcome));
            self.pace();
            self.work();
            if (end - self.now).as_micros().is_multiple_of(200_000) {
                // Shown when a test fails.
                print!("{} ", self.load.produce.budget.window() / KIB);
            }
        }
        outcome
    }

    fn drive(&mut self, index: usize, outcome: &mut Outcome) {
        let (now, it) = (self.now, &mut self.connections[index]);
        let Producers { client, bytes, priority, .. } = it.kind;
        if it.replies.pop_front_if(|arrives| *arrives <= now).is_some() {
            let Sent { written, at, lease } = it.sent.pop_front().unwrap();
            (it.taken, it.rests_until) = (it.taken - 1, now + it.kind.rest);
            it.leases.complete(lease, at, now);
            priority.inspect(|_| self.load.note_reply(now - at));
            outcome.0.push((client, bytes, now - written));
        }
        if now >= it.rests_until && it.written.len() + it.sent.len() < it.kind.depth {
            it.written.push_back(now);
        }
        if let Some(&written) = it.written.front()
            && (it.alarm.0.swap(false, Relaxed) || now >= it.asks_at)
        {
            let lease = priority.map_or(Ok(Lease::default()), |priority| {
                let connection = index as u64;
                let demand = Demand { client, connection, priority, bytes, is_produce: true };
                it.leases.take(demand, Some(&Waker::from(it.alarm.clone())), now)
            });
            if let Ok(lease) = lease {
                it.written.pop_front();
                it.sent.push_back(Sent { written, at: now, lease });
                it.asks_at = now;
            } else {
                it.asks_at = it.leases.watch(false, now).unwrap_or(now + Pacer::TICK);
            }
        }
        it.is_muted_until = it.is_muted_until.filter(|&until| until > now);
        let has_arrived = it.sent.get(it.taken).is_some_and(|next| next.at + self.one_way <= now);
        if has_arrived && it.is_muted_until.is_none() {
            it.taken += 1;
            it.is_muted_until = Some(now + Duration::from_secs(3600));
            self.queue.push_back(Some(index));
        }
    }

    fn work(&mut self) {
        while self.busy_until <= self.now
            && let Some(next) = self.queue.pop_front()
        {
            if let Some(it) = next.map(|index| &mut self.connections[index]) {
                let size = (it.kind.bytes as f64 / (512 * KIB) as f64).max(0.1);
                self.busy_until = self.now + self.work.mul_f64(size * (0.5 + self.random.f64()));
                it.is_muted_until = Some(self.busy_until + self.replication);
                it.replies.push_back(self.busy_until + self.replication + self.one_way);
            } else if let Probe::Queued { sent } = self.probe {
                self.probe = Probe::Inbound { sent, arrives: self.now + self.one_way };
            }
        }
    }

    /// What the server's task does.
    fn pace(&mut self) {
        let now = self.now;
        self.pacer = self.pacer.take().or_else(|| Pacer::begin(&self.load, now));
        let Some(pacer) = &mut self.pacer else { return };
        match self.probe {
            Probe::Idle { until } if now >= until && self.can_probe && pacer.wants_probe(now) => {
                self.probes_sent += 1;
                self.probe = Probe::Outbound { sent: now };
                return;
            }
            Probe::Idle { until } if now >= until => {}
            Probe::Outbound { sent } if now >= sent + self.one_way => {
                self.queue.push_back(None);
                self.probe = Probe::Queued { sent };
                return;
            }
            Probe::Inbound { sent, arrives } if now >= arrives => pacer.note_probe(now - sent, now),
            _ => return,
        }
        self.probe = Probe::Idle { until: now + Pacer::TICK };
        if !pacer.tick(self.can_probe, now) {
            self.pacer = None;
        }
    }
}

impl Outcome {
    /// Bytes a second.
    pub fn rate(&self, client: &str) -> f64 {
        let own = self.0.iter().filter(|answer| answer.0 == client);
        own.map(|answer| answer.1 as f64).sum::<f64>() / self.1.as_secs_f64()
    }

    /// The seconds within which that `part` of the client's requests was answered.
    pub fn latency(&self, client: &str, part: f64) -> f64 {
        let own = self.0.iter().filter(|answer| answer.0 == client);
        let mut times: Vec<_> = own.map(|answer| answer.2).collect();
        times.sort();
        times[((times.len() - 1) as f64 * part) as usize].as_secs_f64()
    }
}
