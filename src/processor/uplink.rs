//! The requests that a member has for the leader, from Observer until their outcome is known.
//!
//! They are numbered, so that the leader takes each once and in order however often it is sent.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::Engine;
use crate::model::{Operation, Role, Zxid};
use crate::session::Attachment;

/// What the leader needs of a request.
#[derive(Clone)]
pub(crate) struct Forward {
    pub(crate) caller: Arc<Attachment>,
    pub(crate) generation: Zxid,
    pub(crate) operation: Operation,
}

/// A member's role changes only under this lock, so Observer sees one role for a whole batch.
#[derive(Default)]
pub(crate) struct Uplink(pub(super) Mutex<Outbound>);

#[derive(Default)]
pub(super) struct Outbound {
    /// The requests up to this number have their outcome. Those after it are `outstanding`.
    settled: u64,
    outstanding: VecDeque<Forward>,
    sent: u64,
    /// An attachment of this generation or an older one may have lost a write, so it makes no more.
    pub(super) cutoff: Zxid,
    /// Clients that were let in to read while there was no leader.
    pub(super) guests: Vec<Weak<Attachment>>,
    pub(super) sender: Option<Waker>,
}

impl Outbound {
    fn last(&self) -> u64 {
        self.settled + self.outstanding.len() as u64
    }

    /// Returns its number.
    pub(super) fn push(&mut self, forward: Forward) -> u64 {
        self.outstanding.push_back(forward);
        self.last()
    }
}

impl Uplink {
    /// The last number that has its outcome, and the last one given out.
    pub(crate) fn progress(&self) -> (u64, u64) {
        let outbound = self.0.lock();
        (outbound.settled, outbound.last())
    }

    /// About `bytes` of what has not been sent, with the number of the first.
    pub(crate) fn poll_unsent(&self, bytes: usize, sender: &Waker) -> Poll<(u64, Vec<Forward>)> {
        let outbound = &mut *self.0.lock();
        let (sent, mut taken) = (outbound.sent.max(outbound.settled), 0);
        let fits = |forward: &&Forward| {
            let fits = taken < bytes;
            taken += forward.operation.weight();
            fits
        };
        let unsent = outbound.outstanding.range((sent - outbound.settled) as usize..);
        let forwards = Vec::from_iter(unsent.take_while(fits).cloned());
        outbound.sent = sent + forwards.len() as u64;
        if forwards.is_empty() {
            outbound.sender = Some(sender.clone());
            return Poll::Pending;
        }
        Poll::Ready((sent + 1, forwards))
    }

    pub(crate) fn send_again(&self) {
        let mut outbound = self.0.lock();
        outbound.sent = 0;
        outbound.sender.take().into_iter().for_each(Waker::wake);
    }

    pub(crate) fn settle(&self, number: u64) {
        let mut outbound = self.0.lock();
        let count = number.clamp(outbound.settled, outbound.last()) - outbound.settled;
        outbound.outstanding.drain(..count as usize);
        outbound.settled += count;
    }

    /// Also sends any guests away.
    pub(crate) fn set_role(&self, engine: &Engine, role: Role) {
        let mut outbound = self.0.lock();
        engine.role.store(role);
        let guests = std::mem::take(&mut outbound.guests);
        drop(outbound);
        guests.iter().filter_map(Weak::upgrade).for_each(|guest| engine.disconnect(&guest));
    }

    /// Gives up on all that is outstanding, and disconnects every session. Returns the last number.
    pub(crate) fn close(&self, engine: &Engine) -> u64 {
        let cutoff = engine.tree.read().zxid();
        let mut outbound = self.0.lock();
        engine.role.store(Role::Looking);
        (outbound.settled, outbound.cutoff) = (outbound.last(), cutoff);
        outbound.outstanding.clear();
        let last = outbound.settled;
        drop(outbound);
        self.set_role(engine, Role::Looking);
        engine.attachments().iter().for_each(|attachment| engine.disconnect(attachment));
        last
    }
}
