//! Where batches that are on disk wait for a thread that brings requests.
//!
//! A request that another core has touched costs cache misses, which can take longer than all the
//! work on it. So Sync's thread only passes a batch on, and the thread that made it runs Final.

use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Request;
use super::request::append;

/// How long a batch is kept for a caller that may make another call.
const OFFER: Duration = Duration::from_micros(5);
/// A smaller one is finished sooner than that.
const WORTH_OFFERING: usize = 16;

/// The thread that submits a batch, and what it can do for it.
#[derive(Clone, Copy)]
pub(crate) enum Bringer<'a> {
    /// It is about to wait, and so takes the batch through idle stages itself.
    Waits,
    /// It has no more to do with it.
    Leaves,
    /// It is likely to bring more, or to wait, but it may not.
    Pipelines,
    /// It calls [`finish`](super::Chain::finish) after each wake-up, until it
    /// [stands down](super::Chain::stand_down).
    #[cfg_attr(not(feature = "net"), expect(dead_code, reason = "only the listener does"))]
    Returns(&'a Waker),
}

/// Whoever submitted last decides this.
#[derive(Clone, Default)]
enum Taker {
    #[default]
    Nobody,
    Likely,
    Sure(Waker),
}

#[derive(Default)]
pub(super) struct Handback {
    state: Mutex<(Vec<Request>, Taker)>,
    /// There are requests.
    is_due: AtomicBool,
}

impl Handback {
    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.is_due.load(SeqCst)
    }

    pub(super) fn expect(&self, bringer: Bringer) {
        self.state.lock().1 = match bringer {
            Bringer::Waits | Bringer::Leaves => Taker::Nobody,
            Bringer::Pipelines => Taker::Likely,
            Bringer::Returns(waker) => Taker::Sure(waker.clone()),
        };
    }

    /// Has a caller that waits for a pipelined call woken, unless it is of no use.
    pub(super) fn stand_by(&self, waker: &Waker) {
        if let (_, taker @ Taker::Likely) = &mut *self.state.lock() {
            *taker = Taker::Sure(waker.clone());
        }
    }

    /// It may dismiss another thread's waker, which only leaves the work to Sync's thread.
    pub(super) fn stand_down(&self) {
        if let (_, taker @ Taker::Sure(_)) = &mut *self.state.lock() {
            *taker = Taker::Likely;
        }
    }

    /// Puts `batch` behind what waits. Returns whether another thread sees to it.
    pub(super) fn put(&self, batch: &mut Vec<Request>) -> bool {
        let mut state = self.state.lock();
        append(&mut state.0, batch);
        self.is_due.store(true, SeqCst);
        let (taker, count) = (state.1.clone(), state.0.len());
        drop(state);
        match taker {
            Taker::Sure(waker) => {
                waker.wake();
                true
            }
            Taker::Likely if count >= WORTH_OFFERING => {
                let start = Instant::now();
                while self.is_due() && start.elapsed() < OFFER {
                    std::hint::spin_loop();
                }
                !self.is_due()
            }
            Taker::Likely | Taker::Nobody => false,
        }
    }

    /// Call it under the mutex of Final's section, so that no batch overtakes another.
    pub(super) fn take(&self) -> Vec<Request> {
        let mut state = self.state.lock();
        self.is_due.store(false, SeqCst);
        take(&mut state.0)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::host::waker_from;
    use crate::model::{Operation, SessionId};

    fn batch(sessions: std::ops::Range<i64>) -> Vec<Request> {
        sessions.map(|id| Request::internal(SessionId(id), 0, Operation::Ping)).collect()
    }

    #[test]
    fn a_batch_is_left_only_to_a_thread_that_is_bound_to_come() {
        let (handback, (sender, woken)) = (Handback::default(), mpsc::channel());
        let waker = waker_from(move || sender.send(()).unwrap());
        let is_left = |sessions| (handback.put(&mut batch(sessions)), woken.try_iter().count());

        handback.expect(Bringer::Returns(&waker));
        assert_eq!(is_left(0..1), (true, 1));
        handback.stand_down();
        assert_eq!(is_left(1..100), (false, 0));
        handback.expect(Bringer::Pipelines);
        handback.stand_by(&waker);
        assert_eq!(is_left(100..101), (true, 1));
        handback.expect(Bringer::Waits);
        handback.stand_by(&waker);
        assert_eq!(is_left(101..102), (false, 0));

        assert!(handback.take().iter().map(|request| request.session().0).eq(0..102));
        assert!(!handback.is_due());
    }
}
