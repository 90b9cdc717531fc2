//! Waiting for a future on a thread that has no executor.

use std::pin::pin;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use super::waker_from;

/// Parks this thread until `future` is ready, or gives `None` after `timeout` of real time.
pub(crate) fn block_on<T>(future: impl Future<Output = T>, timeout: Option<Duration>) -> Option<T> {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let this_thread = thread::current();
    let waker = waker_from(move || this_thread.unpark());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
        }
    }
}

/// Like [`block_on`], in a simulation that moves only by calls of `step`.
#[cfg(all(feature = "cluster", feature = "testing"))]
pub(crate) fn step_until<T>(
    future: impl Future<Output = T>,
    timeout: Option<Duration>,
    clock: &dyn super::Clock,
    step: &dyn Fn(Duration),
) -> Option<T> {
    /// Heartbeats never end, so a wait that nothing will end needs a bound.
    const LONGEST_WAIT: Duration = Duration::from_secs(600);
    let deadline = clock.monotonic().saturating_add(timeout.unwrap_or(LONGEST_WAIT));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(std::task::Waker::noop())) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if clock.monotonic() >= deadline => return None,
            Poll::Pending => step(deadline),
        }
    }
}
