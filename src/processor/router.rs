//! The step behind the front hooks that lets reads skip the queue.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::finalize::RUN;
use super::{Engine, Request, RequestProcessor};
use crate::model::{Fault, Operation};
use crate::session::{Attachment, Wakeups};

/// Answers what needs neither a transaction nor to wait for its session's earlier requests.
pub(super) struct Router {
    pub(super) engine: Arc<Engine>,
}

/// Whether the operation can be answered from this server's tree as it is now.
#[inline]
pub(super) fn skips_queue(caller: &Attachment, operation: &Operation) -> bool {
    !operation.is_write() && !matches!(operation, Operation::Sync { .. }) && caller.is_idle()
}

impl RequestProcessor for Router {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        for run in batch.chunks_mut(RUN) {
            let mut wakeups = Wakeups::default();
            let mut tree = None;
            for request in run {
                let Request { caller, operation, .. } = &request;
                if (skips_queue(caller, operation) || request.is_answered() && caller.is_idle())
                    && let Ok(tree) = tree.get_or_insert_with(|| self.engine.read_tree())
                {
                    request.reply_from(&self.engine, tree, &mut wakeups);
                } else {
                    request.caller.queued.fetch_add(1, Ordering::AcqRel);
                    request.is_queued = true;
                }
            }
        }
        batch.retain(|request| request.is_queued);
        Ok(())
    }
}
