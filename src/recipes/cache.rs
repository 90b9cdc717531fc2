//! A copy of a subtree that keeps itself up to date.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::Attempt;
use super::feed::{Feed, Source};
use super::link::{Link, child};
use super::place::Place;
use crate::{AddWatchMode, Client, Data, Error, PersistentWatcher, Result, SessionState, Stat};

const EVENTS_AT_ONCE: usize = 1000;

type Nodes = BTreeMap<String, (Data, Stat)>;

struct Mirror {
    nodes: Nodes,
    changes: u64,
}

/// A node and all below it that the session may read. Reading it makes no call and cannot fail.
///
/// It follows the tree closely, keeps its contents while the session is cut off, and catches up
/// afterwards. A [`Stat`] is as of when the node's data was last read. Clones share the contents.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// # let zk = server.connect()?;
/// let mut config = zoolet::recipes::Cache::load(&zk, "/config").wait()?;
/// zk.create("/config", "fast", zoolet::CreateMode::Persistent)?;
/// config.changed().wait()?;
/// assert_eq!(config.get("/config").unwrap().0, "fast");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cache {
    mirror: Arc<Feed<Mirror>>,
    /// How many changes there had been when `changed` last returned.
    seen: u64,
    pub(super) client: Client,
}

impl Cache {
    /// Reads the subtree at `path`, which need not exist, and follows it from then on.
    pub fn load(client: &Client, path: &str) -> Attempt<'static, Self> {
        Place::new(client, path).attempt(Self::start)
    }

    pub(super) async fn start(link: Link, top: Arc<str>) -> Result<Self> {
        let mut watcher = link.call(|zk| zk.watch(&top, AddWatchMode::PersistentRecursive)).await?;
        let mirror = Mirror { nodes: read_subtree(&link, &top).await?, changes: 0 };
        let client = link.client()?;
        let mirror = Feed::start(mirror, |mirror| async move {
            loop {
                if let Err(cause) = catch_up(&link, &top, &mut watcher, &mirror).await {
                    return cause;
                }
            }
        });
        Ok(Self { mirror: Arc::new(mirror), seen: 0, client })
    }

    /// The node with this full path.
    pub fn get(&self, path: &str) -> Option<(Data, Stat)> {
        self.mirror.read().nodes.get(path).cloned()
    }

    /// The children of the node with this full path, by name.
    pub fn children(&self, path: &str) -> BTreeMap<String, (Data, Stat)> {
        let (mirror, prefix) = (self.mirror.read(), child(path, ""));
        let (mut children, mut from) = (BTreeMap::new(), Bound::Excluded(prefix.clone()));
        while let Some((path, node)) = mirror.nodes.range((from, Bound::Unbounded)).next()
            && let Some(name) = path.strip_prefix(&prefix)
        {
            from = match name.split_once('/') {
                // '0' follows '/', so this skips all that is below that child.
                Some((name, _)) => Bound::Included([&prefix, name, "0"].concat()),
                None => {
                    children.insert(name.into(), node.clone());
                    Bound::Excluded(path.clone())
                }
            };
        }
        children
    }

    /// A copy of every node, by full path.
    pub fn snapshot(&self) -> BTreeMap<String, (Data, Stat)> {
        self.mirror.read().nodes.clone()
    }

    /// Whether it is following the tree: false while the session is cut off, and after its end.
    pub fn is_live(&self) -> bool {
        self.client.state() == SessionState::Connected && !self.mirror.has_ended()
    }

    /// Waits until the contents have changed since the load, or since this last returned.
    /// Once they can change no more, it fails with the cause.
    pub fn changed(&mut self) -> Attempt<'_, ()> {
        Attempt::of_stream(&self.client.clone(), async move {
            let changes = self.changes_after(self.seen).await?;
            Ok(move || self.seen = changes)
        })
    }

    /// Waits until there have been more than `seen` changes, and tells how many.
    pub(super) async fn changes_after(&self, seen: u64) -> Result<u64> {
        self.mirror.until(|it| (it.changes > seen).then_some(it.changes)).await
    }
}

async fn read_subtree(link: &Link, top: &str) -> Result<Nodes> {
    let (mut nodes, mut unread) = (Vec::new(), vec![vec![top.to_owned()]]);
    while let Some(paths) = unread.pop() {
        for (node, path) in link.read_each(&paths).await?.into_iter().zip(paths) {
            let Ok((data, stat)) = node else { continue };
            if stat.num_children > 0 {
                match link.list(&path).await {
                    Err(Error::NoAuth { .. }) => continue,
                    names => unread.push(names?.iter().map(|name| child(&path, name)).collect()),
                }
            }
            nodes.push((path, (data, stat)));
        }
    }
    Ok(Nodes::from_iter(nodes))
}

/// Waits for events, and reads again what they name.
async fn catch_up(
    link: &Link,
    top: &str,
    watcher: &mut PersistentWatcher,
    mirror: &Source<Mirror>,
) -> Result<()> {
    match changed_paths(watcher).await {
        Ok(paths) => {
            let nodes = link.read_each(&paths).await?.into_iter().zip(paths);
            mirror.update(|mirror| nodes.for_each(|(node, path)| mirror.put(path, node.ok())));
        }
        Err(Error::Lagged { .. }) => {
            let nodes = read_subtree(link, top).await?;
            mirror.update(|mirror| mirror.replace(nodes));
        }
        Err(cause) => return Err(cause),
    }
    Ok(())
}

async fn changed_paths(watcher: &mut PersistentWatcher) -> Result<Vec<String>> {
    let mut paths = vec![watcher.changed_async().await?.path];
    while paths.len() < EVENTS_AT_ONCE
        && let Some(event) = watcher.try_changed()?
    {
        paths.push(event.path);
    }
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

impl Mirror {
    fn put(&mut self, path: String, node: Option<(Data, Stat)>) {
        let written = node.as_ref().map(|(_, stat)| stat.mzxid);
        let old = match node {
            Some(node) => self.nodes.insert(path, node),
            None => self.nodes.remove(&path),
        };
        self.changes += u64::from(old.map(|(_, stat)| stat.mzxid) != written);
    }

    fn replace(&mut self, nodes: Nodes) {
        fn writes(nodes: &Nodes) -> impl Iterator<Item = (&String, i64)> {
            nodes.iter().map(|(path, (_, stat))| (path, stat.mzxid))
        }
        self.changes += u64::from(writes(&self.nodes).ne(writes(&nodes)));
        self.nodes = nodes;
    }
}
