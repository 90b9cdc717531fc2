//! Who watches what.
//!
//! A subscriber is a mailbox: a connection has one for all its watches, and so gets each event
//! once, while every in-process watcher has its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::{Attachment, Letter, Mailbox, Wakeups};
use crate::model::EventType::{self, *};
use crate::model::{Error, Limits, Permission, PrefixMap, Result, WatchKinds, WatchedEvent, Zxid};
use crate::tree::{Node, Tree};

const DATA: usize = 0;
const CHILDREN: usize = 1;
const PERSISTENT: usize = 2;
const RECURSIVE: usize = 3;

/// The kinds in each table. They are apart so that an event visits only watches that it fires.
const TABLES: [WatchKinds; 4] = [
    WatchKinds::DATA.union(WatchKinds::EXIST),
    WatchKinds::CHILDREN,
    WatchKinds::PERSISTENT,
    WatchKinds::RECURSIVE,
];

#[derive(Default)]
pub(crate) struct Watches {
    tables: [PrefixMap<HashSet<u64>>; 4],
    subscribers: HashMap<u64, Subscriber>,
    owners: BTreeMap<u64, Owner>,
    count: usize,
    /// Why in-process watchers are refused: nothing will ever fire them.
    closed: Option<Error>,
}

struct Subscriber {
    mailbox: Arc<Mailbox>,
    owner: Arc<Attachment>,
    paths: HashMap<Arc<str>, WatchKinds>,
}

#[derive(Default)]
struct Owner {
    subscribers: BTreeSet<u64>,
    weight: usize,
    /// The watches of a disconnected in-process client, with the last zxid that they saw.
    suspended: Vec<(Arc<Mailbox>, Arc<str>, WatchKinds, Zxid)>,
}

fn weight(path: &str) -> usize {
    1 + path.len() / 256
}

impl Watches {
    pub(crate) fn len(&self) -> usize {
        self.count
    }

    pub(crate) fn add(
        &mut self,
        owner: &Arc<Attachment>,
        mailbox: &Arc<Mailbox>,
        path: &Arc<str>,
        kinds: WatchKinds,
        limits: &Limits,
    ) -> Result<()> {
        // Under this table's lock, so that a watch cannot slip in behind its owner's removal.
        owner.check_connected()?;
        if let (Some(cause), None) = (&self.closed, &owner.outbox) {
            return Err(cause.clone());
        }
        if mailbox.has_ended() {
            return Ok(());
        }
        for (table, kind) in TABLES.into_iter().enumerate().filter(|(_, it)| it.intersects(kinds)) {
            if self.kinds(mailbox, path).intersects(kind) {
                continue;
            }
            let account = self.owners.entry(owner.key).or_default();
            Limits::check("watches", account.weight + weight(path), limits.watches)?;
            account.weight += weight(path);
            account.subscribers.insert(mailbox.id);
            let subscriber = self.subscribers.entry(mailbox.id).or_insert_with(|| Subscriber {
                mailbox: mailbox.clone(),
                owner: owner.clone(),
                paths: HashMap::new(),
            });
            *subscriber.paths.entry(path.clone()).or_default() |= kinds & kind;
            self.tables[table].get_or_insert_with(path.clone(), HashSet::new).insert(mailbox.id);
            self.count += 1;
        }
        Ok(())
    }

    pub(crate) fn kinds(&self, mailbox: &Mailbox, path: &str) -> WatchKinds {
        let held = self.subscribers.get(&mailbox.id).and_then(|it| it.paths.get(path));
        held.copied().unwrap_or_default()
    }

    pub(crate) fn remove(&mut self, mailbox: &Mailbox, path: &str, kinds: WatchKinds) {
        self.remove_kinds(mailbox.id, path, kinds);
    }

