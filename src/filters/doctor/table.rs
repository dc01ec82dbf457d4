//! A small sorted map whose every byte is paid for. It hashes nothing.

use std::borrow::Borrow;

use super::Name;
use super::allowance::Allowance;
use crate::wire::{Api, ErrorCode};

/// An insertion moves the entries behind it, so this bounds its time.
const MOST_ENTRIES: usize = 4096;
/// What an allocator adds to each block.
pub(super) const BLOCK: usize = 16;

/// The heap memory that a value owns.
pub(super) trait Weigh {
    fn weight(&self) -> usize {
        0
    }
}

impl Weigh for () {}
impl Weigh for i32 {}
impl Weigh for i64 {}
impl Weigh for u64 {}
impl Weigh for Api {}
impl Weigh for ErrorCode {}

impl Weigh for Name {
    fn weight(&self) -> usize {
        2 * BLOCK + self.len()
    }
}

impl<T: Weigh> Weigh for Option<T> {
    fn weight(&self) -> usize {
        self.as_ref().map_or(0, T::weight)
    }
}

impl<T: Weigh> Weigh for Box<T> {
    fn weight(&self) -> usize {
        BLOCK + size_of::<T>() + T::weight(self)
    }
}

impl<A: Weigh, B: Weigh> Weigh for (A, B) {
    fn weight(&self) -> usize {
        self.0.weight() + self.1.weight()
    }
}

#[derive(Debug)]
pub(super) struct Table<K, V> {
    entries: Vec<(K, V)>,
    /// Partitions mostly come in order, so the entry after the last one used is tried first.
    next: usize,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), next: 0 }
    }
}

impl<K: Weigh, V: Weigh> Weigh for Table<K, V> {
    fn weight(&self) -> usize {
        self.entries.capacity() * size_of::<(K, V)>()
            + self.entries.iter().map(Weigh::weight).sum::<usize>()
    }
}

impl<K: Clone + Ord + Weigh, V: Weigh> Table<K, V> {
    /// Returns `None` if the key is new and there is no room for it.
    pub fn entry(&mut self, key: &K, allowance: &mut Allowance) -> Option<&mut V>
    where
        V: Default,
    {
        self.entry_or(key, allowance, V::default)
    }

    pub fn entry_or(
        &mut self,
        key: &K,
        allowance: &mut Allowance,
        make: impl FnOnce() -> V,
    ) -> Option<&mut V> {
        let is_next = self.entries.get(self.next).is_some_and(|(next, _)| next == key);
        let place = match if is_next { Ok(self.next) } else { self.find(key) } {
            Ok(place) => place,
            Err(place) => self.insert(place, (key.clone(), make()), allowance)?,
        };
        self.next = place + 1;
        Some(&mut self.entries[place].1)
    }

    #[cold]
    fn insert(&mut self, place: usize, entry: (K, V), allowance: &mut Allowance) -> Option<usize> {
        if self.entries.len() == MOST_ENTRIES {
            allowance.refuse();
            return None;
        }
        let growth = if self.entries.len() == self.entries.capacity() {
            self.entries.len() / 2 + 1
        } else {
            0
        };
        allowance.spend(growth * size_of::<(K, V)>() + entry.weight()).then(|| {
            self.entries.reserve_exact(growth);
            self.entries.insert(place, entry);
            place
        })
    }
}

impl<K: Clone + Ord + Weigh> Table<K, u64> {
    pub fn add(&mut self, key: &K, amount: u64, allowance: &mut Allowance) {
        if let Some(count) = self.entry(key, allowance) {
            *count += amount;
        }
    }
}

impl<K, V> Table<K, V> {
    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        self.entries.binary_search_by(|(other, _)| other.borrow().cmp(key))
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.find(key).ok().map(|place| &self.entries[place].1)
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.find(key).ok().map(|place| &mut self.entries[place].1)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it will soon take no more keys.
    pub fn is_crowded(&self) -> bool {
        self.entries.len() > MOST_ENTRIES / 8 * 7
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.entries.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.entries.retain_mut(|(key, value)| keep(key, value));
        if self.entries.len() <= self.entries.capacity() / 2 {
            self.entries.shrink_to_fit();
        }
    }
}
