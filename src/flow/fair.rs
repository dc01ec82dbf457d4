//! Decides who goes next: by equal bytes among client ids, then among an id's connections.
//!
//! This is weighted fair queueing. Each waiter is ranked by when it would finish if all were served
//! at once, a byte at a time. So a small request passes large ones, and a large one keeps its rank
//! until the others have had as much.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

/// Keeps bytes divided by a weight from rounding to nothing.
const PRECISION: u128 = 1 << 32;
/// Client ids are a stranger's choice, so further pairs are counted under [`OTHERS`].
const MOST_PAIRS: usize = 256;
const OTHERS: &str = "(other)";

/// How often the first client, which had waited longest, was passed by the second.
pub(crate) type Overtakes = BTreeMap<(Arc<str>, Arc<str>), u64>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claimant<'a> {
    pub client: &'a str,
    pub connection: u64,
    /// Its client's share, against those of the other clients.
    pub weight: u32,
}

/// Waiters go by their ticket numbers. A connection has one at most.
#[derive(Debug, Default)]
pub(super) struct FairOrder {
    waiters: BTreeMap<u64, Waiter>,
    clients: Ledger<Arc<str>>,
    /// For each client that has a waiter.
    connections: HashMap<Arc<str>, Ledger<u64>>,
    pub overtakes: Overtakes,
}

#[derive(Debug)]
struct Waiter {
    client: Arc<str>,
    connection: u64,
    weight: u32,
    amount: usize,
}

impl FairOrder {
    pub fn add(&mut self, number: u64, amount: usize, claimant: Claimant<'_>) {
        let Claimant { client, connection, weight } = claimant;
        let known = self.connections.get_key_value(client);
        let client = known.map_or_else(|| client.into(), |(known, _)| known.clone());
        let waiter = Waiter { client, connection, weight, amount };
        self.update(&waiter, 0, Some(Ask { number, amount }));
        self.waiters.insert(number, waiter);
    }

    pub fn first(&self) -> Option<u64> {
        self.clients.first().map(|ask| ask.number)
    }

    pub fn grant(&mut self, number: u64) {
        let Some(waiter) = self.waiters.remove(&number) else { return };
        if let Some((&oldest, passed)) = self.waiters.first_key_value()
            && oldest < number
            && passed.client != waiter.client
        {
            let mut pair = (passed.client.clone(), waiter.client.clone());
            if self.overtakes.len() >= MOST_PAIRS && !self.overtakes.contains_key(&pair) {
                pair = (OTHERS.into(), OTHERS.into());
            }
            *self.overtakes.entry(pair).or_default() += 1;
        }
        self.update(&waiter, waiter.amount, None);
    }

    pub fn cancel(&mut self, number: u64) {
        if let Some(waiter) = self.waiters.remove(&number) {
            self.update(&waiter, 0, None);
        }
    }

    fn update(&mut self, waiter: &Waiter, served: usize, next: Option<Ask>) {
        let own = self.connections.entry(waiter.client.clone()).or_default();
        own.update(&waiter.connection, 1, served, next);
        let next = own.first();
        if next.is_none() {
            self.connections.remove(&waiter.client);
        }
        self.clients.update(&waiter.client, waiter.weight, served, next);
    }
}

#[derive(Clone, Copy, Debug)]
struct Ask {
    number: u64,
    amount: usize,
}

/// When a request would finish on its ledger's clock, and its ticket number to break ties.
type Rank = (u128, u64);

/// What each of several flows has had, in bytes divided by its weight.
#[derive(Debug, Default)]
struct Ledger<K> {
    /// What a flow that had always been waiting would have had.
    clock: u128,
    /// The sum over the flows that are waiting.
    weight: u64,
    flows: HashMap<K, Flow>,
    ranks: BTreeMap<Rank, Ask>,
    sweep_at: usize,
}

#[derive(Debug, Default)]
struct Flow {
    had: u128,
    waiting: Option<(Rank, u32)>,
}

impl<K: Clone + Eq + Hash> Ledger<K> {
    fn first(&self) -> Option<Ask> {
        self.ranks.values().next().copied()
    }

    /// Charges a flow the bytes that it was `served`, and sets what it asks for next.
    fn update(&mut self, key: &K, weight: u32, served: usize, next: Option<Ask>) {
        let flow = self.flows.entry(key.clone()).or_default();
        if let Some((rank, weight)) = flow.waiting.take() {
            if served > 0 {
                self.clock = flow.had.max(self.clock + share(served, self.weight));
                flow.had += share(served, weight.into());
            }
            self.ranks.remove(&rank);
            self.weight -= u64::from(weight);
        } else {
            // Time spent idle earns nothing.
            flow.had = flow.had.max(self.clock);
        }
        if let Some(ask) = next {
            let rank = (flow.had + share(ask.amount, weight.into()), ask.number);
            flow.waiting = Some((rank, weight));
            self.ranks.insert(rank, ask);
            self.weight += u64::from(weight);
        }
        self.sweep();
    }

    /// Forgets the idle flows that are not ahead. It runs only when their number has doubled.
    fn sweep(&mut self) {
        if self.flows.len() > self.sweep_at {
            self.flows.retain(|_, flow| flow.waiting.is_some() || flow.had > self.clock);
            self.sweep_at = 2 * self.flows.len();
        }
    }
}

fn share(bytes: usize, weight: u64) -> u128 {
    bytes as u128 * PRECISION / u128::from(weight)
}
