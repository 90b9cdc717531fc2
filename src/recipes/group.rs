//! Who is alive, for service discovery.

use std::sync::Arc;

use super::link::child;
use super::place::Place;
use super::ticket::Ticket;
use super::{Attempt, Cache, Guard};
use crate::{Client, Data, Stat};

/// A set of members, each there for as long as its [`Guard`] and its session are.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let group = zoolet::recipes::Group::new(&server.connect()?, "/services/search");
/// let membership = group.join("10.0.0.7:80").wait()?;
/// let mut watcher = group.watch().wait()?;
/// assert_eq!(watcher.members()[0].data, "10.0.0.7:80");
/// drop(membership);
/// assert_eq!(watcher.changed().wait()?, []);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Group(Place);

/// One member of a [`Group`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its node, which is its guard's [`path`](Guard::path).
    pub path: String,
    /// The node's data.
    pub data: Data,
}

impl Group {
    /// The group at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Becomes a member. To change `data` later, set it on the guard's [`path`](Guard::path).
    pub fn join(&self, data: impl AsRef<[u8]>) -> Attempt<'static, Guard> {
        let data = Data::from(data.as_ref());
        self.0.attempt(|link, folder| async move {
            Guard::new(Ticket::take(&link, &folder, "member-", &data).await?)
        })
    }

    /// The members, oldest first.
    pub fn members(&self) -> Attempt<'static, Vec<Member>> {
        self.0.attempt(|link, folder| async move {
            let paths =
                Vec::from_iter(link.list(&folder).await?.iter().map(|it| child(&folder, it)));
            let nodes = link.read_each(&paths).await?.into_iter().zip(paths);
            Ok(oldest_first(nodes.filter_map(|(node, path)| Some((path, node.ok()?)))))
        })
    }

    /// Follows the members from now on.
    pub fn watch(&self) -> Attempt<'static, GroupWatcher> {
        self.0.attempt(|link, folder| async move {
            let cache = Cache::start(link, folder.clone()).await?;
            let mut watcher = GroupWatcher { cache, folder, given: Vec::new() };
            watcher.given = watcher.members();
            Ok(watcher)
        })
    }
}

fn oldest_first(nodes: impl Iterator<Item = (String, (Data, Stat))>) -> Vec<Member> {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|(_, (_, stat))| stat.czxid);
    nodes.into_iter().map(|(path, (data, _))| Member { path, data }).collect()
}

/// Knows a [`Group`]'s members. While its session is cut off, it keeps the last that it knew.
#[derive(Clone, Debug)]
pub struct GroupWatcher {
    cache: Cache,
    folder: Arc<str>,
    given: Vec<Member>,
}

impl GroupWatcher {
    /// The members, oldest first. This makes no call.
    pub fn members(&self) -> Vec<Member> {
        let nodes = self.cache.children(&self.folder).into_iter();
        oldest_first(nodes.map(|(name, node)| (child(&self.folder, &name), node)))
    }

    /// Waits until the members differ from those at the start, or those that this last gave.
    pub fn changed(&mut self) -> Attempt<'_, Vec<Member>> {
        Attempt::of_stream(&self.cache.client.clone(), async move {
            let mut seen = 0;
            loop {
                seen = self.cache.changes_after(seen).await?;
                let members = self.members();
                if members != self.given {
                    return Ok(move || {
                        self.given.clone_from(&members);
                        members
                    });
                }
            }
        })
    }
}
