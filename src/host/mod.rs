//! All that a server takes from its machine: time, randomness and a disk.
//!
//! Each is a small trait, so tests run the production code on a manual clock, a seed and a
//! simulated disk. Give your own to [`ServerBuilder`](crate::ServerBuilder).

mod clock;
mod disk;
mod os_disk;
mod random;
mod thread;
mod timers;

pub use clock::{Clock, SystemClock};
pub(crate) use disk::FileReader;
pub use disk::{Disk, DiskFile};
pub use os_disk::OsDisk;
pub use random::{OsRandom, Random};
#[cfg(all(feature = "cluster", feature = "testing"))]
pub(crate) use thread::step_until;
pub(crate) use thread::{Job, block_on, catch_panic, join, spawn, waker_from};
pub use timers::Sleep;
pub(crate) use timers::Timers;
