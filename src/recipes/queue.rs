//! A work queue.
//!
//! Items are sequential nodes in `items`. A consumer claims one with an ephemeral child, so an
//! item comes back whichever way its consumer goes.

use super::Attempt;
use super::cleanup::{Cleanup, Mark, unique_name};
use super::commit::{commit, commit_once};
use super::link::{Link, child, if_present};
use super::place::Place;
use crate::{AddWatchMode, Client, CreateMode, Data, Error, MultiWriter, Result};

const ITEMS: &str = "items";
const CLAIM: &str = "claim";
const PAGE: usize = 32;

/// Hands out items oldest first, each to one consumer at a time, until one completes it.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let jobs = zoolet::recipes::Queue::new(&server.connect()?, "/jobs");
/// jobs.put("resize 7.png").wait()?;
/// drop(jobs.take().wait()?); // it goes back
/// let job = jobs.take().wait()?;
/// assert_eq!(*job.data(), "resize 7.png");
/// job.complete().wait()?;
/// assert!(jobs.try_take().wait()?.is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Queue(Place);

impl Queue {
    /// The queue at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Adds an item, exactly once if this succeeds, and otherwise once or not at all.
    pub fn put(&self, data: impl AsRef<[u8]>) -> Attempt<'static, ()> {
        let data = Data::from(data.as_ref());
        self.0.attempt(|link, path| async move {
            let items = child(&path, ITEMS);
            let fill = |multi: &mut MultiWriter| {
                multi.add_create(&child(&items, "item-"), &data, CreateMode::PersistentSequential)
            };
            while if_present(commit_once(&link, &path, fill).await)?.is_none() {
                link.mkdir(&items, CreateMode::Persistent).await?;
            }
            Ok(())
        })
    }

    /// Claims the oldest item that no one else has claimed, waiting for one if need be.
    pub fn take(&self) -> Attempt<'static, Item> {
        self.0.attempt(|link, path| async move {
            let items = child(&path, ITEMS);
            let mode = AddWatchMode::PersistentRecursive;
            loop {
                // A new watcher each time, since one look covers all the events before it.
                let mut watcher = link.call(|zk| zk.watch(&items, mode)).await?;
                if let Some(item) = claim_oldest(&link, &items).await? {
                    return Ok(item);
                }
                match watcher.changed_async().await {
                    Ok(_) | Err(Error::Lagged { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        })
    }

    /// The same, but gives `None` where that would wait.
    pub fn try_take(&self) -> Attempt<'static, Option<Item>> {
        self.0.attempt(|link, path| async move { claim_oldest(&link, &child(&path, ITEMS)).await })
    }
}

async fn claim_oldest(link: &Link, items: &str) -> Result<Option<Item>> {
    let mut after = String::new();
    loop {
        let page = link.call(|zk| zk.list_children_page(items, &after, PAGE)).await;
        let mut names = if_present(page)?.unwrap_or_default();
        for name in &names {
            if let Some(item) = claim(link, child(items, name)).await? {
                return Ok(Some(item));
            }
        }
        let Some(last) = names.pop() else { return Ok(None) };
        after = last;
    }
}

async fn claim(link: &Link, path: String) -> Result<Option<Item>> {
    let free = link.read(&path).await?.filter(|(_, stat)| stat.num_children == 0);
    let Some((data, _)) = free else { return Ok(None) };
    let (claim, id) = (child(&path, CLAIM), unique_name(link, CLAIM)?);
    let mark = Mark::Data { path: claim.clone(), data: id.clone() };
    let (mut cleanup, mut retry) = (Cleanup::new(link, mark.clone()), link.retry());
    while let Err(error) = link.send(|zk| zk.create(&claim, &id, CreateMode::Ephemeral)).await {
        if matches!(error, Error::NodeExists { .. } | Error::NoNode { .. }) {
            cleanup.dismiss();
            return Ok(None);
        }
        retry.after(error).await?;
        if mark.find(link).await?.is_some() {
            break;
        }
    }
    Ok(Some(Item { data, path, mark, cleanup, client: link.client()? }))
}

/// A claim on an item of a [`Queue`]. If it is dropped or its session ends, the item goes back.
#[derive(Debug)]
#[must_use = "dropping it puts the item back"]
pub struct Item {
    data: Data,
    path: String,
    mark: Mark,
    cleanup: Cleanup,
    client: Client,
}

impl Item {
    /// What was put.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The item's node, which is the same each time that it is handed out.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Removes the item for good. It fails with `NoNode` if someone has deleted the claim.
    pub fn complete(self) -> Attempt<'static, ()> {
        let Self { path, mark, mut cleanup, client, .. } = self;
        Attempt::new(&client, async move {
            let link = cleanup.link.clone();
            let (mut retry, mut was_sent) = (link.retry(), false);
            while let Some(claim) = mark.find(&link).await? {
                let fill = |multi: &mut MultiWriter| {
                    multi.add_delete(&claim, None).and_then(|()| multi.add_delete(&path, None))
                };
                let Err(error) = commit(&link, fill).await else {
                    cleanup.dismiss();
                    return Ok(());
                };
                retry.after(error).await?;
                was_sent = true;
            }
            match was_sent && link.read(&path).await?.is_none() {
                true => Ok(()),
                false => Err(Error::NoNode { path: child(&path, CLAIM) }),
            }
        })
    }
}
