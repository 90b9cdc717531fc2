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
/// Dropping it does not take the call back. Its waker is woken by the thread that finishes the call,
/// which may be the listener's, or be inside another call. So a waker must not block.
#[must_use = "the call may fail"]
pub struct Pending<T> {
    /// `None` if a blocking call has its result, and so has no more use for it.
    chain: Option<Arc<Chain>>,
    state: State<T>,
}

enum State<T> {
    Ready(Result<T>),
    Sent(Slot, Convert<T>, Chroot),
    Steps(Pin<Box<dyn Future<Output = Result<T>> + Send>>),
    Taken,
}

pub(super) fn wait<T>(
    chain: &Chain,
    future: impl Future<Output = Result<T>>,
    timeout: Option<Duration>,
) -> Result<T> {
    wait_by(chain, future, |future| chain.engine.wait(future, timeout))
}

fn wait_by<T, F: Future<Output = Result<T>>>(
    chain: &Chain,
    future: F,
    block: impl FnOnce(Pin<&mut F>) -> Option<Result<T>>,
) -> Result<T> {
    if chain.is_inside() {
        return Err(Error::WouldDeadlock);
    }
    let mut future = pin!(future);
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => block(future).unwrap_or(Err(Error::Timeout)),
    }
}

pub(super) fn convert<T>(
    result: Result<Reply>,
    convert: impl FnOnce(Reply) -> Option<T>,
    root: &Chroot,
) -> Result<T> {
    convert(result.map_err(|error| root.error_to_view(error))?).ok_or(Error::MarshallingError)
}

/// A processor that panics drops the requests that it has in hand, so they seem to be lost.
#[inline]
fn explain(chain: &Chain, reply: Result<Reply>) -> Result<Reply> {
    match reply {
        Err(Error::ConnectionLoss) => Err(chain.engine.refusal().unwrap_or(Error::ConnectionLoss)),
        reply => reply,
    }
}

impl<T> Pending<T> {
    fn new(chain: &Arc<Chain>, state: State<T>) -> Self {
        Self { chain: Some(chain.clone()), state }
    }

    pub(super) fn ready(chain: &Arc<Chain>, result: Result<T>) -> Self {
        Self::new(chain, State::Ready(result))
    }

    #[inline]
    pub(super) fn sent(
        chain: &Arc<Chain>,
        slot: Slot,
        into: impl FnOnce(Reply) -> Option<T> + Send + 'static,
        root: &Chroot,
        blocks: bool,
    ) -> Self {
        match if blocks { slot.try_finish() } else { Err(slot) } {
            Ok(reply) => {
                let result = convert(explain(chain, reply), into, root);
                Self { chain: None, state: State::Ready(result) }
            }
            Err(slot) => Self::new(chain, State::Sent(slot, Box::new(into), root.clone())),
        }
    }

    /// A call of several steps. The first is taken now, and the rest while it is waited for.
    pub(super) fn steps(
        chain: &Arc<Chain>,
        steps: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        let mut pending = Self::new(chain, State::Steps(Box::pin(steps)));
        pending.is_ready();
        pending
    }

    /// Blocks until the result is there.
    #[inline]
    pub fn wait(mut self) -> Result<T> {
        self.wait_at_most(None)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout`. The wait can be repeated.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T> {
        self.wait_at_most(Some(timeout))
    }

    #[inline]
    fn wait_at_most(&mut self, timeout: Option<Duration>) -> Result<T> {
        let Some(chain) = &self.chain else { return self.state.take() };
        let result = std::future::poll_fn(|context| self.state.poll(chain, context));
        wait_by(chain, result, |result| chain.help_until(result, timeout))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&mut self) -> bool {
        let polled = Pin::new(&mut *self).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(result) = polled else { return false };
        self.state = State::Ready(result);
        true
    }
}

impl<T> State<T> {
    fn poll(&mut self, chain: &Chain, context: &mut Context) -> Poll<Result<T>> {
        match self {
            Self::Sent(slot, ..) => {
                let reply = explain(chain, ready!(slot.poll(context.waker())));
                if let Self::Sent(_, into, root) = std::mem::replace(self, Self::Taken) {
                    return Poll::Ready(convert(reply, into, &root));
                }
            }
            Self::Steps(steps) => *self = Self::Ready(ready!(steps.as_mut().poll(context))),
            Self::Ready(_) | Self::Taken => {}
        }
        Poll::Ready(self.take())
    }

    fn take(&mut self) -> Result<T> {
        match std::mem::replace(self, Self::Taken) {
            Self::Ready(result) => result,
            _ => Err(Error::bad_arguments("", "the result has already been taken")),
        }
    }
}

impl<T> Unpin for Pending<T> {}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        match &mut *self {
            Self { chain: Some(chain), state } => state.poll(chain, context),
            Self { chain: None, state } => Poll::Ready(state.take()),
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pending").finish_non_exhaustive()
    }
}
