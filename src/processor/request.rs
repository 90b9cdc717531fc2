//! A request on its way through the chain.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::model::{AuthUser, Error, Operation, Reply, Result, SessionId, SessionTerms, Txn, Zxid};
use crate::session::{Attachment, Letter, Mailbox, Slot, Wakeups};
use crate::tree::Tree;

/// Where a reply goes.
pub(crate) enum Destination {
    /// No one waits for it, or it has been sent.
    Nowhere,
    Slot(Slot),
    /// The connection's outbox, under the request's ticket.
    #[cfg_attr(not(feature = "net"), expect(dead_code, reason = "only connections have one"))]
    Outbox,
}

/// An [`Operation`] with its sender and, once it has been decided, its [`Txn`].
pub struct Request {
    pub(crate) operation: Operation,
    pub(crate) caller: Arc<Attachment>,
    /// The caller's generation when it sent this. The marker of a gap has the gap's zxid here.
    pub(crate) generation: Zxid,
    /// Tells it from its sender's other requests. At a leader it names the member that sent it.
    pub(crate) ticket: u64,
    /// Its number among those that its member has sent to a leader, or 0.
    #[cfg(feature = "cluster")]
    pub(crate) forwarded: u64,
    pub(crate) destination: Destination,
    /// Where the watch that it sets posts to, if not to the connection's outbox.
    pub(crate) watcher: Option<Arc<Mailbox>>,
    pub(crate) txn: Option<Txn>,
    pub(crate) answer: Option<Box<Result<Reply>>>,
    pub(super) loses_reply: bool,
    /// It counts in the caller's `queued`.
    pub(super) is_queued: bool,
    /// The bytes that it holds of the caller's budget.
    pub(super) credit: usize,
}

impl Request {
    pub(crate) fn new(
        caller: Arc<Attachment>,
        operation: Operation,
        destination: Destination,
    ) -> Self {
        Self {
            operation,
            generation: caller.generation(),
            caller,
            ticket: 0,
            #[cfg(feature = "cluster")]
            forwarded: 0,
            destination,
            watcher: None,
            txn: None,
            answer: None,
            loses_reply: false,
            is_queued: false,
            credit: 0,
        }
    }

    /// A request of the server's own, about this session or none.
    pub(crate) fn internal(session: SessionId, generation: Zxid, operation: Operation) -> Self {
        let caller = Arc::new(Attachment::new(0, session, Default::default()));
        let mut request = Self::new(caller, operation, Destination::Nowhere);
        request.generation = generation;
        request
    }

    /// Requests that close the sessions that `is_wanted` picks.
    pub(crate) fn closes(
        tree: &Tree,
        is_wanted: impl Fn(SessionId, &SessionTerms) -> bool,
    ) -> Vec<Self> {
        let wanted = tree.sessions().filter(|(id, terms)| is_wanted(*id, terms));
        wanted.map(|(id, it)| Self::internal(id, it.generation, Operation::CloseSession)).collect()
    }

    /// The request that reconnects an in-process client, if its session is still there.
    #[cfg(any(feature = "cluster", feature = "testing"))]
    pub(crate) fn resume(tree: &Tree, caller: &Arc<Attachment>) -> Option<Self> {
        let terms = tree.session(caller.session)?;
        let resume = Operation::ResumeSession { timeout: terms.timeout, password: terms.password };
        Some(Self::new(caller.clone(), resume, Destination::Nowhere))
    }

    /// Returns the bytes to charge. Dropping it gives back just those.
    pub(super) fn take_credit(&mut self) -> usize {
        self.credit = self.caller.budget.as_ref().map_or(0, |_| self.operation.weight());
        self.credit
    }

    /// Has the reply put in a new slot.
    pub(crate) fn reply_to_slot(&mut self) -> Slot {
        let slot = Slot::default();
        self.destination = Destination::Slot(slot.clone());
        slot
    }

    /// What is asked for.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// Lets a front hook rewrite the request. The caller still expects its own kind of reply.
    pub fn operation_mut(&mut self) -> &mut Operation {
        &mut self.operation
    }

    /// The session that it belongs to.
    pub fn session(&self) -> SessionId {
        self.txn.as_ref().map_or(self.caller.session, |txn| txn.session)
    }

    /// The sender's address, if it is connected to this server over the network.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.caller.peer
    }

    /// Who the sender has proved to be, if it is attached to this server.
    pub fn users(&self) -> Vec<AuthUser> {
        self.caller.identities.read().users()
    }

    /// Answers in the server's place. Leave the request in the batch: the answer is sent in its
    /// turn. If this comes before Prep, the request has no effect.
    pub fn answer(&mut self, result: Result<Reply>) {
        self.answer = Some(Box::new(result));
    }

    /// Whether a hook has answered it, or Prep has refused it.
    pub fn is_answered(&self) -> bool {
        self.answer.is_some()
    }

    /// Why a hook or Prep has refused it.
    pub fn error(&self) -> Option<&Error> {
        self.answer.as_deref()?.as_ref().err()
    }

    /// Lets it take effect, but tells its sender that the connection was lost.
    pub fn lose_reply(&mut self) {
        self.loses_reply = true;
    }

    /// The transaction that a write has become. A refused write has one that changes nothing.
    pub fn txn(&self) -> Option<&Txn> {
        self.txn.as_ref()
    }

    /// Whether it has yet to be decided by Prep.
    pub(crate) fn needs_prep(&self) -> bool {
        self.operation.is_write() && self.answer.is_none()
    }

    pub(crate) fn awaits_reply(&self) -> bool {
        !matches!(self.destination, Destination::Nowhere)
    }

    pub(crate) fn reply(&mut self, result: Result<Reply>, zxid: Zxid, wakeups: &mut Wakeups) {
        let result = if self.loses_reply { Err(Error::ConnectionLoss) } else { result };
        match (std::mem::replace(&mut self.destination, Destination::Nowhere), &self.caller.outbox)
        {
            (Destination::Slot(slot), _) => slot.fill(result, wakeups),
            (Destination::Outbox, Some(outbox)) => {
                outbox.post(Letter::Reply { ticket: self.ticket, zxid, result }, wakeups);
            }
            _ => {}
        }
        if std::mem::take(&mut self.is_queued) {
            self.caller.queued.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Moves `more` to the end of `batch`, without touching its requests if that is empty.
pub(super) fn append(batch: &mut Vec<Request>, more: &mut Vec<Request>) {
    if batch.is_empty() { std::mem::swap(batch, more) } else { batch.append(more) }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.awaits_reply() || self.is_queued {
            self.reply(Err(Error::ConnectionLoss), 0, &mut Wakeups::default());
        }
        if let Some(budget) = self.caller.budget.as_ref().filter(|_| self.credit > 0) {
            budget.give_back(self.credit);
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Request")
            .field("session", &self.session())
            .field("operation", &self.operation)
            .field("zxid", &self.txn.as_ref().map(|txn| txn.zxid))
            .field("answer", &self.answer)
            .finish_non_exhaustive()
    }
}
