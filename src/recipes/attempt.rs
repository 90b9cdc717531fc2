//! The handle that every operation of a recipe returns.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::host::Sleep;
use crate::{Client, Error, Result};

/// An operation that has begun. [`wait`](Self::wait) for it, or `.await` it under any executor.
///
/// It goes as far as it can when it is made, and further only while it is waited for or polled.
/// Dropping it cancels it, and removes whatever it has put in line.
#[must_use = "dropping it cancels the operation"]
pub struct Attempt<'a, T> {
    state: State<'a, T>,
    deadline: Option<Sleep>,
    client: Client,
}

/// Gives the result. A stream moves on only here, so a result that is never asked for is not lost.
type Take<'a, T> = Box<dyn FnOnce() -> T + Send + 'a>;

enum State<'a, T> {
    Running(Pin<Box<dyn Future<Output = Result<Take<'a, T>>> + Send + 'a>>),
    Done(Result<Take<'a, T>>),
    Taken,
}

impl<'a, T> Attempt<'a, T> {
    pub(super) fn new(client: &Client, steps: impl Future<Output = Result<T>> + Send + 'a) -> Self
    where
        T: Send + 'a,
    {
        Self::of_stream(client, async { steps.await.map(|result| move || result) })
    }

    /// `steps` waits for a stream's next item, and gives the function that takes it.
    pub(super) fn of_stream<F: FnOnce() -> T + Send + 'a>(
        client: &Client,
        steps: impl Future<Output = Result<F>> + Send + 'a,
    ) -> Self {
        let steps = Box::pin(async { Ok(Box::new(steps.await?) as Take<T>) });
        let mut attempt =
            Self { state: State::Running(steps), deadline: None, client: client.clone() };
        attempt.is_ready();
        attempt
    }

    /// Cancels it with [`Error::Timeout`] once `timeout` has passed on the server's clock.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.deadline = Some(self.client.sleep(timeout));
        self
    }

    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        self.client.clone().block_on(self)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout` of real time. It is not
    /// cancelled, and can be waited for again.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T> {
        self.client.clone().block_on_timeout(self, timeout)
    }

    /// Takes it as far as it goes now, and tells whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&mut self) -> bool {
        self.advance(&mut Context::from_waker(Waker::noop()))
    }

    fn advance(&mut self, context: &mut Context) -> bool {
        let State::Running(steps) = &mut self.state else { return true };
        self.state = State::Done(match (steps.as_mut().poll(context), &mut self.deadline) {
            (Poll::Ready(result), _) => result,
            (Poll::Pending, None) => return false,
            (Poll::Pending, Some(deadline)) => match Pin::new(deadline).poll(context) {
                Poll::Ready(()) => Err(Error::Timeout),
                Poll::Pending => return false,
            },
        });
        self.deadline = None;
        true
    }
}

impl<T> Unpin for Attempt<'_, T> {}

impl<T> Future for Attempt<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if !self.advance(context) {
            return Poll::Pending;
        }
        Poll::Ready(match std::mem::replace(&mut self.state, State::Taken) {
            State::Done(result) => result.map(|take| take()),
            _ => Err(Error::bad_arguments("", "the result has already been taken")),
        })
    }
}

impl<T> fmt::Debug for Attempt<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Attempt").finish_non_exhaustive()
    }
}