    fn remove_kinds(&mut self, id: u64, path: &str, kinds: WatchKinds) {
        let Some(subscriber) = self.subscribers.get_mut(&id) else { return };
        let Some(held) = subscriber.paths.get_mut(path) else { return };
        let Some(account) = self.owners.get_mut(&subscriber.owner.key) else { return };
        for (table, kind) in self.tables.iter_mut().zip(TABLES) {
            if kind.intersects(kinds) && kind.intersects(*held) {
                *held -= kind;
                account.weight -= weight(path);
                self.count -= 1;
                if table.get_mut(path).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                    table.remove(path);
                }
            }
        }
        if held.is_empty() {
            subscriber.paths.remove(path);
        }
        if subscriber.paths.is_empty() {
            account.subscribers.remove(&id);
            self.subscribers.remove(&id);
        }
    }

    /// Removes every watch that posts to `mailbox`, and returns them.
    pub(crate) fn unsubscribe(&mut self, mailbox: &Mailbox) -> Vec<(Arc<str>, WatchKinds)> {
        let held = self.subscribers.get(&mailbox.id).into_iter().flat_map(|it| it.paths.clone());
        let held = Vec::from_iter(held);
        held.iter().for_each(|(path, kinds)| self.remove(mailbox, path, *kinds));
        held
    }

    fn mailboxes(&self, owner: u64) -> Vec<Arc<Mailbox>> {
        let ids = self.owners.get(&owner).into_iter().flat_map(|account| &account.subscribers);
        ids.map(|id| self.subscribers[id].mailbox.clone()).collect()
    }

    /// Ends every watch of the attachment with this key.
    pub(crate) fn release(&mut self, owner: u64, cause: &Error, wakeups: &mut Wakeups) {
        for mailbox in self.mailboxes(owner) {
            self.unsubscribe(&mailbox);
            mailbox.end(cause, wakeups);
        }
        for (mailbox, ..) in self.owners.remove(&owner).into_iter().flat_map(|it| it.suspended) {
            mailbox.end(cause, wakeups);
        }
    }

    /// Ends and refuses in-process watchers, on a server whose tree will change no more.
    pub(crate) fn close(&mut self, cause: &Error, wakeups: &mut Wakeups) {
        self.closed = Some(cause.clone());
        for owner in Vec::from_iter(self.owners.keys().copied()) {
            let first = self.owners[&owner].subscribers.first();
            if first.is_none_or(|id| self.subscribers[id].owner.outbox.is_none()) {
                self.release(owner, cause, wakeups);
            }
        }
    }

    /// Sets an in-process client's watches aside, as a network client keeps its own.
    #[cfg(any(feature = "net", feature = "testing"))]
    pub(crate) fn suspend(&mut self, owner: &Attachment, seen: Zxid) {
        for mailbox in self.mailboxes(owner.key) {
            let held = self.unsubscribe(&mailbox).into_iter();
            let suspended = &mut self.owners.entry(owner.key).or_default().suspended;
            suspended.extend(held.map(|(path, kinds)| (mailbox.clone(), path, kinds, seen)));
        }
    }

    /// Undoes [`suspend`](Self::suspend), right after the transaction that resumed the session.
    pub(crate) fn resume(
        &mut self,
        owner: &Arc<Attachment>,
        tree: &Tree,
        limits: &Limits,
        wakeups: &mut Wakeups,
    ) {
        let suspended = self.owners.get_mut(&owner.key).map(|it| std::mem::take(&mut it.suspended));
        for (mailbox, path, kinds, seen) in suspended.into_iter().flatten() {
            let is_lasting = kinds.intersects(WatchKinds::PERSISTENT | WatchKinds::RECURSIVE);
            if is_lasting && tree.zxid() > seen + 1 {
                mailbox.post(Letter::Lagged, wakeups);
            }
            match Self::missed(tree, &path, kinds, seen) {
                Some(event) => mailbox.post(event, wakeups),
                None => (self.add(owner, &mailbox, &path, kinds, limits))
                    .unwrap_or_else(|cause| mailbox.end(&cause, wakeups)),
            }
        }
    }

    /// The event that a watch of one kind would have had since `seen`.
    pub(crate) fn missed(tree: &Tree, path: &str, kind: WatchKinds, seen: Zxid) -> Option<Letter> {
        let event = match (kind, tree.get(path)) {
            (WatchKinds::DATA | WatchKinds::CHILDREN, None) => NodeDeleted,
            (WatchKinds::DATA, Some(node)) if node.mzxid > seen => NodeDataChanged,
            (WatchKinds::CHILDREN, Some(node)) if node.pzxid() > seen => NodeChildrenChanged,
            (WatchKinds::EXIST, Some(_)) => NodeCreated,
            _ => return None,
        };
        Some(Letter::Event(Arc::new(WatchedEvent::new(event, path, -1))))
    }

    #[inline]
    pub(crate) fn fire(
        &mut self,
        event: EventType,
        path: &str,
        node: &Node,
        zxid: Zxid,
        wakeups: &mut Wakeups,
    ) {
        if self.count > 0 {
            self.fire_matching(event, path, node, zxid, wakeups);
        }
    }

    fn fire_matching(
        &mut self,
        event: EventType,
        path: &str,
        node: &Node,
        zxid: Zxid,
        wakeups: &mut Wakeups,
    ) {
        let (tables, used_up): (&[usize], _) = match event {
            NodeCreated | NodeDataChanged => (&[DATA, PERSISTENT], TABLES[DATA]),
            NodeDeleted => (&[DATA, CHILDREN, PERSISTENT], TABLES[DATA] | TABLES[CHILDREN]),
            NodeChildrenChanged => (&[CHILDREN, PERSISTENT], TABLES[CHILDREN]),
        };
        let exact = tables.iter().filter_map(|&table| self.tables[table].get(path));
        let mut ids = Vec::from_iter(exact.flatten().copied());
        if event != NodeChildrenChanged {
            ids.extend(self.tables[RECURSIVE].enclosing(path).flat_map(|(_, ids)| ids));
        }
        if ids.is_empty() {
            return;
        }
        ids.sort_unstable();
        ids.dedup();
        let event = Arc::new(WatchedEvent::new(event, path, zxid));
        let has_one_shots = [DATA, CHILDREN].iter().any(|&it| self.tables[it].get(path).is_some());
        for id in ids {
            let Subscriber { mailbox, owner, paths } = &self.subscribers[&id];
            if owner.may(Permission::READ, node.acls()) {
                mailbox.post(Letter::Event(event.clone()), wakeups);
            } else if owner.outbox.is_none() && paths.values().all(|it| used_up.contains(*it)) {
                // A one-shot watcher would otherwise wait for ever.
                mailbox.end(&Error::NoAuth { path: path.into() }, wakeups);
            }
            if has_one_shots {
                self.remove_kinds(id, path, used_up);
            }
        }
    }

    /// How many watches the attachment with this key has, and up to `most` of them.
    #[cfg(feature = "admin")]
    pub(crate) fn sample(&self, owner: u64, most: usize) -> (usize, crate::model::WatchList) {
        let ids = self.owners.get(&owner).into_iter().flat_map(|account| &account.subscribers);
        let tables = ids.map(|id| &self.subscribers[id].paths);
        let some = tables.clone().flatten().take(most).map(|(path, &kinds)| (path.clone(), kinds));
        (tables.map(HashMap::len).sum(), some.collect())
    }

    /// Every watch, in no order.
    #[cfg(feature = "net")]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Attachment, &Arc<str>, WatchKinds)> {
        self.subscribers.values().flat_map(|subscriber| {
            subscriber.paths.iter().map(|(path, &kinds)| (&*subscriber.owner, path, kinds))
        })
    }
}
