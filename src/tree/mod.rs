//! The replicated state: nodes and sessions, and the one `apply` that changes them.
//!
//! Nothing here knows time, disks or threads. Nothing recurses, so depth costs no stack.

mod acl_pool;
mod apply;
mod capture;
mod children;
mod index;
mod lock;
mod node;
mod node_path;
mod quota;
mod restore;
mod shared;
mod slab;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use apply::{ApplyError, Observer};
pub(crate) use node::{Node, due, next_version};
pub(crate) use quota::{Quota, QuotaSource, Quotas, Usage};
pub(crate) use restore::Restore;
pub(crate) use shared::{Frozen, SharedTree};

use crate::model::{Acls, Data, Lifetime, SessionId, SessionTerms, Zxid, path};
use acl_pool::AclPool;
use index::Index;
use node_path::NodePath;
use slab::{NodeId, Slab};

/// How many transactions or nodes to [warm](Tree::warm) the tree for, and then handle.
pub(crate) const WARMED_AT_ONCE: usize = 256;

pub(crate) struct Tree {
    zxid: Zxid,
    nodes: Slab,
    index: Index,
    acls: AclPool,
    sessions: BTreeMap<SessionId, Session>,
    quotas: Quotas,
    /// Childless containers and TTL nodes, by the wall-clock time at which they fall due.
    reapable: BTreeSet<(i64, NodeId)>,
    /// The length of all paths and data.
    payload_bytes: u64,
    /// A transaction stopped part of the way through.
    is_broken: bool,
}

struct Session {
    terms: SessionTerms,
    ephemerals: BTreeSet<NodeId>,
}

impl Default for Tree {
    /// The built-in nodes alone.
    fn default() -> Self {
        let mut tree = Self::empty(0);
        for path in path::BUILT_IN {
            let mut node =
                Node::new(Data::default(), Acls::anyone_all(), Lifetime::Persistent, 0, 0);
            if path == path::CONFIG {
                node.set_acls(Acls::anyone_read(), -1);
            }
            match tree.id_of(path::parent(path)) {
                Some(parent) => tree.insert_child(parent, path, node),
                None => tree.insert(path, node),
            };
        }
        tree
    }
}

impl Tree {
    fn empty(zxid: Zxid) -> Self {
        Self {
            zxid,
            nodes: Slab::default(),
            index: Index::default(),
            acls: AclPool::default(),
            sessions: BTreeMap::new(),
            quotas: Quotas::default(),
            reapable: BTreeSet::new(),
            payload_bytes: 0,
            is_broken: false,
        }
    }

    /// The last transaction applied.
    pub(crate) fn zxid(&self) -> Zxid {
        self.zxid
    }

    #[inline]
    pub(crate) fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn payload_bytes(&self) -> u64 {
        self.payload_bytes
    }

    #[inline]
    pub(crate) fn get(&self, path: &str) -> Option<&Node> {
        self.id_of(path).map(|id| &self.nodes[id])
    }

    /// Whether a node that is asked for is likely to be in no cache at all.
    #[inline]
    pub(crate) fn outgrows_cache(&self) -> bool {
        self.node_count() > 50_000
    }

