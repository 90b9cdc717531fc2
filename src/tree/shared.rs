//! The tree behind its lock.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{MappedRwLockReadGuard, MappedRwLockWriteGuard};

use super::lock::LendingLock;
use super::{Node, Tree};
use crate::model::{SessionId, SessionTerms, Zxid};

/// A panic poisons nothing, because [`Tree::is_broken`] is exact about it.
pub(crate) struct SharedTree {
    lock: LendingLock<Tree>,
    /// Full while the tree is frozen, which it can be for one reader at a time.
    frozen: (Sender<()>, Receiver<()>),
}

impl SharedTree {
    pub(crate) fn new(tree: Tree) -> Arc<Self> {
        Arc::new(Self { lock: LendingLock::new(tree), frozen: crossbeam_channel::bounded(1) })
    }

    #[inline]
    pub(crate) fn read(&self) -> MappedRwLockReadGuard<'_, Tree> {
        self.lock.read()
    }

    pub(crate) fn write(&self) -> MappedRwLockWriteGuard<'_, Tree> {
        self.lock.write()
    }

    /// Waits for any other [`Frozen`] to be dropped.
    pub(crate) fn freeze(self: &Arc<Self>) -> Frozen {
        let _ = self.frozen.0.send(());
        Frozen::new(self)
    }

    pub(crate) fn try_freeze(self: &Arc<Self>) -> Option<Frozen> {
        self.frozen.0.try_send(()).ok().map(|()| Frozen::new(self))
    }
}

/// The state at one zxid, to be read once while the tree goes on changing.
pub(crate) struct Frozen {
    shared: Arc<SharedTree>,
    pub(crate) zxid: Zxid,
    pub(crate) sessions: Vec<(SessionId, SessionTerms)>,
    pub(crate) node_count: usize,
    pub(crate) ephemeral_count: usize,
}

impl Frozen {
    fn new(shared: &Arc<SharedTree>) -> Self {
        let tree = shared.read();
        // With no capture the nodes do not add up to their count, and the snapshot fails.
        if !tree.is_broken() {
            tree.begin_capture();
        }
        let sessions = tree.sessions().collect();
        Self {
            shared: shared.clone(),
            zxid: tree.zxid(),
            sessions,
            node_count: tree.node_count(),
            ephemeral_count: tree.ephemeral_count(),
        }
    }

    /// Shows `visit` further nodes, holding up writers until it returns false.
    /// Returns whether there may be more.
    pub(crate) fn next_nodes(&self, visit: impl FnMut(&Node) -> bool) -> bool {
        self.shared.read().continue_capture(visit)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.shared.read().end_capture();
        let _ = self.shared.frozen.1.try_recv();
    }
}
