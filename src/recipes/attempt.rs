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

enum State<'a, T> {
    Running(Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>),
    Done(Result<T>),
    Taken,
}

impl<'a, T> Attempt<'a, T> {
    pub(super) fn new(client: &Client, steps: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        let mut attempt = Self::lazy(client, steps);
        attempt.is_ready();
        attempt
    }

    /// For taking from a stream, where a result that is made but never asked for would be lost.
    pub(super) fn lazy(
        client: &Client,
        steps: impl Future<Output = Result<T>> + Send + 'a,
    ) -> Self {
        Self { state: State::Running(Box::pin(steps)), deadline: None, client: client.clone() }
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
            State::Done(result) => result,
            _ => Err(Error::bad_arguments("", "the result has already been taken")),
        })
    }
}

impl<T> fmt::Debug for Attempt<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Attempt").finish_non_exhaustive()
    }
}
