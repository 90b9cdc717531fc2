//! How long the steps of the chain take.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const BUCKETS: usize = 24;

/// Durations, counted in buckets that double from 1 µs to about 8 s.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl Histogram {
    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// Each bucket's upper bound and its own count. The last also counts all that is longer.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        (0..).map(|power| Duration::from_micros(1 << power)).zip(self.counts).take(BUCKETS)
    }

    /// The bound that this share of the durations, from 0 to 1, are within.
    pub fn quantile(&self, share: f64) -> Duration {
        let mut left = (self.count() as f64 * share).ceil() as u64;
        let reached = |&(_, count): &(Duration, u64)| {
            left = left.saturating_sub(count);
            count > 0 && left == 0
        };
        self.buckets().find(reached).map_or(Duration::ZERO, |(bound, _)| bound)
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    counts: [AtomicU64; BUCKETS],
    sum_nanos: AtomicU64,
}

impl Recorder {
    pub(crate) fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let nanos = start.elapsed().as_nanos() as u64;
        let bucket = nanos.div_ceil(1000).next_power_of_two().ilog2() as usize;
        self.counts[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        self.sum_nanos.fetch_add(nanos, Relaxed);
        result
    }

    pub(crate) fn histogram(&self) -> Histogram {
        let counts = self.counts.each_ref().map(|count| count.load(Relaxed));
        Histogram { counts, sum: Duration::from_nanos(self.sum_nanos.load(Relaxed)) }
    }
}

/// One processor's figures since the server started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageStatus {
    /// `prep`, `sync`, `final` and so on, or the name of a hook's type.
    pub name: String,
    /// Whether it heads a thread of its own.
    pub is_threaded: bool,
    /// Whether batches go back for it to a thread that brings requests, when one is at hand.
    pub is_handed_back: bool,
    /// Batches waiting in its thread's queue.
    pub queued_batches: usize,
    /// Requests that it has been given.
    pub requests: u64,
    /// The time that it takes over a batch. One batch in 64 is timed.
    pub latency: Histogram,
}
