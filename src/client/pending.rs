//! The result of a pipelined call.

use std::fmt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::chroot::Chroot;
use crate::model::{Error, Reply, Result};
use crate::processor::Chain;
use crate::session::Slot;

/// Gives `None` for a reply of the wrong kind, which only a hook can cause.
pub(super) type Convert<T> = Box<dyn FnOnce(Reply) -> Option<T> + Send>;

/// A call that has been made. [`wait`](Self::wait) for it, or `.await` it under any executor.
///
/// Dropping it does not take the call back.
#[must_use = "the call may fail"]
pub struct Pending<T> {
    chain: Arc<Chain>,
    state: State<T>,
}

enum State<T> {
    Ready(Result<T>),
    Sent(Arc<Slot>, Convert<T>, Chroot),
    Steps(Pin<Box<dyn Future<Output = Result<T>> + Send>>),
    Taken,
}

pub(super) fn wait<T>(
    chain: &Chain,
    future: impl Future<Output = Result<T>>,
    timeout: Option<Duration>,
) -> Result<T> {
    if chain.is_inside() {
        return Err(Error::WouldDeadlock);
    }
    let mut future = pin!(future);
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => chain.engine.wait(future, timeout).unwrap_or(Err(Error::Timeout)),
    }
}

pub(super) fn convert<T>(
    result: Result<Reply>,
    convert: impl FnOnce(Reply) -> Option<T>,
    root: &Chroot,
) -> Result<T> {
    convert(result.map_err(|error| root.error_to_view(error))?).ok_or(Error::MarshallingError)
}

impl<T> Pending<T> {
    pub(super) fn ready(chain: &Arc<Chain>, result: Result<T>) -> Self {
        Self { chain: chain.clone(), state: State::Ready(result) }
    }

    pub(super) fn sent(
        chain: &Arc<Chain>,
        slot: Arc<Slot>,
        convert: Convert<T>,
        root: Chroot,
    ) -> Self {
        Self { chain: chain.clone(), state: State::Sent(slot, convert, root) }
    }

    /// A call of several steps. The first is taken now, and the rest while it is waited for.
    pub(super) fn steps(
        chain: &Arc<Chain>,
        steps: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        let mut pending = Self { chain: chain.clone(), state: State::Steps(Box::pin(steps)) };
        pending.is_ready();
        pending
    }

    /// Blocks until the result is there.
    pub fn wait(mut self) -> Result<T> {
        self.wait_at_most(None)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout`. The wait can be repeated.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T> {
        self.wait_at_most(Some(timeout))
    }

    fn wait_at_most(&mut self, timeout: Option<Duration>) -> Result<T> {
        let result = std::future::poll_fn(|context| self.state.poll(&self.chain, context));
        wait(&self.chain, result, timeout)
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&mut self) -> bool {
        let polled = self.state.poll(&self.chain, &mut Context::from_waker(Waker::noop()));
        let Poll::Ready(result) = polled else { return false };
        self.state = State::Ready(result);
        true
    }
}

impl<T> State<T> {
    fn poll(&mut self, chain: &Chain, context: &mut Context) -> Poll<Result<T>> {
        let reply = match self {
            Self::Sent(slot, ..) => Some(ready!(slot.poll(context.waker()))),
            Self::Steps(steps) => {
                *self = Self::Ready(ready!(steps.as_mut().poll(context)));
                None
            }
            Self::Ready(_) | Self::Taken => None,
        };
        Poll::Ready(match (std::mem::replace(self, Self::Taken), reply) {
            (Self::Ready(result), _) => result,
            // A processor that panics drops the requests that it has in hand.
            (_, Some(Err(Error::ConnectionLoss))) => {
                Err(chain.engine.refusal().unwrap_or(Error::ConnectionLoss))
            }
            (Self::Sent(_, into, root), Some(reply)) => convert(reply, into, &root),
            _ => Err(Error::bad_arguments("", "the result has already been taken")),
        })
    }
}

impl<T> Unpin for Pending<T> {}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let Self { chain, state } = &mut *self;
        state.poll(chain, context)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pending").finish_non_exhaustive()
    }
}
