//! Watches as values. Dropping one removes it.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::chroot::Chroot;
use super::pending::wait;
use super::{Client, Session};
use crate::model::{Error, Result, SessionState, WatchedEvent};
use crate::processor::Chain;
use crate::session::{Attachment, Letter, Mailbox, Wakeups};

/// What a [`PersistentWatcher`] follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddWatchMode {
    /// The node, and its list of children.
    Persistent,
    /// The node and every node below it. There are no `NodeChildrenChanged` events.
    PersistentRecursive,
}

pub(super) struct Subscription {
    pub(super) mailbox: Arc<Mailbox>,
    chain: Arc<Chain>,
    root: Chroot,
    path: String,
}

impl Subscription {
    pub(super) fn new(client: &Client, path: &str) -> Self {
        let chain = client.session.chain.clone();
        Self {
            mailbox: chain.engine.new_mailbox(),
            chain,
            root: client.root.clone(),
            path: path.into(),
        }
    }

    fn poll(&self, context: &Context) -> Poll<Result<WatchedEvent>> {
        Poll::Ready(match ready!(self.mailbox.poll(context.waker())) {
            Ok(Letter::Event(it)) => {
                Ok(WatchedEvent::new(it.event_type, self.root.to_view(&it.path), it.zxid))
            }
            Ok(_) => Err(Error::Lagged { path: self.path.clone() }),
            Err(cause) => Err(self.root.error_to_view(cause)),
        })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // The read that sets the watch may still be on its way. It will find the mailbox ended.
        self.mailbox.end(&Error::SessionClosed, &mut Wakeups::default());
        self.chain.engine.watches.lock().unsubscribe(&self.mailbox);
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(formatter)
    }
}

fn poll_now<T>(poll: impl FnOnce(&mut Context) -> Poll<Result<T>>) -> Result<Option<T>> {
    match poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result.map(Some),
        Poll::Pending => Ok(None),
    }
}

/// Waits for one change. It can also be awaited.
///
/// If the session ends first, the wait fails with the cause.
#[derive(Debug)]
pub struct OneshotWatcher {
    subscription: Subscription,
    outcome: Option<Result<WatchedEvent>>,
}

impl From<Subscription> for OneshotWatcher {
    fn from(subscription: Subscription) -> Self {
        Self { subscription, outcome: None }
    }
}

impl OneshotWatcher {
    /// Blocks until the change.
    pub fn changed(self) -> Result<WatchedEvent> {
        wait(&self.subscription.chain.clone(), self, None)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout`, and goes on watching.
    pub fn changed_timeout(&mut self, timeout: Duration) -> Result<WatchedEvent> {
        wait(&self.subscription.chain.clone(), self, Some(timeout))
    }

    /// The change, if it has happened.
    pub fn try_changed(&mut self) -> Result<Option<WatchedEvent>> {
        poll_now(|context| Pin::new(self).poll(context))
    }
}

impl Future for OneshotWatcher {
    type Output = Result<WatchedEvent>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = match self.outcome.take() {
            Some(outcome) => outcome,
            None => ready!(self.subscription.poll(context)),
        };
        Poll::Ready(self.outcome.insert(outcome).clone())
    }
}

/// Gives every change in order.
///
/// After [`Error::Lagged`] it goes on. Any other error, such as the session's end, is final.
#[derive(Debug)]
pub struct PersistentWatcher(pub(super) Subscription);

impl PersistentWatcher {
    /// Blocks until the next change.
    pub fn changed(&mut self) -> Result<WatchedEvent> {
        wait(&self.0.chain, poll_fn(|context| self.0.poll(context)), None)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout`.
    pub fn changed_timeout(&mut self, timeout: Duration) -> Result<WatchedEvent> {
        wait(&self.0.chain, poll_fn(|context| self.0.poll(context)), Some(timeout))
    }

    /// The next change, if it has happened.
    pub fn try_changed(&mut self) -> Result<Option<WatchedEvent>> {
        poll_now(|context| self.0.poll(context))
    }

    /// The next change. None is lost if the future is dropped.
    pub async fn changed_async(&mut self) -> Result<WatchedEvent> {
        poll_fn(|context| self.0.poll(context)).await
    }
}

/// Gives every change of a session's state in order. Once it is final, it is given again and again.
pub struct StateWatcher {
    chain: Arc<Chain>,
    attachment: Arc<Attachment>,
    id: u64,
    /// How many changes have been given.
    seen: u64,
}

impl StateWatcher {
    pub(super) fn new(session: &Session) -> Self {
        let (chain, attachment) = (session.chain.clone(), session.attachment.clone());
        Self { id: chain.engine.new_key(), seen: attachment.state().1, chain, attachment }
    }

    /// Where the session stands now. Changes up to here count as given.
    pub fn state(&mut self) -> SessionState {
        let (state, changes) = self.attachment.state();
        self.seen = changes;
        state
    }

    /// Blocks until the next change.
    pub fn changed(&mut self) -> Result<SessionState> {
        wait(&self.chain.clone(), async { Ok(self.changed_async().await) }, None)
    }

    /// The same, but fails with [`Error::Timeout`] after `timeout`.
    pub fn changed_timeout(&mut self, timeout: Duration) -> Result<SessionState> {
        wait(&self.chain.clone(), async { Ok(self.changed_async().await) }, Some(timeout))
    }

    /// The next change. None is lost if the future is dropped.
    pub async fn changed_async(&mut self) -> SessionState {
        let next = |context: &mut Context| {
            self.attachment.state_after(self.seen, self.id, context.waker())
        };
        let state = poll_fn(|context| next(context).map_or(Poll::Pending, Poll::Ready)).await;
        self.seen += 1;
        state
    }
}

impl Drop for StateWatcher {
    fn drop(&mut self) {
        self.attachment.forget_state_watcher(self.id);
    }
}

impl fmt::Debug for StateWatcher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("StateWatcher").field(&self.attachment.state().0).finish()
    }
}
