//! The calls that wait for their result.

use super::{AddWatchMode, Client, OneshotWatcher, PersistentWatcher};
use crate::model::{Acls, AuthUser, CreateOptions, CreateSequence, Data, Result, Stat};
use crate::processor::Reader;

impl Client {
    /// Creates a node. `options` is a [`CreateMode`](crate::CreateMode), with or without extras.
    ///
    /// Likely errors: `NodeExists`, `NoNode` for the parent, `NoChildrenForEphemerals`.
    pub fn create(
        &self,
        path: &str,
        data: impl AsRef<[u8]>,
        options: impl Into<CreateOptions>,
    ) -> Result<(Stat, CreateSequence)> {
        self.blocking().create(path, data, options).wait()
    }

    /// Makes sure that a node exists, creating it and any missing parents with no data.
    /// The mode must be `Persistent` or `Container`.
    pub fn mkdir(&self, path: &str, options: impl Into<CreateOptions>) -> Result<()> {
        self.blocking().mkdir(path, options).wait()
    }

    /// Deletes a node, if it is at `version` or that is `None`.
    ///
    /// Likely errors: `NoNode`, `BadVersion`, `NotEmpty`.
    pub fn delete(&self, path: &str, version: Option<i32>) -> Result<()> {
        self.blocking().delete(path, version).wait()
    }

    /// Deletes a node and all below it, in many steps. It succeeds if there is no such node.
    pub fn delete_all(&self, path: &str) -> Result<()> {
        self.blocking().delete_all(path).wait()
    }

    /// Sets a node's data, if it is at `version` or that is `None`.
    ///
    /// Likely errors: `NoNode`, `BadVersion`.
    pub fn set_data(
        &self,
        path: &str,
        data: impl AsRef<[u8]>,
        version: Option<i32>,
    ) -> Result<Stat> {
        self.blocking().set_data(path, data, version).wait()
    }

    /// Reads a node's data, with no copy.
    #[inline]
    pub fn get_data(&self, path: &str) -> Result<(Data, Stat)> {
        self.read_in_place(|reader| {
            reader.readable(path).map(|node| (node.data.clone(), node.stat()))
        })
        .unwrap_or_else(|| self.blocking().get_data(path).wait())
    }

    /// Reads a node's data, and watches for it to be set or the node to be deleted.
    pub fn get_and_watch_data(&self, path: &str) -> Result<(Data, Stat, OneshotWatcher)> {
        self.blocking().get_and_watch_data(path).wait()
    }

    /// Reads a node's metadata, if it exists: ZooKeeper's `exists`.
    pub fn check_stat(&self, path: &str) -> Result<Option<Stat>> {
        self.read_in_place(|reader| Ok(reader.find(path)?.map(|node| node.stat())))
            .unwrap_or_else(|| self.blocking().check_stat(path).wait())
    }

    /// The same, and watches for the node to be created, set or deleted.
    pub fn check_and_watch_stat(&self, path: &str) -> Result<(Option<Stat>, OneshotWatcher)> {
        self.blocking().check_and_watch_stat(path).wait()
    }

    /// The names of a node's children, sorted.
    pub fn list_children(&self, path: &str) -> Result<Vec<String>> {
        self.blocking().list_children(path).wait()
    }

    /// Up to `limit` of the names that sort after `after`. Start with `""`, and go on from the last
    /// name until a page is empty.
    pub fn list_children_page(&self, path: &str, after: &str, limit: usize) -> Result<Vec<String>> {
        self.blocking().list_children_page(path, after, limit).wait()
    }

    /// The names of a node's children, sorted, and its metadata.
    pub fn get_children(&self, path: &str) -> Result<(Vec<String>, Stat)> {
        self.blocking().get_children(path).wait()
    }

    /// The same, and watches for a child to come or go, or the node to be deleted.
    pub fn get_and_watch_children(
        &self,
        path: &str,
    ) -> Result<(Vec<String>, Stat, OneshotWatcher)> {
        self.blocking().get_and_watch_children(path).wait()
    }

    /// How many nodes are below this one, at any depth.
    pub fn count_descendants_number(&self, path: &str) -> Result<usize> {
        self.blocking().count_descendants_number(path).wait()
    }

    /// The paths of this session's ephemerals that start with the text `prefix`, sorted.
    pub fn list_ephemerals(&self, prefix: &str) -> Result<Vec<String>> {
        self.blocking().list_ephemerals(prefix).wait()
    }

    /// Reads a node's ACL. Password hashes are hidden from a caller without `ADMIN`.
    pub fn get_acl(&self, path: &str) -> Result<(Acls, Stat)> {
        self.blocking().get_acl(path).wait()
    }

    /// Sets a node's ACL, if its `aversion` is `version` or that is `None`.
    pub fn set_acl(&self, path: &str, acls: Acls, version: Option<i32>) -> Result<Stat> {
        self.blocking().set_acl(path, acls, version).wait()
    }

    /// Watches a path, which need not exist, until the watcher is dropped.
    pub fn watch(&self, path: &str, mode: AddWatchMode) -> Result<PersistentWatcher> {
        self.blocking().watch(path, mode).wait()
    }

    /// Waits until this server has every write that any member acknowledged before the call.
    /// As in ZooKeeper, the path makes no difference.
    pub fn sync(&self, path: &str) -> Result<()> {
        self.blocking().sync(path).wait()
    }

    /// Who the session has proved to be: ZooKeeper's `whoAmI`.
    pub fn list_auth_users(&self) -> Result<Vec<AuthUser>> {
        self.blocking().list_auth_users().wait()
    }

    /// Closes the session, for every clone, and waits until its ephemerals are gone.
    pub fn close(&self) -> Result<()> {
        self.blocking().close().wait()
    }

    /// Reads with no request and no allocation, unless something stands in the way.
    #[inline]
    fn read_in_place<T>(&self, read: impl FnOnce(Reader) -> Result<T>) -> Option<Result<T>> {
        let (chain, caller) = (&self.session.chain, &self.session.attachment);
        let is_clear = self.root.is_none()
            && chain.lets_read(caller)
            && caller.is_connected()
            && !chain.is_inside();
        let engine = &*chain.engine;
        is_clear
            .then(|| read(Reader { engine, tree: &*engine.read_tree()?, caller, watcher: None }))
    }
}

#[cfg(feature = "cluster")]
impl Client {
    pub(crate) fn reconfig(&self, change: crate::model::MembersChange) -> Result<()> {
        let operation =
            crate::model::Operation::Reconfig { change: Box::new(change), version: None };
        self.blocking().call(Ok(operation), None, |_| Some(())).wait()
    }
}
