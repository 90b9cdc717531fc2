//! Sync: where transactions become durable.

use std::sync::Arc;

use super::metrics::Recorder;
use super::{Engine, Request, RequestProcessor};
use crate::host::Job;
use crate::model::{Fault, Zxid};
use crate::storage::{Log, SnapshotTrigger};

/// Appends each batch's transactions to the log with one write and one fsync, and starts snapshots.
pub struct SyncProcessor {
    engine: Arc<Engine>,
    /// Gone after a failure, so that no later fsync can seem to make up for it.
    log: Option<Log>,
    logged: Zxid,
    trigger: SnapshotTrigger,
    snapshot: Option<Job<()>>,
    flushes: Arc<Recorder>,
}

impl SyncProcessor {
    pub(crate) fn new(engine: Arc<Engine>, log: Log, snapshot_zxid: Zxid) -> Self {
        let (clock, random) = (engine.clock.clone(), engine.random.clone());
        let trigger = SnapshotTrigger::new(log.store.options.clone(), clock, random, snapshot_zxid);
        let (logged, flushes) = (engine.tree.read().zxid(), engine.flushes.clone());
        Self { engine, log: Some(log), logged, trigger, snapshot: None, flushes }
    }

    fn snapshot_if_due(&mut self, log: &mut Log) {
        if let Some(job) = self.snapshot.take_if(|job| job.is_done()) {
            self.trigger.finish(job.wait().is_ok());
        }
        if self.snapshot.is_none()
            && self.trigger.is_due(log.bytes, &self.engine.tree.read())
            && let Some(state) = self.engine.tree.try_freeze()
        {
            self.trigger.begin(log.bytes, state.zxid);
            let (first_segment, store) =
                (log.first_segment_from(state.zxid as u64 + 1), log.store.clone());
            self.snapshot = Some(Job::start("snapshot", store.options.inline, move || {
                store.report("a snapshot", store.add_snapshot(state, &[], first_segment))
            }));
        }
    }
}

impl RequestProcessor for SyncProcessor {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let txns = || batch.iter().filter_map(Request::txn);
        if txns().next().is_none() {
            return Ok(());
        }
        let mut log = self.log.take().ok_or_else(|| Fault::new("the log is closed"))?;
        for txn in txns() {
            self.logged += 1;
            if txn.zxid != self.logged {
                return Err(Fault::new(format_args!(
                    "a processor lost transaction {:#x}",
                    self.logged
                )));
            }
        }
        self.snapshot_if_due(&mut log);
        log.append_txns(txns());
        self.flushes.time(|| log.commit())?;
        self.log = Some(log);
        Ok(())
    }

    fn shutdown(&mut self) {
        if let Some(log) = self.log.take() {
            log.store.stop();
            log.close();
        }
    }
}

impl Drop for SyncProcessor {
    fn drop(&mut self) {
        self.shutdown();
        let _ = self.snapshot.take().map(Job::wait);
    }
}
