//! Reads a data directory without locking it, so that a server may run or start meanwhile.
//!
//! Records are checksummed for their place, and the seal is read before the log. So a read that
//! races with a server either fails or gives a true state, no older than the seal.

use std::fmt;
use std::ops::ControlFlow;

use super::codec::Decoder;
use super::seal::Seal;
use super::{DataDir, Recovery, Result};
use crate::model::{Acls, Data, Lifetime, Stat, Txn, Zxid};
use crate::tree::Tree;

const ATTEMPTS: usize = 8;

/// The state in a data directory, from [`DataDir::contents`].
pub struct Contents {
    pub(super) tree: Tree,
}

/// One node of [`Contents`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredNode<'a> {
    /// Its full path.
    pub path: String,
    /// Its data.
    pub data: &'a Data,
    /// Its ACL.
    pub acls: &'a Acls,
    /// Its metadata.
    pub stat: Stat,
    /// What ends its life.
    pub lifetime: Lifetime,
}

impl Contents {
    /// The last transaction.
    pub fn zxid(&self) -> Zxid {
        self.tree.zxid()
    }

    /// The node at `path` and all below it, parents first and siblings in order. There are none if
    /// it does not exist.
    pub fn subtree(&self, path: &str) -> impl Iterator<Item = StoredNode<'_>> + use<'_> {
        let nodes = self.tree.get(path).into_iter().flat_map(|top| self.tree.subtree(top));
        nodes.map(|node| StoredNode {
            path: node.path.text(),
            data: &node.data,
            acls: node.acls(),
            stat: node.stat(),
            lifetime: node.lifetime(),
        })
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Contents").field("zxid", &self.zxid()).finish_non_exhaustive()
    }
}

impl DataDir {
    /// Loads the state into memory, and changes no file. A server may have the directory open.
    ///
    /// It holds every write that a standalone server had acknowledged when the call began. A
    /// cluster member's log can lack the latest, and can end in writes that never commit.
    pub fn contents(&self) -> Result<Contents> {
        self.read_unlocked(|mut recovery| Ok(Contents { tree: recovery.load_tree()? }))
    }

    /// Shows `visit` the transactions that the log still holds, oldest first, until it breaks.
    pub fn read_log<B>(
        &self,
        mut visit: impl FnMut(&Txn) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let (recovery, scan) = self.read_unlocked(|recovery| {
            recovery.scan(recovery.manifest.bases[0]).map(|scan| (recovery, scan))
        })?;
        let mut flow = ControlFlow::Continue(());
        let result = recovery.read_records(&scan.records, |record| {
            for txn in Decoder(record.txns).txns() {
                flow = visit(&txn.map_err(|error| error.to_string())?);
                if flow.is_break() {
                    return Err(String::new());
                }
            }
            Ok(())
        });
        if flow.is_break() { Ok(flow) } else { result.map(|()| flow) }
    }

    /// Tries again if it fails while the log is moving, since a file may have been purged.
    fn read_unlocked<T>(&self, read: impl Fn(Recovery) -> Result<T>) -> Result<T> {
        self.check_existing()?;
        let log_end = || Seal::read(&self.directory()).ok().map(|seal| seal.end);
        let attempt = || Recovery::read(self.directory(), Vec::new()).and_then(&read);
        for _ in 1..ATTEMPTS {
            match (log_end(), attempt()) {
                (before, Err(_)) if before != log_end() => {}
                (_, result) => return result,
            }
        }
        attempt()
    }
}
