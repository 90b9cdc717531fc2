//! The tree as it will be once every prepared transaction has been applied.

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::hash_table::Entry::{Occupied, Vacant};
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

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
}

/// A value, or its absence, as of a transaction.
type Entry<T> = (Zxid, Option<T>);

fn owner((_, facts): &Entry<Facts>) -> Option<SessionId> {
    match facts.as_ref()?.lifetime {
        Lifetime::Ephemeral(owner) => Some(owner),
        _ => None,
    }
}

struct Changed {
    path: Arc<str>,
    hash: u64,
    entry: Entry<Facts>,
}

enum Key {
    /// The hash of its path.
    Node(u64),
    Session(SessionId),
}

enum Undo {
    Node(Arc<str>, Option<Entry<Facts>>),
    Quota(Arc<str>, Option<Quota>),
}

pub(super) struct Outstanding {
    /// The last transaction prepared.
    zxid: Zxid,
    nodes: HashTable<Changed>,
    hasher: DefaultHashBuilder,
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
        let (nodes, hasher, sessions, ephemerals, made) = Default::default();
        let (zxid, quotas) = (tree.zxid(), tree.quotas().clone());
        Self { zxid, nodes, hasher, sessions, ephemerals, made, quotas, undo: None }
    }

    pub(super) fn zxid(&self) -> Zxid {
        self.zxid
    }

    /// Forgets what the tree has by now.
    pub(super) fn retire(&mut self, applied: Zxid) {
        while let Some((zxid, key)) = self.made.pop_front_if(|(zxid, _)| *zxid <= applied) {
            match key {
                Key::Node(hash) => {
                    let is_it = |it: &Changed| (it.hash, it.entry.0) == (hash, zxid);
                    if let Ok(found) = self.nodes.find_entry(hash, is_it)
                        && let (Changed { path, entry, .. }, _) = found.remove()
                        && let Some(owner) = owner(&entry)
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

    fn get(&self, path: &str) -> Option<&Entry<Facts>> {
        if self.nodes.is_empty() {
            return None;
        }
        let found = self.nodes.find(self.hasher.hash_one(path), |it| *it.path == *path);
        found.map(|it| &it.entry)
    }

    /// Returns the path as it is kept, and the entry that this replaces.
    fn set(
        &mut self,
        path: impl AsRef<str> + Into<Arc<str>>,
        entry: Entry<Facts>,
    ) -> (&Arc<str>, Option<Entry<Facts>>) {
        let hash = self.hasher.hash_one(path.as_ref());
        self.made.push_back((entry.0, Key::Node(hash)));
        let (new, old) = match self.nodes.entry(hash, |it| *it.path == *path.as_ref(), |it| it.hash)
        {
            Occupied(mut place) => {
                let old = std::mem::replace(&mut place.get_mut().entry, entry);
                (place.into_mut(), Some(old))
            }
            Vacant(place) => {
                (place.insert(Changed { path: path.into(), hash, entry }).into_mut(), None)
            }
        };
        if let Some(owner) = old.as_ref().and_then(owner) {
            self.ephemerals.remove(&(owner, new.path.clone()));
        }
        if let Some(owner) = owner(&new.entry) {
            self.ephemerals.insert((owner, new.path.clone()));
        }
        (&new.path, old)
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
        match self.changes.get(path) {
            Some((_, facts)) => facts.clone(),
            None => self.tree.get(path).map(|node| Facts::of(path, node)),
        }
    }

    /// Records that a node is set, made or deleted, and the `growth` that this means for quotas.
    pub(super) fn put(
        &mut self,
        path: impl AsRef<str> + Into<Arc<str>>,
        facts: Option<Facts>,
        growth: Usage,
    ) {
        let (zxid, may_be_undone) = (self.zxid(), self.changes.undo.is_some());
        let concerns_quotas = self.changes.quotas.concern(path.as_ref());
        let (path, old) = self.changes.set(path, (zxid, facts));
        if !may_be_undone && !concerns_quotas {
            return;
        }
        let path = path.clone();
        if concerns_quotas {
            for (governed, quota) in self.changes.quotas.revised(&path, growth, self) {
                if let Some(undo) = &mut self.changes.undo {
                    undo.push(Undo::Quota(governed.clone(), self.changes.quotas.get(&governed)));
                }
                self.changes.quotas.set(&governed, quota);
            }
        }
        if let Some(undo) = &mut self.changes.undo {
            undo.push(Undo::Node(path, old));
        }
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
        let applied = self.tree.ephemerals(owner).map(|node| Arc::<str>::from(node.path.text()));
        let prepared = self.changes.ephemerals.range((owner, Arc::default())..);
        (applied.filter(|path| self.changes.get(path).is_none()))
            .chain(prepared.take_while(|(id, _)| *id == owner).map(|(_, path)| path.clone()))
            .collect()
    }

    /// From here until [`finish_multi`](Self::finish_multi) every `put` can be undone.
    pub(super) fn begin_multi(&mut self, parts: usize) {
        self.changes.undo = Some(Vec::with_capacity(parts));
    }

    pub(super) fn finish_multi(&mut self, succeeded: bool) {
        let undo = self.changes.undo.take().filter(|_| !succeeded);
        for step in undo.into_iter().flatten().rev() {
            match step {
                // What the tree has is as good as no entry.
                Undo::Node(path, old) => {
                    let applied = || self.tree.get(&path).map(|node| Facts::of(&path, node));
                    let facts = old.map_or_else(applied, |(_, facts)| facts);
                    self.changes.set(path, (self.zxid(), facts));
                }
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
        let changed = self.changes.nodes.iter().filter(|it| path::is_within(&it.path, top));
        changed.fold(self.tree.count_usage(top), |sum, Changed { path, entry: (_, facts), .. }| {
            let applied = self.tree.get(path).map(|node| node.data.len());
            sum + usage(facts.as_ref().map(|facts| facts.data_length)) + -usage(applied)
        })
    }
}
