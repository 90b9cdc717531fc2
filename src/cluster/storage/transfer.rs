//! Catching up from a snapshot: the leader streams its live tree, a chunk at a time.

use std::io;
use std::time::Duration;

use futures_util::lock::OwnedMutexGuard;
use openraft::raft::SnapshotResponse;
use openraft::{Snapshot, SnapshotMeta};

use super::Applied;
use crate::cluster::peers::{Answer, Call, CallError};
use crate::cluster::types::{NodeId, Types, Vote};
use crate::cluster::{Replica, runtime};
use crate::model::{Fault, Operation};
use crate::storage::Spool;
use crate::storage::snapshot::Frames;
use crate::tree::Tree;

const CHUNK_BYTES: usize = 1 << 20;
/// How long either side waits for the other's next step.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST_LOAD_BYTES_PER_SECOND: u64 = 4 << 20;

/// A snapshot that is arriving.
pub(in crate::cluster) struct Incoming {
    transfer: u64,
    spool: Spool,
    heard: Duration,
    /// A snapshot of the member's own would purge this one's file.
    turn: OwnedMutexGuard<()>,
}

/// One that has arrived whole.
pub(crate) struct Received {
    tree: Box<Tree>,
    applied: Applied,
    spool: Spool,
    _turn: OwnedMutexGuard<()>,
}

impl Replica {
    pub(in crate::cluster) async fn send_snapshot(
        &self,
        target: NodeId,
        vote: Vote,
    ) -> Result<SnapshotResponse<Types>, CallError> {
        let (transfer, mut offset) = (runtime::random(), 0);
        // The tree is frozen only for a follower that is there.
        self.call(target, Call::BeginSnapshot { transfer }, self.timing.call).await?;
        let (state, applied) = self.until(|| self.try_freeze()).await;
        tracing::info!(member = target.server, zxid = state.zxid, "sending a snapshot");
        let mut frames = Frames::new(state, &applied.note());
        loop {
            let mut bytes = Vec::new();
            while bytes.len() < CHUNK_BYTES
                && frames.next(&mut bytes).map_err(|_| CallError::Busy)?
            {}
            if bytes.is_empty() {
                break;
            }
            let length = bytes.len() as u64;
            self.call(target, Call::SnapshotChunk { transfer, offset, bytes }, PATIENCE).await?;
            offset += length;
        }
        drop(frames);
        self.changed.notify(usize::MAX);
        let patience = PATIENCE + Duration::from_secs(offset / SLOWEST_LOAD_BYTES_PER_SECOND);
        match self.call(target, Call::InstallSnapshot { transfer, vote }, patience).await? {
            Answer::Installed(response) => Ok(response),
            _ => Err(CallError::Busy),
        }
    }

    /// Does a step of receiving away from Raft's thread. If it fails, the leader starts again.
    async fn spooling<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, crate::storage::StorageError> + Send + 'static,
    ) -> Result<T, CallError> {
        let store = self.writer.store.clone();
        let work = move || match store {
            Some(store) => store.report("receiving a snapshot", work()),
            None => work().map_err(Fault::from),
        };
        runtime::in_background("transfer", self.options.inline, work)
            .await
            .map_err(|_| CallError::Busy)
    }

    pub(in crate::cluster) async fn begin_snapshot(
        &self,
        transfer: u64,
    ) -> Result<Answer, CallError> {
        self.incoming.lock().take();
        let turn = self.snapshot_turn.try_lock_owned().ok_or(CallError::Busy)?;
        let store = self.writer.store.clone();
        let spool = self.spooling(|| Spool::new(store)).await?;
        *self.incoming.lock() = Some(Incoming { transfer, spool, heard: runtime::now(), turn });
        Ok(Answer::Done)
    }

    pub(in crate::cluster) async fn receive_chunk(
        &self,
        transfer: u64,
        offset: u64,
        bytes: Vec<u8>,
    ) -> Result<Answer, CallError> {
        let is_next = |it: &mut Incoming| (it.transfer, it.spool.length) == (transfer, offset);
        let mut incoming = self.incoming.lock().take_if(is_next).ok_or(CallError::Busy)?;
        let incoming =
            self.spooling(move || incoming.spool.append(&bytes).map(|()| incoming)).await?;
        *self.incoming.lock() = Some(Incoming { heard: runtime::now(), ..incoming });
        Ok(Answer::Done)
    }

    pub(in crate::cluster) async fn finish_snapshot(
        &self,
        transfer: u64,
        vote: Vote,
    ) -> Result<Answer, CallError> {
        let incoming = self.incoming.lock().take_if(|it| it.transfer == transfer);
        let Incoming { mut spool, turn, .. } = incoming.ok_or(CallError::Busy)?;
        let inline = self.options.inline;
        let (loaded, spool) = self.spooling(move || Ok((spool.load(inline)?, spool))).await?;
        let applied =
            Applied::read(&loaded.note, loaded.tree.zxid()).map_err(|_| CallError::Busy)?;
        let meta = SnapshotMeta {
            last_log_id: applied.log_id,
            last_membership: applied.membership.clone(),
        };
        let snapshot = Some(Received { tree: Box::new(loaded.tree), applied, spool, _turn: turn });
        let installed =
            self.raft().await.install_full_snapshot(vote, Snapshot { meta, snapshot }).await;
        Ok(Answer::Installed(installed?))
    }

    pub(in crate::cluster) fn drop_stalled_snapshot(&self) {
        self.incoming.lock().take_if(|incoming| runtime::now() > incoming.heard + PATIENCE);
    }

    pub(super) async fn install(&self, received: Received) -> io::Result<()> {
        let Received { tree, applied, spool, _turn } = received;
        self.rebase(spool.keep(), &applied).await?;
        // No receipt will come for what the snapshot holds, and no watch has fired for it.
        self.stop_serving();
        self.submit(vec![self.own_request(Operation::Ping)]).await;
        let old = self.chain.as_processor(|| self.chain.engine.replace_tree(*tree));
        tracing::info!(zxid = applied.zxid, "caught up from a snapshot");
        *self.applied.lock() = applied;
        self.announce_gap();
        self.follow_reign();
        let free = move || {
            drop(old);
            Ok(())
        };
        runtime::in_background("transfer", self.options.inline, free)
            .await
            .map_err(io::Error::other)
    }

    /// Tells commit hooks that the tree has jumped.
    pub(in crate::cluster) fn announce_gap(&self) {
        let mut gap = self.own_request(Operation::Replicated);
        gap.generation = self.chain.engine.tree.read().zxid();
        self.chain.submit_internal(vec![gap], true);
    }
}
