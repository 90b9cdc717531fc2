//! Applies transactions. Live traffic, replay and replication all come through here.

use super::slab::NodeId;
use super::{Node, Session, Tree, Usage, next_version};
use crate::model::{Change, Data, EventType, Lifetime, SessionId, Stat, Txn, path};

/// Is told what a transaction does, step by step.
pub(crate) trait Observer {
    /// `node` is as the change left it, or as it last was if it was deleted.
    fn event(&mut self, _event: EventType, _path: &str, _node: &Node) {}

    /// One part of the transaction is done. `stat` is that of the node that it created or set.
    fn applied(&mut self, _part: &Change, _stat: Option<Stat>) {}
}

impl Observer for () {}

/// A transaction does not fit the tree, so one of the two is corrupt.
#[derive(Debug, thiserror::Error)]
#[error("{subject:?} {problem}")]
pub(crate) struct ApplyError {
    subject: String,
    problem: &'static str,
}

impl ApplyError {
    pub(super) fn new(subject: impl ToString, problem: &'static str) -> Self {
        Self { subject: subject.to_string(), problem }
    }
}

impl Tree {
    /// After an error or a panic the tree may hold part of a multi, and [says so](Self::is_broken).
    pub(crate) fn apply(
        &mut self,
        txn: &Txn,
        observer: &mut impl Observer,
    ) -> Result<(), ApplyError> {
        if self.zxid.checked_add(1) != Some(txn.zxid) {
            let subject = format!("zxid {:#x} after {:#x}", txn.zxid, self.zxid);
            return Err(ApplyError::new(subject, "is out of sequence"));
        }
        self.is_broken = true;
        for part in txn.change.parts() {
            let node = self.apply_part(txn, part, observer)?;
            observer.applied(part, node.map(|id| self.nodes[id].stat()));
        }
        (self.zxid, self.is_broken) = (txn.zxid, false);
        Ok(())
    }

    /// Makes a change outside any log, after leaving `skipped` zxids unused.
    pub(crate) fn amend(
        &mut self,
        skipped: i64,
        time: i64,
        session: SessionId,
        change: Change,
    ) -> Result<(), ApplyError> {
        self.zxid += skipped;
        self.apply(&Txn { zxid: self.zxid + 1, time, session, change }, &mut ())
    }

    fn apply_part(
        &mut self,
        txn: &Txn,
        part: &Change,
        observer: &mut impl Observer,
    ) -> Result<Option<NodeId>, ApplyError> {
        match part {
            Change::Nothing => Ok(None),
            Change::Create { path, data, acls, lifetime } => {
                let node = Node::new(data.clone(), acls.clone(), *lifetime, txn.zxid, txn.time);
                self.create(path, node, observer).map(Some)
            }
            Change::Delete { path } => self.delete(path, txn, observer).map(|()| None),
            Change::SetData { path, data } => {
                self.set_data(path, data, next_version, txn, observer)
            }
            Change::Configure { data } => self.set_data(path::CONFIG, data, |_| -1, txn, observer),
            Change::SetAcl { path, acls } => {
                let id = self.existing(path)?;
                let (node, mut acls) = (self.nodes.get_mut(id), acls.clone());
                self.acls.intern(&mut acls);
                self.acls.release(node.acls());
                node.set_acls(acls, next_version(node.aversion()));
                Ok(Some(id))
            }
            Change::AttachSession(terms) => {
                let new = || Session { terms: *terms, ephemerals: Default::default() };
                self.sessions.entry(txn.session).or_insert_with(new).terms = *terms;
                Ok(None)
            }
            Change::CloseSession { .. } => {
                let session = self.sessions.remove(&txn.session);
                let mut owned = Vec::from_iter(session.into_iter().flat_map(|it| it.ephemerals));
                // Ids differ between members and restarts, and the order of events should not.
                owned.sort_by_key(|&id| (self.nodes[id].czxid, &self.nodes[id].path));
                for id in owned {
                    self.delete(&self.nodes[id].path.text(), txn, observer)?;
                }
                Ok(None)
            }
            Change::Multi(_) => Err(ApplyError::new("multi", "is inside another")),
        }
    }

    fn create(
        &mut self,
        path: &str,
        node: Node,
        observer: &mut impl Observer,
    ) -> Result<NodeId, ApplyError> {
        self.check_new(path, node.lifetime())?;
        let parent = self.parent_for(path)?;
        let (zxid, usage) = (node.czxid, Usage::of_node(node.data.len()));
        let id = self.insert_child(parent, path, node);
        self.update(parent, |it| it.set_child_history(it.created().wrapping_add(1), zxid));
        self.charge_quotas(path, usage);
        observer.event(EventType::NodeCreated, path, &self.nodes[id]);
        observer.event(EventType::NodeChildrenChanged, path::parent(path), &self.nodes[parent]);
        Ok(id)
    }

    fn set_data(
        &mut self,
        path: &str,
        data: &Data,
        version_after: impl FnOnce(i32) -> i32,
        txn: &Txn,
        observer: &mut impl Observer,
    ) -> Result<Option<NodeId>, ApplyError> {
        let id = self.existing(path)?;
        let growth = data.len() as i64 - self.nodes[id].data.len() as i64;
        self.update(id, |node| {
            (node.data, node.version) = (data.clone(), version_after(node.version));
            (node.mzxid, node.mtime) = (txn.zxid, txn.time);
        });
        self.charge_quotas(path, Usage { count: 0, bytes: growth });
        observer.event(EventType::NodeDataChanged, path, &self.nodes[id]);
        Ok(Some(id))
    }

    fn delete(
        &mut self,
        path: &str,
        txn: &Txn,
        observer: &mut impl Observer,
    ) -> Result<(), ApplyError> {
        let id = self.existing(path)?;
        if self.nodes[id].child_count() > 0 || path::is_built_in(path) {
            return Err(ApplyError::new(path, "cannot be deleted"));
        }
        let node = self.remove(id, path);
        self.update(node.parent, |parent| {
            parent.extras_mut().children.remove(id, &node.path.name);
            parent.set_child_history(parent.created(), txn.zxid);
        });
        self.charge_quotas(path, -Usage::of_node(node.data.len()));
        observer.event(EventType::NodeDeleted, path, &node);
        let parent = &self.nodes[node.parent];
        observer.event(EventType::NodeChildrenChanged, path::parent(path), parent);
        Ok(())
    }

    pub(super) fn existing(&self, path: &str) -> Result<NodeId, ApplyError> {
        self.id_of(path).ok_or_else(|| ApplyError::new(path, "does not exist"))
    }

    pub(super) fn parent_for(&self, child: &str) -> Result<NodeId, ApplyError> {
        let parent = self.existing(path::parent(child))?;
        match self.nodes[parent].lifetime() {
            Lifetime::Ephemeral(_) => Err(ApplyError::new(child, "has an ephemeral parent")),
            _ => Ok(parent),
        }
    }

    pub(super) fn check_new(&self, path: &str, lifetime: Lifetime) -> Result<(), ApplyError> {
        match lifetime {
            _ if !path.starts_with('/') || path.starts_with("//") => {
                Err(ApplyError::new(path, "is not a path"))
            }
            _ if self.id_of(path).is_some() => Err(ApplyError::new(path, "already exists")),
            Lifetime::Ephemeral(owner) if !self.sessions.contains_key(&owner) => {
                Err(ApplyError::new(path, "belongs to no session"))
            }
            _ => Ok(()),
        }
    }
}
