//! Locks, elections and other patterns that are right under lost replies, disconnects, expiries
//! and cancelled waits.
//!
//! ```
//! use std::time::Duration;
//! use zoolet::recipes::Lock;
//!
//! let server = zoolet::Server::in_memory()?;
//! let lock = Lock::new(&server.connect()?, "/locks/report");
//! let guard = lock.acquire().timeout(Duration::from_secs(5)).wait()?; // or `.await?`
//! assert!(lock.try_acquire().wait()?.is_none());
//! drop(guard);
//! assert!(lock.try_acquire().wait()?.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every operation returns an [`Attempt`]. It outlasts disconnects and lost replies, and fails
//! with the cause if the session ends. A recipe creates its path as needed, and starts no thread.

mod attempt;
mod barrier;
mod cache;
mod cleanup;
mod commit;
mod counter;
mod double_barrier;
mod election;
mod feed;
mod group;
mod guard;
mod line;
mod link;
mod lock;
mod place;
mod queue;
mod semaphore;
mod task;
mod ticket;

pub use attempt::Attempt;
pub use barrier::Barrier;
pub use cache::Cache;
pub use counter::Counter;
pub use double_barrier::{DoubleBarrier, Participant};
pub use election::{Candidate, Election, Leadership};
pub use group::{Group, GroupWatcher, Member};
pub use guard::{Guard, Tenure};
pub use lock::{Lock, RwLock};
pub use queue::{Item, Queue};
pub use semaphore::Semaphore;
