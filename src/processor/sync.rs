//! Sync: where transactions become durable.

use std::sync::Arc;

use parking_lot::Mutex;

use super::metrics::Recorder;
use super::{Engine, Request, RequestProcessor};
use crate::host::Job;
use crate::model::{Fault, Zxid};
use crate::storage::{EncodedTxns, Log, SnapshotTrigger};

/// Appends each batch's transactions to the log with one write and one fsync, and starts snapshots.
pub struct SyncProcessor {
    engine: Arc<Engine>,
    /// Gone after a failure, so that no later fsync can seem to make up for it.
    log: Option<Log>,
    /// `None` if that is a stage of its own.
    encode: Option<Encode>,
    unlogged: Arc<Mutex<EncodedTxns>>,
    spare: EncodedTxns,
    trigger: SnapshotTrigger,
    snapshot: Option<Job<()>>,
    flushes: Arc<Recorder>,
}

/// The half of Sync that reads the requests.
pub(crate) struct Encode {
    unlogged: Arc<Mutex<EncodedTxns>>,
    last: Zxid,
}

impl RequestProcessor for Encode {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let mut unlogged = self.unlogged.lock();
        for txn in batch.iter().filter_map(Request::txn) {
            self.last += 1;
            if txn.zxid != self.last {
                let lost = self.last;
                return Err(Fault::new(format_args!("a processor lost transaction {lost:#x}")));
            }
            unlogged.push(txn);
        }
        Ok(())
    }
}

impl SyncProcessor {
    pub(crate) fn new(engine: Arc<Engine>, log: Log, snapshot_zxid: Zxid) -> Self {
        let (clock, random) = (engine.clock.clone(), engine.random.clone());
        let trigger = SnapshotTrigger::new(log.store.options.clone(), clock, random, snapshot_zxid);
        let (unlogged, spare) = (Arc::new(Mutex::default()), EncodedTxns::default());
        let encode = Some(Encode { unlogged: unlogged.clone(), last: engine.tree.read().zxid() });
        let (log, flushes) = (Some(log), engine.flushes.clone());
        Self { engine, log, encode, unlogged, spare, trigger, snapshot: None, flushes }
    }

    /// Run before Sync's queue, that leaves Sync's thread only bytes to read.
    pub(crate) fn split_off_encode(&mut self) -> Option<Encode> {
        self.encode.take()
    }

    fn snapshot_if_due(&mut self, log: &mut Log, log_bytes: u64) {
        if let Some(job) = self.snapshot.take_if(|job| job.is_done()) {
            self.trigger.finish(job.wait().is_ok());
        }
        if self.snapshot.is_none()
            && self.trigger.is_due(log_bytes, &self.engine.tree.read())
            && let Some(state) = self.engine.tree.try_freeze()
        {
            self.trigger.begin(log_bytes, state.zxid);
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
        let mut log = self.log.take().ok_or_else(|| Fault::new("the log is closed"))?;
        self.encode.as_mut().map_or(Ok(()), |encode| encode.process(batch))?;
        std::mem::swap(&mut *self.unlogged.lock(), &mut self.spare);
        if !self.spare.is_empty() {
            let earlier_bytes = log.bytes;
            log.append_txns(&mut self.spare);
            self.flushes.time(|| log.commit())?;
            // Before the flush, it would wait for the tree while Final applies the last batch.
            self.snapshot_if_due(&mut log, earlier_bytes);
        }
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
