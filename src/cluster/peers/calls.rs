//! Calls to other members, as frames to send and answers to wait for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;

use super::addresses::Addresses;
use super::message::{Answer, Call, CallError, Envelope, Message};
use crate::cluster::types::{NodeId, encode};
use crate::cluster::{Replica, runtime};

/// A call is given a second more for each of these that wait with it.
const SLOWEST_BYTES_PER_SECOND: f64 = 1e6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    To(Arc<str>),
    /// Over the link with this number.
    Back(u64),
}

#[derive(Default)]
pub(in crate::cluster) struct Calls {
    pub(in crate::cluster) outbox: Vec<(Route, Vec<u8>)>,
    pending: BTreeMap<u64, Pending>,
    last_number: u64,
    pub(in crate::cluster) addresses: Addresses,
}

struct Pending {
    server: u64,
    address: Arc<str>,
    bytes: usize,
    deadline: Duration,
    answer: oneshot::Sender<Result<Answer, CallError>>,
}

impl Calls {
    /// `origin` is random, so that an answer to an earlier run of the process matches no call.
    pub(in crate::cluster) fn new(origin: u64) -> Self {
        Self { last_number: origin >> 8, ..Self::default() }
    }

    pub(super) fn answer(&mut self, number: u64, answer: Result<Answer, CallError>) {
        if let Some(pending) = self.pending.remove(&number) {
            if matches!(answer, Ok(_) | Err(CallError::Busy)) {
                self.addresses.confirm(pending.server, pending.address);
            }
            let _ = pending.answer.send(answer);
        }
    }

    pub(in crate::cluster) fn fail_all_to(&mut self, address: &str, error: CallError) {
        for (_, pending) in self.pending.extract_if(.., |_, it| *it.address == *address) {
            let _ = pending.answer.send(Err(error));
        }
    }

    pub(in crate::cluster) fn drop_overdue(&mut self, now: Duration) {
        self.pending.retain(|_, pending| pending.deadline > now);
    }
}

impl Replica {
    fn frame(&self, number: u64, to: NodeId, call: Call) -> Vec<u8> {
        let envelope =
            Envelope { number, cluster: self.identity.lock().cluster, from: self.id, to };
        encode(&Message::Call(envelope, call))
    }

    /// Sends a call that has no answer.
    pub(in crate::cluster) fn tell(&self, to: NodeId, call: Call) {
        let (frame, mut calls) = (self.frame(0, to, call), self.calls.lock());
        if let Some(address) = calls.addresses.of(to.server).cloned() {
            calls.outbox.push((Route::To(address), frame));
        }
    }

    /// Sends at once, so calls go in the order in which they are made.
    pub(in crate::cluster) fn call(
        &self,
        to: NodeId,
        call: Call,
        patience: Duration,
    ) -> impl Future<Output = Result<Answer, CallError>> + use<> {
        let (answer, answered) = oneshot::channel();
        let mut calls = self.calls.lock();
        if let Some(address) = calls.addresses.for_call(to.server, runtime::now(), self.timing.call)
        {
            calls.last_number += 1;
            let number = calls.last_number;
            let frame = self.frame(number, to, call);
            let ahead =
                calls.pending.values().filter(|it| it.address == address).map(|it| it.bytes);
            let sending =
                ahead.chain([frame.len()]).sum::<usize>() as f64 / SLOWEST_BYTES_PER_SECOND;
            let deadline = runtime::now() + patience + Duration::from_secs_f64(sending);
            let pending = Pending {
                server: to.server,
                address: address.clone(),
                bytes: frame.len(),
                deadline,
                answer,
            };
            calls.pending.insert(number, pending);
            calls.outbox.push((Route::To(address), frame));
        }
        async { answered.await.unwrap_or(Err(CallError::Unreachable)) }
    }
}
