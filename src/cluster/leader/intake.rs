//! The requests that wait for the leader's Prep: each member's once, and in their order.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use hashbrown::HashMap;

use crate::cluster::peers::Forwarded;
use crate::model::{Error, Operation};
use crate::processor::{Destination, Forward, Request};

#[derive(Default)]
pub(in crate::cluster) struct Intake {
    /// The start of this member's reign. Without one it takes nothing.
    pub(in crate::cluster) reign: Option<u64>,
    /// The last number taken from each origin.
    taken: HashMap<u64, u64>,
    /// The origin, and the number from which on, whose expiries were decided in this reign.
    pub(super) expiries_from: Option<(u64, u64)>,
    /// Each has its origin as its ticket.
    queue: VecDeque<Request>,
    queued_bytes: usize,
    prep: Option<Waker>,
}

impl Intake {
    pub(in crate::cluster) fn new(reign: Option<u64>) -> Self {
        Self { reign, ..Self::default() }
    }

    pub(in crate::cluster) fn accept(
        &mut self,
        sent: Forwarded<impl IntoIterator<Item = Forward>>,
    ) {
        if self.reign != Some(sent.reign) {
            return;
        }
        let taken = self.taken.entry(sent.origin).or_default();
        *taken = sent.settled.max(*taken);
        for (Forward { caller, generation, operation }, number) in
            sent.requests.into_iter().zip(sent.first..)
        {
            if number != *taken + 1 {
                continue;
            }
            *taken = number;
            self.queued_bytes += operation.weight();
            let mut request = Request::new(caller, operation, Destination::Nowhere);
            (request.generation, request.ticket, request.forwarded) =
                (generation, sent.origin, number);
            // A new leader grants full timeouts.
            if matches!(request.operation, Operation::ExpireSession)
                && self
                    .expiries_from
                    .is_none_or(|(origin, from)| origin != sent.origin || number < from)
            {
                request.answer(Err(Error::SessionMoved));
            }
            self.queue.push_back(request);
        }
        self.prep.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Takes about `most` bytes of requests, once there are `least`. A change of members comes
    /// alone.
    pub(super) fn poll_batch(
        &mut self,
        least: usize,
        most: usize,
        prep: &Waker,
    ) -> Poll<Vec<Request>> {
        if self.queued_bytes < least {
            self.prep = Some(prep.clone());
            return Poll::Pending;
        }
        let (mut count, mut bytes) = (0, 0);
        for request in &self.queue {
            let is_alone = matches!(request.operation, Operation::Reconfig { .. });
            if count == 0 || !is_alone {
                (count, bytes) = (count + 1, bytes + request.operation.weight());
            }
            if is_alone || bytes >= most {
                break;
            }
        }
        self.queued_bytes -= bytes;
        Poll::Ready(self.queue.drain(..count).collect())
    }
}
