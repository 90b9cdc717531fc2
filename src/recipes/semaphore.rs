//! A lock with several permits.

use super::link::child;
use super::lock::EXCLUSIVE;
use super::place::Place;
use super::ticket::Ticket;
use super::{Attempt, Guard};
use crate::{Client, Error};

/// Lets in a fixed number of holders at a time, in the order of asking.
///
/// ```
/// # let server = zoolet::Server::in_memory()?;
/// let slots = zoolet::recipes::Semaphore::new(&server.connect()?, "/slots", 2);
/// let (first, second) = (slots.acquire().wait()?, slots.acquire().wait()?);
/// let mut third = slots.acquire();
/// assert!(!third.is_ready());
/// drop(second);
/// assert!(third.wait()?.is_held());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Semaphore {
    place: Place,
    permits: usize,
}

impl Semaphore {
    /// The semaphore at `path`. All its users must give the same number of permits.
    pub fn new(client: &Client, path: &str, permits: usize) -> Self {
        Self { place: Place::new(client, path), permits }
    }

    /// Waits for a permit.
    pub fn acquire(&self) -> Attempt<'static, Guard> {
        let permits = self.permits;
        self.place.attempt(|link, path| async move {
            if permits == 0 {
                return Err(Error::bad_arguments(&path, "a semaphore needs at least one permit"));
            }
            // Any holder may be the next to leave. Only the first waiter watches them all.
            let gate = Ticket::take(&link, &child(&path, "locks"), EXCLUSIVE, &[]).await?;
            gate.wait_turn().await?;
            let leases = child(&path, "leases");
            let lease = Ticket::take(&link, &leases, "lease-", &[]).await?;
            loop {
                let (names, _, watcher) =
                    link.call(|zk| zk.get_and_watch_children(&leases)).await?;
                if lease.ahead(&names)?.count() < permits {
                    return Guard::new(lease);
                }
                watcher.await?;
            }
        })
    }
}
