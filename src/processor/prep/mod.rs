//! Prep: where writes are decided.

#[cfg(feature = "cluster")]
mod leader;
mod outstanding;
#[cfg(feature = "cluster")]
mod reconfig;
mod rules;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::finalize::RUN;
use super::{Engine, Request, RequestProcessor};
use crate::model::{Change, Fault, Txn};
#[cfg(feature = "cluster")]
pub(crate) use leader::LeaderPrep;
use outstanding::Outstanding;
#[cfg(feature = "cluster")]
pub(crate) use reconfig::Candidates;
use rules::Judge;

/// Checks each write against the tree and the changes that are prepared but not yet applied, and
/// gives it a [`Txn`].
///
/// A write that it refuses gets one too, which changes nothing. So the refusal is reported only
/// once the changes that caused it have committed.
pub struct PrepProcessor {
    engine: Arc<Engine>,
    outstanding: Outstanding,
    /// Set by a leader when what is outstanding may never commit.
    is_stale: Arc<AtomicBool>,
}

impl PrepProcessor {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        let outstanding = Outstanding::new(&engine.tree.read());
        Self { engine, outstanding, is_stale: Arc::default() }
    }
}

impl RequestProcessor for PrepProcessor {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let engine = &*self.engine;
        for run in batch.chunks_mut(RUN) {
            let tree = engine.read_tree().map_err(Fault::new)?;
            let time = engine.clock.unix_millis();
            if self.is_stale.load(Relaxed) {
                self.is_stale.store(false, Relaxed);
                self.outstanding = Outstanding::new(&tree);
            }
            self.outstanding.retire(tree.zxid());
            if run.len() > 1 {
                let writes = run.iter().filter(|request| request.needs_prep());
                tree.warm(writes.flat_map(|request| request.operation.paths()));
            }
            for request in run.iter_mut().filter(|request| request.needs_prep()) {
                let (view, caller) = (self.outstanding.next(&tree), &*request.caller);
                let mut judge = Judge { engine, view, caller, time, acl_bytes: 0 };
                let decision = judge.decide(&request.operation, request.generation);
                let (zxid, session) = (self.outstanding.zxid(), caller.session);
                let change = decision.unwrap_or_else(|error| {
                    request.answer(Err(error));
                    Change::Nothing
                });
                request.txn = Some(Txn { zxid, time, session, change });
            }
        }
        Ok(())
    }
}
