//! Locks, in Curator's layout.

use super::place::Place;
use super::ticket::Ticket;
use super::{Attempt, Guard};
use crate::Client;

pub(super) const EXCLUSIVE: &str = "lock-";
const READ: &str = "__READ__";
const WRITE: &str = "__WRIT__";

/// A lock that is granted in the order of asking. It is not re-entrant.
///
/// It excludes Curator's `InterProcessMutex` and kazoo's `Lock` on the same path.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let lock = zoolet::recipes::Lock::new(&server.connect()?, "/locks/report");
/// let first = lock.acquire().wait()?.token();
/// let guard = lock.acquire().wait()?;
/// assert!(guard.is_held() && guard.token() > first);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lock(Place);

impl Lock {
    /// The lock at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Waits for the lock. It fails with `NoNode` if someone deletes its place in line.
    pub fn acquire(&self) -> Attempt<'static, Guard> {
        acquire(&self.0, EXCLUSIVE)
    }

    /// Takes the lock if no one holds it or waits for it.
    pub fn try_acquire(&self) -> Attempt<'static, Option<Guard>> {
        try_acquire(&self.0, EXCLUSIVE)
    }
}

/// A lock for many readers or one writer, granted in the order of asking. It is not re-entrant.
///
/// Its layout is that of Curator's `InterProcessReadWriteLock`.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let lock = zoolet::recipes::RwLock::new(&server.connect()?, "/locks/index");
/// let readers = (lock.read().wait()?, lock.read().wait()?);
/// assert!(lock.try_write().wait()?.is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct RwLock(Place);

impl RwLock {
    /// The lock at `path`.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(Place::new(client, path))
    }

    /// Waits until every writer that asked earlier is done.
    pub fn read(&self) -> Attempt<'static, Guard> {
        acquire(&self.0, READ)
    }

    /// Waits until everyone who asked earlier is done.
    pub fn write(&self) -> Attempt<'static, Guard> {
        acquire(&self.0, WRITE)
    }

    /// Takes the read side if no writer holds the lock or waits for it.
    pub fn try_read(&self) -> Attempt<'static, Option<Guard>> {
        try_acquire(&self.0, READ)
    }

    /// Takes the write side if no one holds the lock or waits for it.
    pub fn try_write(&self) -> Attempt<'static, Option<Guard>> {
        try_acquire(&self.0, WRITE)
    }
}

fn acquire(place: &Place, kind: &'static str) -> Attempt<'static, Guard> {
    place.attempt(|link, folder| async move {
        let ticket = Ticket::take(&link, &folder, kind, &[]).await?;
        ticket.wait_turn().await?;
        Guard::new(ticket)
    })
}

fn try_acquire(place: &Place, kind: &'static str) -> Attempt<'static, Option<Guard>> {
    place.attempt(|link, folder| async move {
        let ticket = Ticket::take(&link, &folder, kind, &[]).await?;
        match ticket.blocker().await? {
            None => Guard::new(ticket).map(Some),
            Some(_) => ticket.cleanup.finish().await.map(|()| None),
        }
    })
}
