//! The transactions that members have applied, against which all that clients saw is checked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use zoolet::processor::{Change, Request, RequestProcessor, Txn};
use zoolet::{Fault, Zxid};

/// A commit hook on every member.
#[derive(Clone, Default)]
pub(super) struct History(Arc<Mutex<Log>>);

#[derive(Default)]
pub(super) struct Log {
    pub(super) txns: BTreeMap<Zxid, Txn>,
    /// Every value is written once, so it names its write.
    pub(super) zxids: BTreeMap<Vec<u8>, Zxid>,
    /// A panic here would only fail the member.
    problems: Vec<String>,
}

impl History {
    pub(super) fn read<T>(&self, look: impl FnOnce(&Log) -> T) -> T {
        let log = self.0.lock().unwrap();
        assert!(log.problems.is_empty(), "{}", log.problems[0]);
        look(&log)
    }
}

impl Log {
    /// The zxids of the registers' writes that lie strictly between these two.
    pub(super) fn writes_between(&self, after: Zxid, before: Zxid) -> Vec<Zxid> {
        let between = self.txns.range(after + 1..).take_while(|(zxid, _)| **zxid < before);
        between
            .filter(|(_, it)| matches!(it.change, Change::SetData { .. }))
            .map(|(zxid, _)| *zxid)
            .collect()
    }
}

impl RequestProcessor for History {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        let log = &mut *self.0.lock().unwrap();
        for txn in batch.iter().filter_map(Request::txn) {
            if log.txns.entry(txn.zxid).or_insert_with(|| txn.clone()) != txn {
                log.problems.push(format!("members disagree on {txn:?}"));
            }
            if let Change::SetData { data, .. } = &txn.change
                && *log.zxids.entry(data.to_vec()).or_insert(txn.zxid) != txn.zxid
            {
                log.problems.push(format!("one write has committed twice: {txn:?}"));
            }
        }
        Ok(())
    }
}
