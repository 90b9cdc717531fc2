//! The bytes of all requests that have been admitted and not yet dropped.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use event_listener::{Event, EventListener};

pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    is_awaited: AtomicBool,
    room: Event,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            used: AtomicUsize::new(0),
            is_awaited: AtomicBool::new(false),
            room: Event::new(),
        }
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Whether less than this many times the limit is used. One request of any size then fits.
    pub(crate) fn is_under(&self, times: usize) -> bool {
        self.used() < self.limit.saturating_mul(times).max(1)
    }

    pub(crate) fn take(&self, bytes: usize) {
        self.used.fetch_add(bytes, SeqCst);
    }

    pub(crate) fn give_back(&self, bytes: usize) {
        // Waiting for half to be free lets the waiters send batches, not single requests.
        if self.used.fetch_sub(bytes, SeqCst) - bytes <= self.limit / 2 {
            self.wake_waiters();
        }
    }

    /// Look for room again after this call, and wait only if there is still none.
    pub(crate) fn listen(&self) -> EventListener {
        let listener = self.room.listen();
        self.is_awaited.store(true, SeqCst);
        listener
    }

    pub(crate) fn wake_waiters(&self) {
        if self.is_awaited.load(SeqCst) && self.is_awaited.swap(false, SeqCst) {
            self.room.notify(usize::MAX);
        }
    }
}
