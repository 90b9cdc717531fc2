//! openraft's state machine: committed entries enter the chain, and Final applies them.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use openraft::{EntryPayload, Snapshot, SnapshotMeta};

use super::Received;
use crate::cluster::Replica;
use crate::cluster::types::{Batch, Entry, LogId, StoredMembership, Types};
use crate::model::{Error, Operation};
use crate::processor::{Destination, Request};
use crate::storage::codec::{Decoder, Undecodable};

#[derive(Clone)]
pub(crate) struct Machine(pub(in crate::cluster) Arc<Replica>);

impl Replica {
    pub(in crate::cluster) fn own_request(&self, operation: Operation) -> Request {
        Request::new(self.nobody.clone(), operation, Destination::Nowhere)
    }

    /// Puts requests into the chain, and returns once Final has handled them.
    pub(in crate::cluster) async fn submit(&self, mut batch: Vec<Request>) {
        let Some(slot) = batch.last_mut().map(Request::reply_to_slot) else { return };
        self.chain.submit_internal(batch, true);
        let _ = slot.filled().await;
    }

    async fn apply(&self, entry: &Entry) -> io::Result<()> {
        let (engine, mut is_news) = (&self.chain.engine, true);
        if let EntryPayload::Normal(batch) = &entry.payload {
            self.chain.submit_internal(self.requests(batch).map_err(io::Error::other)?, true);
            let is_behind = || batch.header.zxid.is_some_and(|it| it != engine.tree.read().zxid());
            if is_behind() {
                self.submit(vec![self.own_request(Operation::Ping)]).await;
                if is_behind() {
                    return Err(io::Error::other("a processor lost or delayed a transaction"));
                }
            }
            is_news = batch.header.new_leader.is_some();
        }
        self.applied.lock().advance(entry);
        if is_news {
            self.follow_reign();
        }
        Ok(())
    }

    /// A request for each transaction, and for each `sync` that was asked for here.
    fn requests(&self, batch: &Batch) -> Result<Vec<Request>, Undecodable> {
        let count = batch.header.receipts.iter().map(|receipt| receipt.outcomes.len()).sum();
        let (mut txns, mut requests) = (Decoder(&batch.txns).txns(), Vec::with_capacity(count));
        for receipt in &batch.header.receipts {
            let is_ours = receipt.origin == self.origin;
            for (outcome, number) in receipt.outcomes.iter().zip(receipt.first..) {
                let mut request = self.own_request(Operation::Replicated);
                if outcome.has_txn {
                    request.txn = Some(txns.next().ok_or(Undecodable)??);
                }
                if let Some(error) = &outcome.error {
                    request
                        .answer(Err(postcard::from_bytes(error).unwrap_or(Error::ConnectionLoss)));
                }
                request.forwarded = if is_ours { number } else { 0 };
                requests.extend((is_ours || outcome.has_txn).then_some(request));
            }
            if is_ours {
                self.uplink.settle(receipt.first + receipt.outcomes.len() as u64 - 1);
            }
        }
        Ok(requests)
    }
}

impl Machine {
    /// To openraft the live tree is always a snapshot, since that is what followers are sent.
    fn live(&self) -> SnapshotOf<Types, Option<Received>> {
        let applied = self.0.applied.lock();
        let last_membership = applied.membership.clone();
        Snapshot {
            meta: SnapshotMeta { last_log_id: applied.log_id, last_membership },
            snapshot: None,
        }
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Option<Received>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Option<Received>>> {
        Ok(self.live())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Option<Received>;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = self.live().meta;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.0.apply(&entry).await?;
            responder.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        _meta: &SnapshotMetaOf<Types>,
        snapshot: Option<Received>,
    ) -> io::Result<()> {
        self.0.install(snapshot.ok_or(io::ErrorKind::NotFound)?).await
    }

    async fn get_current_snapshot(
        &mut self,
    ) -> io::Result<Option<SnapshotOf<Types, Option<Received>>>> {
        Ok(Some(self.live()).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}
