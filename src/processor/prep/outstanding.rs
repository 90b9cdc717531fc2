//! The tree as it will be once every prepared transaction has been applied.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use hashbrown::{HashMap, hash_map};

use crate::model::{Acls, Data, Lifetime, SessionId, SessionTerms, Zxid, path};
use crate::tree::{Node, Quota, QuotaSource, Quotas, Tree, Usage};

/// What the rules ask about a node.
#[derive(Clone)]
pub(super) struct Facts {
    pub(super) data_length: usize,
    /// Kept only where quotas and members are written.
    pub(super) data: Option<Data>,
    pub(super) acls: Acls,
    pub(super) lifetime: Lifetime,
    pub(super) mtime: i64,
    pub(super) version: i32,
    pub(super) aversion: i32,
    pub(super) created: i32,
    pub(super) children: usize,
}

impl Facts {
    fn of(path: &str, node: &Node) -> Self {
        Self {
            data_length: node.data.len(),
            data: Self::kept(path, &node.data),
            acls: node.acls().clone(),
            lifetime: node.lifetime(),
            mtime: node.mtime,
            version: node.version,
            aversion: node.aversion(),
            created: node.created(),
            children: node.child_count(),
        }
    }

    pub(super) fn kept(path: &str, data: &Data) -> Option<Data> {
        (path.starts_with(path::QUOTA) || path == path::CONFIG).then(|| data.clone())
    }

    fn owner(&self) -> Option<SessionId> {
        match self.lifetime {
            Lifetime::Ephemeral(owner) => Some(owner),
            _ => None,
        }
    }
}

/// A value, or its absence, as of a transaction.
type Entry<T> = (Zxid, Option<T>);

enum Key {
    Node(Arc<str>),
    Session(SessionId),
}

enum Undo {
    Node(Arc<str>, Option<Entry<Facts>>),
    Quota(Arc<str>, Option<Quota>),
}

pub(super) struct Outstanding {
    /// The last transaction prepared.
    zxid: Zxid,
    nodes: HashMap<Arc<str>, Entry<Facts>>,
    sessions: HashMap<SessionId, Entry<SessionTerms>>,
    /// The ephemerals among `nodes`.
    ephemerals: BTreeSet<(SessionId, Arc<str>)>,
    /// Every entry made, oldest first.
    made: VecDeque<(Zxid, Key)>,
    /// Unlike the rest this is whole, not only what differs from the tree.
    quotas: Quotas,
    /// Kept during a multi.
    undo: Option<Vec<Undo>>,
}

impl Outstanding {
    pub(super) fn new(tree: &Tree) -> Self {
        let (nodes, sessions, ephemerals, made) = Default::default();
        let (zxid, quotas) = (tree.zxid(), tree.quotas().clone());
        Self { zxid, nodes, sessions, ephemerals, made, quotas, undo: None }
    }

    pub(super) fn zxid(&self) -> Zxid {
        self.zxid
    }

    /// Forgets what the tree has by now.
    pub(super) fn retire(&mut self, applied: Zxid) {
        while let Some((zxid, key)) = self.made.pop_front_if(|(zxid, _)| *zxid <= applied) {
            match key {
                Key::Node(path) => {
                    if let hash_map::Entry::Occupied(entry) = self.nodes.entry(path)
                        && entry.get().0 <= applied
                        && let (path, (_, Some(facts))) = entry.remove_entry()
                        && let Some(owner) = facts.owner()
                    {
                        self.ephemerals.remove(&(owner, path));
                    }
                }
                Key::Session(id) if self.sessions.get(&id).is_some_and(|it| it.0 == zxid) => {
                    self.sessions.remove(&id);
                }
                _ => {}
            }
        }
    }

    /// Begins the next transaction.
    pub(super) fn next<'a>(&'a mut self, tree: &'a Tree) -> View<'a> {
        self.zxid += 1;
        View { tree, changes: self }
    }

