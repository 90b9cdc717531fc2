//! Waiting for a future on a thread that has no executor.

use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::Parker;

use super::waker_from;

/// Parks this thread until `future` is ready, or gives `None` after `timeout` of real time.
pub(crate) fn block_on<T>(future: impl Future<Output = T>, timeout: Option<Duration>) -> Option<T> {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    // Not the thread's own token, which code that the future runs could use up.
    let parker = Parker::new();
    let unparker = parker.unparker().clone();
    let waker = waker_from(move || unparker.unpark());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            None => parker.park(),
            Some(deadline) => parker.park_timeout(deadline.checked_duration_since(Instant::now())?),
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

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn a_wake_up_outlasts_a_park_inside_the_future() {
        let mut is_woken = false;
        let future = std::future::poll_fn(move |context| {
            if std::mem::replace(&mut is_woken, true) {
                return Poll::Ready(7);
            }
            context.waker().wake_by_ref();
            thread::park_timeout(Duration::ZERO);
            Poll::Pending
        });
        let (sender, result) = mpsc::channel();
        thread::spawn(move || sender.send(block_on(future, None)));
        assert_eq!(result.recv_timeout(Duration::from_secs(30)), Ok(Some(7)));
    }
}
