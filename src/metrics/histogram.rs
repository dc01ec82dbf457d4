//! A latency histogram that takes no lock.

use std::time::Duration;

use super::Figure;

/// Upper bounds. A long poll's 500 ms falls clear of an edge, in the bucket that ends at 1 s.
const BOUNDS_MICROS: [u64; 13] = [
    250, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 2_500_000,
    10_000_000, 30_000_000,
];

#[derive(Debug, Default)]
pub(crate) struct Histogram {
    buckets: [Figure; BOUNDS_MICROS.len() + 1],
    sum_micros: Figure,
}

impl Histogram {
    pub fn observe(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        self.buckets[BOUNDS_MICROS.iter().take_while(|&&bound| bound < micros).count()].add(1);
        // Most requests wait no time at the gate, and threads share this sum.
        if micros > 0 {
            self.sum_micros.add(micros);
        }
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().map(Figure::get).sum()
    }

    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.sum_micros.get())
    }

    /// Each bucket's upper bound, `None` for the last, with the count up to it.
    pub fn cumulative(&self) -> impl Iterator<Item = (Option<Duration>, u64)> {
        self.buckets.iter().enumerate().scan(0, |count, (index, bucket)| {
            *count += bucket.get();
            Some((BOUNDS_MICROS.get(index).copied().map(Duration::from_micros), *count))
        })
    }
}
