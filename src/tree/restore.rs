//! Builds a tree from the nodes of a snapshot, which come in any order.

use std::ops::Range;

use arcstr::ArcStr;
use hashbrown::HashSet;

use super::slab::NodeId;
use super::{ApplyError, Node, NodePath, Session, Tree, WARMED_AT_ONCE};
use crate::model::{Lifetime, SessionId, SessionTerms, Zxid, path};

/// Leaves room for centuries of transactions, so that the counter cannot overflow.
const LARGEST_ZXID: Zxid = Zxid::MAX - (1 << 56);

pub(crate) struct Restore {
    tree: Tree,
    folders: HashSet<ArcStr>,
}

impl Restore {
    pub(crate) fn new(zxid: Zxid) -> Self {
        Self { tree: Tree::empty(zxid), folders: HashSet::new() }
    }

    /// Sessions come before the nodes that they own.
    pub(crate) fn add_session(&mut self, id: SessionId, terms: SessionTerms) {
        self.tree.sessions.insert(id, Session { terms, ephemerals: Default::default() });
    }

    /// Each node comes with the place of its path in `paths`.
    pub(crate) fn add_nodes(
        &mut self,
        paths: &str,
        nodes: Vec<(Range<usize>, Node)>,
    ) -> Result<(), ApplyError> {
        let mut nodes = nodes.into_iter();
        while nodes.len() > 0 {
            let places = nodes.as_slice().iter().take(WARMED_AT_ONCE);
            self.tree.warm(places.map(|(place, _)| &paths[place.clone()]));
            let mut run = nodes.by_ref().take(WARMED_AT_ONCE);
            run.try_for_each(|(place, node)| self.add_node(&paths[place], node))?;
        }
        Ok(())
    }

    pub(crate) fn add_node(&mut self, path: &str, mut node: Node) -> Result<(), ApplyError> {
        self.tree.check_new(path, node.lifetime())?;
        node.path =
            NodePath::new(path, |it| self.folders.get_or_insert_with(it, |it| it.into()).clone());
        self.tree.insert(path, node);
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Tree, ApplyError> {
        let mut tree = self.tree;
        if !(0..=LARGEST_ZXID).contains(&tree.zxid) {
            return Err(ApplyError::new(format!("zxid {:#x}", tree.zxid), "is out of range"));
        }
        let root = tree.existing(path::ROOT)?;
        let (mut parent, mut folder) = (root, tree.nodes[root].path.folder.clone());
        for id in (0..tree.nodes.slots() as NodeId).filter(|&id| id != root) {
            let path = &tree.nodes[id].path;
            // Siblings tend to come together.
            if !ArcStr::ptr_eq(&path.folder, &folder) {
                (parent, folder) = (tree.parent_for(&path.text())?, path.folder.clone());
            }
            tree.link(parent, id);
        }
        for built_in in path::BUILT_IN {
            if tree.nodes[tree.existing(built_in)?].lifetime() != Lifetime::Persistent {
                return Err(ApplyError::new(built_in, "is not persistent"));
            }
        }
        tree.restore_quotas();
        Ok(tree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Acls, Data};

    #[test]
    fn a_built_in_node_that_would_be_reaped_is_refused() {
        for odd in path::BUILT_IN {
            let mut restore = Restore::new(0);
            for path in path::BUILT_IN {
                let lifetime = if path == odd { Lifetime::Container } else { Lifetime::Persistent };
                let node = Node::new(Data::NULL, Acls::anyone_all(), lifetime, 0, 0);
                restore.add_node(path, node).unwrap();
            }
            let refusal = restore.finish().err().map(|error| error.to_string());
            assert_eq!(refusal, Some(format!("{odd:?} is not persistent")));
        }
    }
}
