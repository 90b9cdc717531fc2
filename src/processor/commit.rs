//! Commit: where a member's requests wait for the cluster.

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{Request, RequestProcessor};
use crate::model::{Error, Fault, Operation};

/// Holds each request that [Observer](super::ObserverProcessor) has forwarded until its transaction
/// commits, and its session's later requests behind it. Other sessions' requests pass.
///
/// What commits arrives as an [`Operation::Replicated`] request. If it was asked for here, the
/// request that has waited takes its place.
#[derive(Default)]
#[non_exhaustive]
pub struct CommitProcessor {
    /// In the order of their numbers, which is the order in which they commit.
    waiting: VecDeque<Waiting>,
    /// The number of each attachment's last waiting request.
    last_of: HashMap<u64, u64>,
    /// No outcome will come any more for numbers up to this.
    settled: u64,
}

struct Waiting {
    request: Request,
    /// Its session's requests up to the next forwarded one.
    followers: Vec<Request>,
}

impl RequestProcessor for CommitProcessor {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        for mut request in std::mem::replace(batch, Vec::with_capacity(batch.len())) {
            match (&request.operation, request.forwarded) {
                (Operation::Replicated, 0) => batch.push(request),
                (Operation::Replicated, _) => self.settle(request, batch),
                (_, 0) => self.follow(request, batch),
                (_, number) if number <= self.settled => {
                    request.answer(Err(Error::ConnectionLoss));
                    self.follow(request, batch);
                }
                (_, number) => {
                    self.last_of.insert(request.caller.key, number);
                    self.waiting.push_back(Waiting { request, followers: Vec::new() });
                }
            }
        }
        Ok(())
    }
}

impl CommitProcessor {
    fn follow(&mut self, request: Request, ready: &mut Vec<Request>) {
        let last = self.last_of.get(&request.caller.key).filter(|_| !request.caller.is_internal());
        let place = last.and_then(|last| {
            self.waiting.binary_search_by_key(last, |waiting| waiting.request.forwarded).ok()
        });
        match place {
            Some(place) => self.waiting[place].followers.push(request),
            None => ready.push(request),
        }
    }

    /// Releases the request that `outcome` is for. Any before it have been given up on.
    fn settle(&mut self, mut outcome: Request, ready: &mut Vec<Request>) {
        self.settled = self.settled.max(outcome.forwarded);
        while let Some(Waiting { mut request, mut followers }) =
            self.waiting.pop_front_if(|waiting| waiting.request.forwarded <= outcome.forwarded)
        {
            if request.forwarded == outcome.forwarded {
                (request.txn, request.answer) = (outcome.txn.take(), outcome.answer.take());
            } else {
                request.answer(Err(Error::ConnectionLoss));
            }
            if let Entry::Occupied(last) = self.last_of.entry(request.caller.key)
                && *last.get() == request.forwarded
            {
                last.remove();
            }
            ready.push(request);
            ready.append(&mut followers);
        }
        if outcome.txn.is_some() {
            ready.push(outcome);
        }
    }
}
