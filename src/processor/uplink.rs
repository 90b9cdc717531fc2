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

/// No more is sent until some has its outcome. A link closes when too much waits on it.
const UNSETTLED_BYTES: usize = 8 << 20;

/// What the leader needs of a request.
#[derive(Clone)]
pub(crate) struct Forward {
    pub(crate) caller: Arc<Attachment>,
    pub(crate) generation: Zxid,
    pub(crate) operation: Operation,
}

impl Forward {
    /// A caller's identities go with each run of its requests.
    fn weight_after(&self, previous: Option<&Self>) -> usize {
        let ids = match previous {
            Some(it) if it.caller.key == self.caller.key && it.generation == self.generation => 0,
            _ => self.caller.identities.read().proven.iter().map(|who| who.id().len()).sum(),
        };
        self.operation.weight() + ids
    }
}

/// A member's role changes only under this lock, so Observer sees one role for a whole batch.
#[derive(Default)]
pub(crate) struct Uplink(pub(super) Mutex<Outbound>);

#[derive(Default)]
pub(super) struct Outbound {
    /// The requests up to this number have their outcome. Those after it are `outstanding`.
    settled: u64,
    outstanding: VecDeque<Forward>,
    /// The last number and the weight of each message that is under way.
    sent: VecDeque<(u64, usize)>,
    sent_bytes: usize,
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
        while let Some((_, weight)) = outbound.sent.pop_front_if(|it| it.0 <= outbound.settled) {
            outbound.sent_bytes -= weight;
        }
        let sent = outbound.sent.back().map_or(outbound.settled, |&(last, _)| last);
        let (mut forwards, mut taken) = (Vec::<Forward>::new(), 0);
        for forward in outbound.outstanding.range((sent - outbound.settled) as usize..) {
            if taken >= bytes || outbound.sent_bytes >= UNSETTLED_BYTES {
                break;
            }
            taken += forward.weight_after(forwards.last());
            forwards.push(forward.clone());
        }
        if forwards.is_empty() {
            outbound.sender = Some(sender.clone());
            return Poll::Pending;
        }
        outbound.sent.push_back((sent + forwards.len() as u64, taken));
        outbound.sent_bytes += taken;
        Poll::Ready((sent + 1, forwards))
    }

    pub(crate) fn send_again(&self) {
        let mut outbound = self.0.lock();
        outbound.sent.clear();
        outbound.sent_bytes = 0;
        outbound.sender.take().into_iter().for_each(Waker::wake);
    }

    pub(crate) fn settle(&self, number: u64) {
        let mut outbound = self.0.lock();
        let count = number.clamp(outbound.settled, outbound.last()) - outbound.settled;
        outbound.outstanding.drain(..count as usize);
        outbound.settled += count;
        if outbound.sent_bytes >= UNSETTLED_BYTES {
            outbound.sender.take().into_iter().for_each(Waker::wake);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_much_is_under_way_however_much_waits() {
        let (uplink, data) = (Uplink::default(), crate::model::Data::from(&[0; 1 << 20][..]));
        for _ in 0..100 {
            let operation =
                Operation::SetData { path: "/".into(), data: data.clone(), version: None };
            uplink.0.lock().push(Forward { caller: Arc::default(), generation: 0, operation });
        }
        let sent = || {
            Vec::from_iter(std::iter::from_fn(|| match uplink.poll_unsent(1, Waker::noop()) {
                Poll::Ready((first, _)) => Some(first),
                Poll::Pending => None,
            }))
        };
        assert_eq!(sent(), Vec::from_iter(1..=8));
        uplink.settle(2);
        assert_eq!(sent(), [9, 10]);
        uplink.send_again();
        assert_eq!(sent(), Vec::from_iter(3..=10));
    }
}
