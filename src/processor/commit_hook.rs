//! Tells a commit hook where the transactions that it is shown have gaps.

use super::{Context, Request, RequestProcessor};
use crate::model::{Fault, Zxid};

pub(crate) struct CommitHook {
    pub(crate) hook: Box<dyn RequestProcessor>,
    /// Where the tree stood at the start.
    pub(crate) zxid: Zxid,
}

impl RequestProcessor for CommitHook {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let mut shown = Vec::new();
        // A request with no transaction marks a gap, and carries the zxid as its generation.
        while let Some(place) = batch.iter().position(|request| request.txn.is_none()) {
            let mut before = Vec::from_iter(batch.drain(..place));
            if !before.is_empty() {
                self.hook.process(&mut before)?;
            }
            self.hook.gap(batch[0].generation);
            shown.extend(before.into_iter().chain([batch.remove(0)]));
        }
        if shown.is_empty() || !batch.is_empty() {
            self.hook.process(batch)?;
        }
        batch.splice(..0, shown);
        Ok(())
    }

    fn start(&mut self, context: &Context) {
        self.hook.start(context);
        self.hook.gap(self.zxid);
    }

    fn shutdown(&mut self) {
        self.hook.shutdown();
    }
}
