//! A gate that one party shuts and opens for all.

use super::Attempt;
use super::commit::commit_once;
use super::link::{if_present, parent_and_name};
use super::place::Place;
use crate::{Client, CreateMode, Error, MultiWriter};

/// Holds everyone back while its node exists. The node outlives the session that made it.
///
/// Shutting and opening take effect at most once, so a retry never undoes another's later step.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let barrier = zoolet::recipes::Barrier::new(&server.connect()?, "/migrating");
/// barrier.shut().wait()?;
/// let mut passing = barrier.pass();
/// assert!(!passing.is_ready());
/// barrier.open().wait()?;
/// passing.wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Barrier(Place);

impl Barrier {
    /// The barrier at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Shuts it, if it is open.
    pub fn shut(&self) -> Attempt<'static, ()> {
        self.0.attempt(|link, path| async move {
            let parent = parent_and_name(&path).0;
            let fill =
                |multi: &mut MultiWriter| multi.add_create(&path, [], CreateMode::Persistent);
            loop {
                link.mkdir(parent, CreateMode::Persistent).await?;
                match commit_once(&link, parent, fill).await {
                    Err(Error::NoNode { .. }) => {}
                    Err(Error::NodeExists { .. }) => return Ok(()),
                    outcome => return outcome,
                }
            }
        })
    }

    /// Opens it, if it is shut.
    pub fn open(&self) -> Attempt<'static, ()> {
        self.0.attempt(|link, path| async move {
            // A member that lags could otherwise take a shut barrier for an open one.
            link.call(|zk| zk.sync(&path)).await?;
            let (mut created, mut retry) = (None, link.retry());
            // A node that is not the one first seen belongs to a later shutting.
            while let Some(stat) = link.call(|zk| zk.check_stat(&path)).await?
                && *created.get_or_insert(stat.czxid) == stat.czxid
            {
                match if_present(link.send(|zk| zk.delete(&path, None)).await) {
                    Ok(_) => break,
                    Err(error) => retry.after(error).await?,
                }
            }
            Ok(())
        })
    }

    /// Waits until it has been open, however briefly.
    pub fn pass(&self) -> Attempt<'static, ()> {
        self.0.attempt(|link, path| async move { link.outlast(&path).await })
    }
}
