//! Builds a tree from the nodes of a snapshot, which come in any order.

use super::slab::NodeId;
use super::{ApplyError, Node, Session, Tree};
use crate::model::{Lifetime, SessionId, SessionTerms, Zxid, path};

/// Leaves room for centuries of transactions, so that the counter cannot overflow.
const LARGEST_ZXID: Zxid = Zxid::MAX - (1 << 56);
/// Among more siblings than this, searches miss the cache unless they are made in order.
const WIDE: usize = 4096;

pub(crate) struct Restore {
    tree: Tree,
}

impl Restore {
    pub(crate) fn new(zxid: Zxid) -> Self {
        Self { tree: Tree::empty(zxid) }
    }

    /// Sessions come before the nodes that they own.
    pub(crate) fn add_session(&mut self, id: SessionId, terms: SessionTerms) {
        self.tree.sessions.insert(id, Session { terms, ephemerals: Default::default() });
    }

    pub(crate) fn add_node(&mut self, node: Node) -> Result<(), ApplyError> {
        self.tree.check_new(&node.path, node.lifetime())?;
        self.tree.insert(node);
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Tree, ApplyError> {
        let mut tree = self.tree;
        if !(0..=LARGEST_ZXID).contains(&tree.zxid) {
            return Err(ApplyError::new(format!("zxid {:#x}", tree.zxid), "is out of range"));
        }
        let root = tree.existing(path::ROOT)?;
        let (mut parent, mut in_wide_folders) = (root, Vec::new());
        for id in (0..tree.nodes.slots() as NodeId).filter(|&id| id != root) {
            let parent_path = path::parent(&tree.nodes[id].path);
            // Siblings tend to come together.
            if *tree.nodes[parent].path != *parent_path {
                parent = tree.parent_for(&tree.nodes[id].path)?;
            }
            match tree.nodes[parent].children.len() < WIDE {
                true => tree.link(parent, id),
                false => in_wide_folders.push((parent, id)),
            }
        }
        in_wide_folders.sort_unstable_by_key(|&(parent, id)| (parent, &*tree.nodes[id].path));
        in_wide_folders.into_iter().for_each(|(parent, id)| tree.link(parent, id));
        for built_in in [path::QUOTA, path::CONFIG] {
            tree.existing(built_in)?;
        }
        if tree.nodes[root].lifetime() != Lifetime::Persistent {
            return Err(ApplyError::new(path::ROOT, "is not persistent"));
        }
        tree.restore_quotas();
        Ok(tree)
    }
}
