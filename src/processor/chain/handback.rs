//! Where batches that are on disk wait for a thread that brings requests.
//!
//! A request that another core has touched costs cache misses, which can take longer than all the
//! work on it. So Sync's thread only passes a batch on, and the thread that made it runs Final.

use std::future::poll_fn;
use std::mem::take;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Chain, Held, Stages};
use crate::processor::Request;
use crate::processor::request::append;

/// How long a batch is kept for a caller that may make another call.
const OFFER: Duration = Duration::from_micros(5);
/// A smaller one is finished sooner than that.
const WORTH_OFFERING: usize = 16;
/// A larger one would keep its taker too long from its own work.
const MOST_HANDED_BACK: usize = 4096;

/// The thread that submits a batch, and what it can do for it.
#[derive(Clone, Copy)]
pub(crate) enum Bringer<'a> {
    /// It is about to wait, and so takes the batch through idle stages itself.
    Waits,
    /// It has no more to do with it.
    Leaves,
    /// It is likely to bring more, or to wait, but it may not.
    Pipelines,
    /// It calls [`finish`](Chain::finish) after each wake-up, until it
    /// [stands down](Chain::stand_down).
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
            _ if count > MOST_HANDED_BACK => false,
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

impl Chain {
    /// Runs the last section on what has been handed back.
    pub(crate) fn finish(&self) {
        self.finish_under(|stages| Some(stages.lock()));
    }

    #[inline]
    pub(super) fn finish_under<'a>(&'a self, lock: impl FnOnce(&'a Stages) -> Option<Held<'a>>) {
        let place = self.sections.len() - 1;
        if let Some(handback) = self.handback.as_ref().filter(|it| it.is_due())
            && let Some(held) = lock(&self.sections[place].stages)
        {
            self.run(place, held, handback.take(), false);
            self.settle();
        }
    }

    /// A thread that batches may be handed back to calls this before it goes away.
    pub(crate) fn stand_down(&self) {
        self.handback.iter().for_each(Handback::stand_down);
        self.finish();
    }

    /// Blocks a caller until `future` is ready, and has it finish batches meanwhile. Others may
    /// wait for that, so `future` must run no code of the user's.
    pub(crate) fn help_until<T>(
        &self,
        future: impl Future<Output = T>,
        timeout: Option<Duration>,
    ) -> Option<T> {
        struct StandDown<'a>(&'a Chain);
        impl Drop for StandDown<'_> {
            fn drop(&mut self) {
                self.0.stand_down();
            }
        }
        let (_stand_down, mut future) = (StandDown(self), pin!(future));
        let helping = poll_fn(|context| {
            self.handback.iter().for_each(|it| it.stand_by(context.waker()));
            self.finish();
            future.as_mut().poll(context)
        });
        self.engine.wait(helping, timeout)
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
        handback.expect(Bringer::Returns(&waker));
        assert_eq!(is_left(102..4096), (true, 1));
        assert_eq!(is_left(4096..4097), (false, 0));

        assert!(handback.take().iter().map(|request| request.session().0).eq(0..4097));
        assert!(!handback.is_due());
    }
}
