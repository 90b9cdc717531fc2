//! Calls to other members, as frames to send and answers to wait for.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;

use super::message::{Answer, Call, CallError, Envelope, Message};
use crate::cluster::types::{NodeId, encode};
use crate::cluster::{Replica, runtime};
use crate::model::bare_host;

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
    /// As members have given them, or else as the settings do.
    addresses: BTreeMap<u64, Arc<str>>,
}

struct Pending {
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

    pub(in crate::cluster) fn learn(&mut self, server: u64, address: &str) {
        // That is how a member in a container names itself.
        let is_wildcard = bare_host(address).parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        if !is_wildcard && self.address(server).is_none_or(|known| **known != *address) {
            self.addresses.insert(server, address.into());
        }
    }

    pub(in crate::cluster) fn address(&self, server: u64) -> Option<&Arc<str>> {
        self.addresses.get(&server)
    }

    pub(in crate::cluster) fn servers(&self) -> Vec<u64> {
        self.addresses.keys().copied().collect()
    }

    pub(super) fn answer(&mut self, number: u64, answer: Result<Answer, CallError>) {
        if let Some(pending) = self.pending.remove(&number) {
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
    pub(in crate::cluster) fn tell(&self, server: u64, call: Call) {
        let (frame, mut calls) =
            (self.frame(0, NodeId { server, incarnation: 0 }, call), self.calls.lock());
        if let Some(address) = calls.address(server).cloned() {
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
        if let Some(address) = calls.address(to.server).cloned() {
            calls.last_number += 1;
            let number = calls.last_number;
            let frame = self.frame(number, to, call);
            let ahead =
                calls.pending.values().filter(|it| it.address == address).map(|it| it.bytes);
            let sending =
                ahead.chain([frame.len()]).sum::<usize>() as f64 / SLOWEST_BYTES_PER_SECOND;
            let deadline = runtime::now() + patience + Duration::from_secs_f64(sending);
            let pending =
                Pending { address: address.clone(), bytes: frame.len(), deadline, answer };
            calls.pending.insert(number, pending);
            calls.outbox.push((Route::To(address), frame));
        }
        async { answered.await.unwrap_or(Err(CallError::Unreachable)) }
    }
}
