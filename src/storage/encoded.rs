//! A standalone server's transactions in their stored form, on their way into the log.

use super::codec::Encoder;
use crate::model::{Txn, Zxid};

const RECORD_BYTES: usize = 1 << 20;
const CLAIMED_AT_ONCE: usize = 4 << 10;
const KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct EncodedTxns {
    bytes: Vec<u8>,
    records: Vec<Span>,
    claimed: usize,
}

/// The transactions of one record.
pub(super) struct Span {
    pub(super) first: Zxid,
    pub(super) last: Zxid,
    length: usize,
}

impl EncodedTxns {
    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(crate) fn push(&mut self, txn: &Txn) {
        let start = self.bytes.len();
        Encoder(&mut self.bytes).txn(txn);
        let length = self.bytes.len() - start;
        // The log's thread had these cache lines last. Many are won back in the time of one.
        if self.bytes.len() > self.claimed {
            self.claimed = self.bytes.len() + CLAIMED_AT_ONCE;
            self.bytes.resize(self.claimed, 0);
            self.bytes.truncate(start + length);
        }
        match self.records.last_mut().filter(|span| span.length < RECORD_BYTES) {
            Some(span) => (span.last, span.length) = (txn.zxid, span.length + length),
            None => self.records.push(Span { first: txn.zxid, last: txn.zxid, length }),
        }
    }

    /// Shows `visit` each record, and leaves none.
    pub(super) fn drain(&mut self, mut visit: impl FnMut(&Span, &[u8])) {
        let mut start = 0;
        for span in self.records.drain(..) {
            visit(&span, &self.bytes[start..][..span.length]);
            start += span.length;
        }
        self.claimed = 0;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
    }
}
