//! Time and randomness that a test controls.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use crate::host::{Clock, Random};
use crate::server::ServerBuilder;

/// The start of 2030, UTC.
const EPOCH_MILLIS: i64 = 1_893_456_000_000;

/// A clock that moves only when its test server is advanced. Its wall clock starts on 1 January
/// 2030.
#[derive(Clone, Debug, Default)]
pub struct ManualClock {
    nanos: Arc<AtomicU64>,
    jumped_millis: Arc<AtomicI64>,
}

impl ManualClock {
    /// Moves the wall clock alone, forwards or back, as an operator or NTP might.
    pub fn jump_wall_clock(&self, millis: i64) {
        self.jumped_millis.fetch_add(millis, SeqCst);
    }

    pub(super) fn move_to(&self, time: Duration) {
        self.nanos.fetch_max(u64::try_from(time.as_nanos()).unwrap_or(u64::MAX), SeqCst);
    }

    /// Makes a server run on this clock and this seed, with no thread but a listener's.
    pub(super) fn govern(&self, builder: ServerBuilder, seed: u64) -> ServerBuilder {
        let mut builder = builder.clock(self.clone()).random(SeededRandom::new(seed));
        (builder.settings.has_manual_clock, builder.storage_options.inline) = (true, true);
        builder
    }
}

impl Clock for ManualClock {
    fn monotonic(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(SeqCst))
    }

    fn unix_millis(&self) -> i64 {
        EPOCH_MILLIS + self.monotonic().as_millis() as i64 + self.jumped_millis.load(SeqCst)
    }
}

/// Randomness that repeats for a seed. Anyone can guess the session passwords that it gives.
#[derive(Debug)]
pub struct SeededRandom(Mutex<fastrand::Rng>);

impl SeededRandom {
    /// Starts from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }
}

impl Random for SeededRandom {
    fn fill(&self, bytes: &mut [u8]) -> io::Result<()> {
        self.0.lock().fill(bytes);
        Ok(())
    }
}
