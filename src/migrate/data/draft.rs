//! ZooKeeper's state while its log is replayed over a fuzzy snapshot.
//!
//! The snapshot may already show any of the changes that follow it, so until the log ends this is
//! only a bag of nodes: one may lack its parent, its session or its ACL. Each change assigns the
//! logged values, or is skipped if its node is missing, and the last word is always the log's.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};

use super::{Result, TransferError, format};
use crate::model::{Acls, Data, Lifetime, SessionId, Zxid, path};
use crate::tree::{Node, Restore, Tree};

#[derive(Default)]
pub(super) struct Draft {
    /// The last transaction that it is known to have.
    pub(super) zxid: Zxid,
    /// What ZooKeeper recorded as the tree's digest, and after which transaction.
    pub(super) digest: Option<(Zxid, i64)>,
    /// The snapshot is one of ours, which no log follows.
    pub(super) is_exported: bool,
    /// Timeouts in milliseconds.
    pub(super) sessions: BTreeMap<SessionId, i32>,
    /// Nodes whose ACL was made after the snapshot's table of them was written.
    pub(super) lacking_acls: HashSet<Box<str>>,
    /// With gaps where nodes were deleted, which `free` lists.
    nodes: Vec<Option<(Box<str>, Node)>>,
    free: Vec<usize>,
    /// The hash of each path, and its place in `nodes`.
    index: HashTable<(u64, usize)>,
    hasher: DefaultHashBuilder,
    ephemerals: HashMap<SessionId, HashSet<Box<str>>>,
}

fn inconsistent(problem: impl ToString) -> TransferError {
    TransferError::Inconsistent(problem.to_string())
}

impl Draft {
    /// The state of a server that has never had a write.
    pub(super) fn fresh() -> Self {
        let mut draft = Self::default();
        draft.add_built_ins();
        draft
    }

    fn add_built_ins(&mut self) {
        let fresh = Tree::default();
        for node in fresh.get(path::ROOT).into_iter().flat_map(|root| fresh.subtree(root)) {
            let path = node.path.text();
            if self.get(&path).is_none() {
                self.insert(path.into(), node.without_links());
            }
        }
    }

    fn find(
        &mut self,
        path: &str,
    ) -> Option<hashbrown::hash_table::OccupiedEntry<'_, (u64, usize)>> {
        let (hash, nodes) = (self.hasher.hash_one(path), &self.nodes);
        let is_it = |&(other, slot): &(u64, usize)| {
            other == hash && nodes[slot].as_ref().is_some_and(|(it, _)| **it == *path)
        };
        self.index.find_entry(hash, is_it).ok()
    }

    fn get(&mut self, path: &str) -> Option<&mut Node> {
        let &(_, slot) = self.find(path)?.get();
        self.nodes[slot].as_mut().map(|(_, node)| node)
    }

    /// Replaces any node at its path.
    pub(super) fn insert(&mut self, path: Box<str>, node: Node) {
        self.remove(&path);
        if let Lifetime::Ephemeral(owner) = node.lifetime() {
            self.ephemerals.entry(owner).or_default().insert(path.clone());
        }
        let hash = self.hasher.hash_one(&*path);
        let slot = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(None);
            self.nodes.len() - 1
        });
        self.nodes[slot] = Some((path, node));
        self.index.insert_unique(hash, (hash, slot), |&(hash, _)| hash);
    }

    fn remove(&mut self, path: &str) {
        let Some(((_, slot), _)) = self.find(path).map(|entry| entry.remove()) else { return };
        self.free.push(slot);
        self.lacking_acls.remove(path);
        if let Some(Lifetime::Ephemeral(owner)) = self.nodes[slot].take().map(|it| it.1.lifetime())
            && let Some(owned) = self.ephemerals.get_mut(&owner)
        {
            owned.remove(path);
        }
    }

    /// `created` is the parent's new count of children ever made, which the oldest logs lack.
    pub(super) fn create(&mut self, path: &str, node: Node, created: Option<i32>) {
        let is_uncounted = created.is_none() && self.get(path).is_none();
        let Some(parent) = self.get(path::parent(path)) else { return };
        let created = created.unwrap_or(parent.created().wrapping_add(is_uncounted.into()));
        if created > parent.created() {
            parent.set_child_history(created, node.czxid);
        }
        self.insert(path.into(), node);
    }

    pub(super) fn delete(&mut self, path: &str, zxid: Zxid) {
        if let Some(parent) = self.get(path::parent(path)) {
            parent.set_child_history(parent.created(), parent.pzxid().max(zxid));
        }
        self.remove(path);
    }

    pub(super) fn set_data(&mut self, path: &str, data: Data, version: i32, zxid: Zxid, time: i64) {
        if let Some(node) = self.get(path) {
            (node.data, node.version, node.mzxid, node.mtime) = (data, version, zxid, time);
        }
    }

    pub(super) fn set_acls(&mut self, path: &str, acls: Acls, aversion: i32) {
        self.lacking_acls.remove(path);
        if let Some(node) = self.get(path) {
            node.set_acls(acls, aversion);
        }
    }

    pub(super) fn close_session(&mut self, id: SessionId, zxid: Zxid) {
        self.sessions.remove(&id);
        for path in self.ephemerals.remove(&id).unwrap_or_default() {
            self.delete(&path, zxid);
        }
    }

    /// The latest transaction that has left a mark. The configuration's version is not one.
    pub(super) fn latest_mark(&self) -> Zxid {
        let nodes = self.nodes.iter().flatten().filter(|(path, _)| **path != *path::CONFIG);
        let marks = nodes.map(|(_, node)| node.mzxid.max(node.pzxid()));
        marks.chain(self.digest.map(|(zxid, _)| zxid)).max().unwrap_or(0)
    }

    /// Returns whether there was a digest to compare with.
    pub(super) fn check_digest(&self) -> Result<bool> {
        let Some((_, recorded)) = self.digest else { return Ok(false) };
        let shares = self.nodes.iter().flatten().map(|(path, node)| format::digest(path, node));
        let actual = shares.fold(0, i64::wrapping_add);
        if actual == recorded { Ok(true) } else { Err(TransferError::Digest { recorded, actual }) }
    }

    pub(super) fn into_tree(mut self) -> Result<Tree> {
        if let Some(path) = self.lacking_acls.iter().min() {
            return Err(inconsistent(format_args!("the ACL of {path:?} is in no file")));
        }
        self.add_built_ins();
        // It names the old ensemble, and clients such as Curator would move there.
        if let Some(config) = self.get(path::CONFIG) {
            config.data = Data::default();
        }
        let mut restore = Restore::new(self.zxid);
        // ZooKeeper deletes ephemerals that have no session as it starts, and so will zoolet.
        let lost = self.ephemerals.iter().filter(|(_, paths)| !paths.is_empty());
        for (id, timeout) in lost.map(|(&id, _)| (id, 0)).chain(self.sessions) {
            restore.add_session(id, format::session_terms(id, timeout));
        }
        drop((self.index, self.ephemerals));
        for (path, node) in self.nodes.into_iter().flatten() {
            if path.len() > 1 && path.ends_with('/') {
                return Err(inconsistent(format_args!("{path:?} is not a path")));
            }
            restore.add_node(&path, node).map_err(inconsistent)?;
        }
        restore.finish().map_err(inconsistent)
    }
}
