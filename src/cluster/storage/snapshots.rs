//! A member's own snapshots, which let it drop old entries.

use std::io;

use openraft::async_runtime::WatchReceiver;

use super::Applied;
use crate::cluster::types::{Raft, encode};
use crate::cluster::{Replica, runtime};
use crate::storage::SnapshotTrigger;
use crate::tree::Frozen;

impl Replica {
    /// The tree with its place in the log, unless it is frozen already or between two places.
    pub(super) fn try_freeze(&self) -> Option<(Frozen, Applied)> {
        let (state, applied) = (self.chain.engine.tree.try_freeze()?, self.applied.lock().clone());
        (state.zxid == applied.zxid).then_some((state, applied))
    }

    pub(in crate::cluster) async fn take_snapshots(
        &self,
        raft: &Raft,
    ) -> io::Result<std::convert::Infallible> {
        let (engine, entries) = (&self.chain.engine, &self.writer.entries);
        let (clock, random) = (engine.clock.clone(), engine.random.clone());
        let zxid = engine.tree.read().zxid();
        let mut trigger = SnapshotTrigger::new(self.options.clone(), clock, random, zxid);
        let mut newest = None;
        loop {
            let total_bytes = || entries.lock().total_bytes;
            let is_due = || trigger.is_due(total_bytes(), &engine.tree.read());
            self.until(|| (is_due() && self.applied.lock().log_id.is_some()).then_some(())).await;
            // The files before the newest snapshot are about to go, and Raft must let go first.
            while let Some(index) =
                newest.filter(|&it| Some(it) > entries.lock().purged.map(|it| it.index))
            {
                if raft.metrics().borrow_watched().snapshot.is_none_or(|it| it.index < index) {
                    raft.trigger().snapshot().await.map_err(io::Error::other)?;
                }
                raft.trigger().purge_log(index).await.map_err(io::Error::other)?;
                runtime::sleep(self.timing.tick / 10).await;
            }
            let _turn = self.snapshot_turn.lock().await;
            let (state, applied) = self.until(|| self.try_freeze()).await;
            trigger.begin(total_bytes(), state.zxid);
            let is_written = self.write_snapshot(state, &applied).await?;
            trigger.finish(is_written);
            newest = is_written.then(|| applied.index()).or(newest);
            self.changed.notify(usize::MAX);
            runtime::sleep(self.timing.tick).await;
        }
    }

    async fn write_snapshot(&self, state: Frozen, applied: &Applied) -> io::Result<bool> {
        let (next, note) = (applied.index() + 1, applied.note());
        let asked =
            self.writer.run(move |log| Ok((log.first_segment_from(next), log.store.clone())));
        let Some((first_segment, store)) = asked.await? else { return Ok(true) };
        let write =
            move || store.report("a snapshot", store.add_snapshot(state, &note, first_segment));
        Ok(runtime::in_background("snapshot", self.options.inline, write).await.is_ok())
    }

    /// Makes a snapshot that the log does not lead up to the start of this member's history.
    pub(super) async fn rebase(&self, snapshot: Option<u64>, applied: &Applied) -> io::Result<()> {
        let Some(snapshot) = snapshot else { return Ok(()) };
        let (next, zxid, identity) =
            (applied.index() + 1, applied.zxid, encode(&*self.identity.lock()));
        let rebased = self.writer.run(move |log| {
            let first_segment = log.first_segment_from(next);
            log.store.rebase(snapshot, zxid, first_segment, identity)
        });
        rebased.await.map(drop)
    }

    /// Stores the tree as the first state of a cluster. Raft is not running yet.
    pub(in crate::cluster) async fn store_founding(&self, applied: Applied) -> io::Result<()> {
        let state = self.until(|| self.chain.engine.tree.try_freeze()).await;
        let (store, note) = (self.writer.store.clone(), applied.note());
        let write =
            move || Ok(store.map(|store| store.write_snapshot(state, &note)).transpose()?);
        let written = runtime::in_background("snapshot", self.options.inline, write).await;
        self.rebase(written.map_err(io::Error::other)?, &applied).await?;
        applied.log_id.inspect(|&base| self.writer.entries.lock().purge(base));
        *self.applied.lock() = applied;
        Ok(())
    }
}
