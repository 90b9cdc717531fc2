//! A gate that one party shuts and opens for all.

use super::Attempt;
use super::link::if_present;
use super::place::Place;
use crate::{Client, CreateMode};

/// Holds everyone back while its node exists. The node outlives the session that made it.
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
        self.0.attempt(|link, path| async move { link.mkdir(&path, CreateMode::Persistent).await })
    }

    /// Opens it, if it is shut.
    pub fn open(&self) -> Attempt<'static, ()> {
        self.0.attempt(|link, path| async move {
            if_present(link.call(|zk| zk.delete(&path, None)).await).map(drop)
        })
    }

    /// Waits until it has been open, however briefly.
    pub fn pass(&self) -> Attempt<'static, ()> {
        self.0.attempt(|link, path| async move { link.outlast(&path).await })
    }
}
