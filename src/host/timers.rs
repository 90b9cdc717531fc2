//! Waiting on a [`Clock`]. Whoever drives the timers, a thread or a test, calls `fire_due`.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::Clock;

const NEVER: u64 = u64::MAX;

pub(crate) struct Timers {
    clock: Arc<dyn Clock>,
    sleepers: Mutex<BTreeMap<(Duration, u64), Waker>>,
    next_id: AtomicU64,
    /// When the driver is next needed, in nanoseconds.
    planned: AtomicU64,
    /// Told when that moves closer. It must only signal: it is called under locks.
    pub(crate) driver: OnceLock<Waker>,
}

impl Timers {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Arc<Self> {
        let (next_id, planned) = (AtomicU64::new(0), AtomicU64::new(NEVER));
        Arc::new(Self {
            clock,
            sleepers: Mutex::default(),
            next_id,
            planned,
            driver: OnceLock::new(),
        })
    }

    pub(crate) fn sleep_until(self: &Arc<Self>, deadline: Duration) -> Sleep {
        Sleep { timers: self.clone(), key: (deadline, self.next_id.fetch_add(1, SeqCst)) }
    }

    pub(crate) fn sleep(self: &Arc<Self>, duration: Duration) -> Sleep {
        self.sleep_until(self.clock.monotonic().saturating_add(duration))
    }

    /// Has the driver run no later than `deadline`.
    pub(crate) fn ring_by(&self, deadline: Duration) {
        let nanos = u64::try_from(deadline.as_nanos()).unwrap_or(NEVER);
        if nanos < self.planned.fetch_min(nanos, SeqCst)
            && let Some(driver) = self.driver.get()
        {
            driver.wake_by_ref();
        }
    }

    pub(crate) fn planned(&self) -> Option<Duration> {
        Some(self.planned.load(SeqCst)).filter(|&nanos| nanos != NEVER).map(Duration::from_nanos)
    }

    /// Wakes the sleepers that are due. Whoever else called `ring_by` must now call it again.
    pub(crate) fn fire_due(&self) {
        self.planned.store(NEVER, SeqCst);
        let mut sleepers = self.sleepers.lock();
        let later = sleepers.split_off(&(self.clock.monotonic(), u64::MAX));
        if let Some((&(deadline, _), _)) = later.first_key_value() {
            self.ring_by(deadline);
        }
        let due = std::mem::replace(&mut *sleepers, later);
        drop(sleepers);
        due.into_values().for_each(Waker::wake);
    }
}

/// A future that is ready once a server's clock reaches a deadline.
#[must_use = "it does nothing unless it is awaited"]
pub struct Sleep {
    timers: Arc<Timers>,
    key: (Duration, u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.timers.clock.monotonic() >= self.key.0 {
            return Poll::Ready(());
        }
        let _replaced = self.timers.sleepers.lock().insert(self.key, context.waker().clone());
        self.timers.ring_by(self.key.0);
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        // Dropping a waker may drop a task and its other timers, so it happens after the unlock.
        let _waker = self.timers.sleepers.lock().remove(&self.key);
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sleep").field("deadline", &self.key.0).finish()
    }
}
