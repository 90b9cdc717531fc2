//! Every operation that needs no transaction.

use std::sync::Arc;

use super::Engine;
use crate::model::{Error, Limits, Names, Operation, Permission, Reply, Result, WatchKinds, path};
use crate::session::{Attachment, Mailbox, Wakeups, Watches};
use crate::tree::{Node, Tree};

/// One caller's view of the tree. Post each reply before the guard on `tree` is released.
pub(crate) struct Reader<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) tree: &'a Tree,
    pub(crate) caller: &'a Arc<Attachment>,
    /// Where watches post to, if not to the caller's outbox.
    pub(crate) watcher: Option<&'a Arc<Mailbox>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn read(&self, operation: &Operation, wakeups: &mut Wakeups) -> Result<Reply> {
        self.caller.check_connected()?;
        match operation {
            Operation::GetData { path, watch } => {
                let node = self.readable(path)?;
                self.watch_if(*watch, path, WatchKinds::DATA)?;
                Ok(Reply::Data(node.data.clone(), node.stat()))
            }
            Operation::Exists { path, watch } => {
                let node = self.find(path)?;
                self.watch_if(*watch, path, node.map_or(WatchKinds::EXIST, |_| WatchKinds::DATA))?;
                Ok(node.map_or(Reply::Absent, |node| Reply::Stat(node.stat())))
            }
            Operation::GetChildren { path, watch } => {
                let node = self.readable(path)?;
                self.watch_if(*watch, path, WatchKinds::CHILDREN)?;
                Ok(self.children(node, "", node.child_count()))
            }
            Operation::GetChildrenPage { path, after, limit } => {
                self.readable(path).map(|node| self.children(node, after, *limit))
            }
            Operation::GetAcl { path } => {
                let node = self.permitted(path, Permission::READ | Permission::ADMIN)?;
                let is_admin = self.caller.may(Permission::ADMIN, node.acls());
                let acls =
                    if is_admin { node.acls().clone() } else { node.acls().without_hashes() };
                Ok(Reply::Acls(acls, node.stat()))
            }
            Operation::CountDescendants { path } => {
                Ok(Reply::Count(match self.readable(path)? {
                    // Under the root's other name, ZooKeeper counts the root too.
                    _ if path.is_empty() => self.tree.node_count(),
                    root if root.path == *path::ROOT => self.tree.node_count() - 1,
                    node => self.tree.subtree(node).count() - 1,
                }))
            }
            Operation::GetEphemerals { prefix } => {
                let paths = self.tree.ephemerals(self.caller.session).map(|node| node.path.text());
                let mut paths =
                    Vec::from_iter(paths.filter(|path| path.starts_with(prefix.trim())));
                paths.sort_unstable();
                Ok(Reply::Paths(Names::new(paths.len(), paths.iter().map(String::as_str))))
            }
            Operation::MultiRead(parts) => self.multi_read(parts, wakeups),
            Operation::WhoAmI => Ok(Reply::Users(self.caller.identities.read().users())),
            Operation::Sync { path } => Ok(Reply::Synced(path.clone())),
            Operation::Ping => Ok(Reply::Done),
            Operation::AddWatch { path, recursive } => {
                let kind = if *recursive { WatchKinds::RECURSIVE } else { WatchKinds::PERSISTENT };
                self.watch_if(true, path, kind).map(|()| Reply::Done)
            }
            Operation::CheckWatches { path, kinds } => self.with_watches(path, *kinds, |_, _| {}),
            Operation::RemoveWatches { path, kinds } => {
                self.with_watches(path, *kinds, |watches, it| watches.remove(it, path, *kinds))
            }
            Operation::SetWatches { seen, watches } => {
                for (path, kind) in watches {
                    match Watches::missed(self.tree, path, *kind, *seen) {
                        Some(event) => self.subscriber()?.post(event, wakeups),
                        None => self.watch_if(true, path, *kind)?,
                    }
                }
                Ok(Reply::Done)
            }
            _ => Err(Error::Unimplemented),
        }
    }

    /// The node, if it exists and the caller may read it.
    #[inline]
    pub(crate) fn readable(&self, path: &str) -> Result<&'a Node> {
        self.permitted(path, Permission::READ)
    }

    /// The same, but it need not exist.
    pub(crate) fn find(&self, path: &str) -> Result<Option<&'a Node>> {
        match self.get(path) {
            Some(node) => {
                self.caller.require(Permission::READ, node.acls(), path).map(|()| Some(node))
            }
            None if path.contains('\0') => path::validate(path).map(|()| None),
            None => Ok(None),
        }
    }

    #[inline]
    fn get(&self, path: &str) -> Option<&'a Node> {
        self.tree.get(if path.is_empty() { path::ROOT } else { path })
    }

    #[inline]
    fn permitted(&self, path: &str, wanted: Permission) -> Result<&'a Node> {
        let node = self.get(path).ok_or_else(|| Error::no_node(path))?;
        self.caller.require(wanted, node.acls(), path).map(|()| node)
    }

    fn children(&self, node: &Node, after: &str, limit: usize) -> Reply {
        let names = self.tree.child_names_after(node, after);
        Reply::Children(Box::new(Names::new(limit.min(node.child_count()), names)), node.stat())
    }

    fn multi_read(&self, parts: &[Operation], wakeups: &mut Wakeups) -> Result<Reply> {
        let (mut results, mut bytes) = (Vec::with_capacity(parts.len()), 0);
        for part in parts {
            let result = match part {
                Operation::GetData { .. } | Operation::GetChildren { .. } => {
                    self.read(part, wakeups)
                }
                _ => return Err(Error::MarshallingError),
            };
            bytes += match &result {
                Ok(Reply::Children(names, _)) => names.with_lengths().len(),
                Ok(Reply::Data(data, _)) => data.len(),
                _ => 0,
            };
            Limits::check("multi_read_bytes", bytes, self.engine.settings.limits.multi_read_bytes)?;
            results.push(result);
        }
        Ok(Reply::MultiRead(results))
    }

    fn subscriber(&self) -> Result<&Arc<Mailbox>> {
        self.watcher.or(self.caller.outbox.as_ref()).ok_or(Error::Unimplemented)
    }

    fn watch_if(&self, wanted: bool, path: &Arc<str>, kind: WatchKinds) -> Result<()> {
        if !wanted {
            return Ok(());
        }
        let limits = &self.engine.settings.limits;
        self.engine.watches.lock().add(self.caller, self.subscriber()?, path, kind, limits)
    }

    fn with_watches(
        &self,
        path: &str,
        kinds: WatchKinds,
        action: impl FnOnce(&mut Watches, &Mailbox),
    ) -> Result<Reply> {
        let (subscriber, mut watches) = (self.subscriber()?, self.engine.watches.lock());
        if !watches.kinds(subscriber, path).intersects(kinds) {
            return Err(Error::NoWatcher { path: path.into() });
        }
        action(&mut watches, subscriber);
        Ok(Reply::Done)
    }
}

impl super::Request {
    /// Sends the answer that it has been given, or else the result of reading `tree`.
    pub(super) fn reply_from(&mut self, engine: &Engine, tree: &Tree, wakeups: &mut Wakeups) {
        let reader = Reader { engine, tree, caller: &self.caller, watcher: self.watcher.as_ref() };
        let answer = self.answer.as_deref().cloned();
        let result = answer.unwrap_or_else(|| reader.read(&self.operation, wakeups));
        self.reply(result, tree.zxid(), wakeups);
    }
}
