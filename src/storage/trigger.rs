//! When to take a snapshot.

use std::sync::Arc;
use std::time::Duration;

use super::StorageOptions;
use crate::host::{Clock, Random};
use crate::model::Zxid;
use crate::tree::Tree;

const STORED_BYTES_PER_NODE: u64 = 64;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// The log may grow to twice the size of the state, so snapshots add a flat share to each write.
pub(crate) struct SnapshotTrigger {
    options: StorageOptions,
    clock: Arc<dyn Clock>,
    random: Arc<dyn Random>,
    /// The log's byte count and the zxid when the last snapshot began.
    last: (u64, Zxid),
    /// From 0 to 1, so that the members of a cluster take turns.
    jitter: f64,
    retry_at: Option<Duration>,
    retry_delay: Duration,
}

impl SnapshotTrigger {
    pub(crate) fn new(
        options: StorageOptions,
        clock: Arc<dyn Clock>,
        random: Arc<dyn Random>,
        snapshot_zxid: Zxid,
    ) -> Self {
        let (last, retry_at, retry_delay) = ((0, 0), None, FIRST_RETRY);
        let mut trigger = Self { options, clock, random, last, jitter: 0.0, retry_at, retry_delay };
        trigger.begin(0, snapshot_zxid);
        trigger
    }

    pub(crate) fn is_due(&self, log_bytes: u64, tree: &Tree) -> bool {
        if let Some(retry_at) = self.retry_at {
            return self.clock.monotonic() >= retry_at;
        }
        let state = tree.payload_bytes() + tree.node_count() as u64 * STORED_BYTES_PER_NODE;
        let bytes =
            self.options.snapshot_log_bytes.max(2 * state) as f64 * (1.0 + self.jitter / 4.0);
        let enough = |most: u64| {
            (tree.zxid() - self.last.1) as f64 >= most as f64 * (1.0 - self.jitter / 2.0)
        };
        (log_bytes - self.last.0) as f64 >= bytes
            || self.options.snapshot_transactions.is_some_and(enough)
    }

    pub(crate) fn begin(&mut self, log_bytes: u64, zxid: Zxid) {
        self.jitter = self.random.u64().unwrap_or(0) as f64 / u64::MAX as f64;
        (self.last, self.retry_at) = ((log_bytes, zxid), None);
    }

    pub(crate) fn finish(&mut self, succeeded: bool) {
        self.retry_at = (!succeeded).then(|| self.clock.monotonic() + self.retry_delay);
        self.retry_delay =
            if succeeded { FIRST_RETRY } else { SLOWEST_RETRY.min(self.retry_delay * 2) };
    }
}