    /// Makes what is about to be done at these paths quicker. Their nodes are seldom in this core's
    /// cache, either because the tree is large or because another thread has just used them.
    pub(crate) fn warm<'a>(&self, paths: impl Iterator<Item = &'a str>) {
        self.index.warm(paths.take(4 * WARMED_AT_ONCE), &self.nodes);
    }

    #[inline]
    fn id_of(&self, path: &str) -> Option<NodeId> {
        self.index.find(path, &self.nodes)
    }

    /// The names of the children of `parent` that sort after `after`, in order.
    pub(crate) fn child_names_after<'a>(
        &'a self,
        parent: &'a Node,
        after: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let name = move |id: NodeId| self.nodes[id].path.name.as_str();
        let runs = parent.extras().children.after(after, name).inspect(|run| {
            if self.outgrows_cache() {
                self.nodes.warm(run);
            }
        });
        runs.flatten().map(move |&id| name(id))
    }

    /// `top` and every node below it, parents first and siblings in order.
    pub(crate) fn subtree<'a>(&'a self, top: &'a Node) -> impl Iterator<Item = &'a Node> {
        let mut levels = vec![top.extras().children.iter()];
        std::iter::once(top).chain(std::iter::from_fn(move || {
            loop {
                if let Some(id) = levels.last_mut()?.next() {
                    levels.push(self.nodes[id].extras().children.iter());
                    return Some(&self.nodes[id]);
                }
                levels.pop();
            }
        }))
    }

    pub(crate) fn session(&self, id: SessionId) -> Option<&SessionTerms> {
        self.sessions.get(&id).map(|session| &session.terms)
    }

    pub(crate) fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, SessionTerms)> {
        self.sessions.iter().map(|(&id, session)| (id, session.terms))
    }

    pub(crate) fn ephemerals(&self, id: SessionId) -> impl Iterator<Item = &Node> {
        let owned = self.sessions.get(&id).into_iter().flat_map(|session| &session.ephemerals);
        owned.map(|&id| &self.nodes[id])
    }

    pub(crate) fn ephemeral_count(&self) -> usize {
        self.sessions.values().map(|session| session.ephemerals.len()).sum()
    }

    /// What `/zookeeper/config` lists.
    #[cfg(feature = "cluster")]
    pub(crate) fn members(&self) -> crate::model::Members {
        self.get(path::CONFIG)
            .map(|node| crate::model::Members::read(&node.data))
            .unwrap_or_default()
    }

    pub(crate) fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    #[inline]
    pub(crate) fn soonest_due(&self) -> Option<i64> {
        self.reapable.first().map(|&(due, _)| due)
    }

    /// The nodes that fall due at or after `from`, soonest first.
    pub(crate) fn reapable(&self, from: i64) -> impl Iterator<Item = (i64, &Node)> {
        self.reapable.range((from, 0)..).map(|&(due, id)| (due, &self.nodes[id]))
    }

    fn insert_child(&mut self, parent: NodeId, path: &str, mut node: Node) -> NodeId {
        let sibling = self.nodes[parent].extras().children.first();
        node.path = NodePath::new(path, |folder| {
            sibling.map_or_else(|| folder.into(), |id| self.nodes[id].path.folder.clone())
        });
        let id = self.insert(path, node);
        self.link(parent, id);
        id
    }

    /// Stores a node that has its `path`, and enters it in every table but its parent's.
    fn insert(&mut self, path: &str, mut node: Node) -> NodeId {
        if !node.acls().is_open() {
            self.acls.intern(&mut node.extras_mut().acls);
        }
        self.payload_bytes += (path.len() + node.data.len()) as u64;
        let (due, lifetime) = (node.due(), node.lifetime());
        let id = self.nodes.insert(node);
        self.index.insert(id, path);
        if let Some(due) = due {
            self.reapable.insert((due, id));
        }
        if let Lifetime::Ephemeral(owner) = lifetime
            && let Some(session) = self.sessions.get_mut(&owner)
        {
            session.ephemerals.insert(id);
        }
        id
    }

    /// Undoes [`insert`](Self::insert).
    fn remove(&mut self, id: NodeId, path: &str) -> Node {
        self.index.remove(id, path);
        let node = self.nodes.remove(id);
        self.acls.release(node.acls());
        self.payload_bytes -= (path.len() + node.data.len()) as u64;
        if let Some(due) = node.due() {
            self.reapable.remove(&(due, id));
        }
        if let Lifetime::Ephemeral(owner) = node.lifetime()
            && let Some(session) = self.sessions.get_mut(&owner)
        {
            session.ephemerals.remove(&id);
        }
        node
    }

    /// Changes a node, keeping the tables that depend on it right.
    fn update(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let node = self.nodes.get_mut(id);
        let (due_before, bytes_before) = (node.due(), node.data.len() as u64);
        change(node);
        self.payload_bytes = self.payload_bytes - bytes_before + node.data.len() as u64;
        self.reschedule(id, due_before);
    }

    fn reschedule(&mut self, id: NodeId, due_before: Option<i64>) {
        let due = self.nodes[id].due();
        if due != due_before {
            self.reapable.extend(due.map(|due| (due, id)));
            if let Some(due) = due_before {
                self.reapable.remove(&(due, id));
            }
        }
    }

    fn link(&mut self, parent: NodeId, child: NodeId) {
        self.nodes.get_mut(child).parent = parent;
        let due_before = self.nodes[parent].due();
        // The list is taken out of its node meanwhile, so that the other nodes can be read.
        let mut children = std::mem::take(&mut self.nodes.get_mut(parent).extras_mut().children);
        children.insert(child, |id| self.nodes[id].path.name.as_str());
        self.nodes.get_mut(parent).extras_mut().children = children;
        self.reschedule(parent, due_before);
    }
}