    fn set(&mut self, path: Arc<str>, entry: Option<Entry<Facts>>) -> Option<Entry<Facts>> {
        let owner = |entry: &Option<Entry<Facts>>| entry.as_ref()?.1.as_ref()?.owner();
        let new_owner = owner(&entry);
        let old = match entry {
            Some(entry) => self.nodes.insert(path.clone(), entry),
            None => self.nodes.remove(&path),
        };
        if let Some(old_owner) = owner(&old) {
            self.ephemerals.remove(&(old_owner, path.clone()));
        }
        self.ephemerals.extend(new_owner.map(|new_owner| (new_owner, path)));
        old
    }
}

pub(super) struct View<'a> {
    tree: &'a Tree,
    changes: &'a mut Outstanding,
}

impl View<'_> {
    pub(super) fn zxid(&self) -> Zxid {
        self.changes.zxid
    }

    pub(super) fn get(&self, path: &str) -> Option<Facts> {
        match self.changes.nodes.get(path) {
            Some((_, facts)) => facts.clone(),
            None => self.tree.get(path).map(|node| Facts::of(path, node)),
        }
    }

    /// Records that a node is set, made or deleted, and the `growth` that this means for quotas.
    pub(super) fn put(&mut self, path: Arc<str>, facts: Option<Facts>, growth: Usage) {
        let zxid = self.zxid();
        let old = self.changes.set(path.clone(), Some((zxid, facts)));
        if let Some(undo) = &mut self.changes.undo {
            undo.push(Undo::Node(path.clone(), old));
        }
        if self.changes.quotas.concern(&path) {
            for (governed, quota) in self.changes.quotas.revised(&path, growth, self) {
                if let Some(undo) = &mut self.changes.undo {
                    undo.push(Undo::Quota(governed.clone(), self.changes.quotas.get(&governed)));
                }
                self.changes.quotas.set(&governed, quota);
            }
        }
        self.changes.made.push_back((zxid, Key::Node(path)));
    }

    pub(super) fn quotas(&self) -> &Quotas {
        &self.changes.quotas
    }

    pub(super) fn session(&self, id: SessionId) -> Option<SessionTerms> {
        self.changes
            .sessions
            .get(&id)
            .map_or_else(|| self.tree.session(id).copied(), |entry| entry.1)
    }

    pub(super) fn put_session(&mut self, id: SessionId, terms: Option<SessionTerms>) {
        self.changes.sessions.insert(id, (self.zxid(), terms));
        self.changes.made.push_back((self.zxid(), Key::Session(id)));
    }

    pub(super) fn ephemerals(&self, owner: SessionId) -> Vec<Arc<str>> {
        let applied = self.tree.ephemerals(owner).map(|node| Arc::from(node.path.text()));
        let prepared = self.changes.ephemerals.range((owner, Arc::default())..);
        (applied.filter(|path| !self.changes.nodes.contains_key(path)))
            .chain(prepared.take_while(|(id, _)| *id == owner).map(|(_, path)| path.clone()))
            .collect()
    }

    /// From here until [`finish_multi`](Self::finish_multi) every `put` can be undone.
    pub(super) fn begin_multi(&mut self) {
        self.changes.undo = Some(Vec::new());
    }

    pub(super) fn finish_multi(&mut self, succeeded: bool) {
        let undo = self.changes.undo.take().filter(|_| !succeeded);
        for step in undo.into_iter().flatten().rev() {
            match step {
                Undo::Node(path, entry) => drop(self.changes.set(path, entry)),
                Undo::Quota(governed, quota) => self.changes.quotas.set(&governed, quota),
            }
        }
    }
}

impl QuotaSource for View<'_> {
    fn data(&self, path: &str) -> Option<Data> {
        self.get(path)?.data
    }

    fn count_usage(&self, top: &str) -> Usage {
        let usage = |length: Option<usize>| length.map_or(Usage::default(), Usage::of_node);
        let changed = self.changes.nodes.iter().filter(|(path, _)| path::is_within(path, top));
        changed.fold(self.tree.count_usage(top), |sum, (path, (_, facts))| {
            let applied = self.tree.get(path).map(|node| node.data.len());
            sum + usage(facts.as_ref().map(|facts| facts.data_length)) + -usage(applied)
        })
    }
}
