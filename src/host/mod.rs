//! All that a server takes from its machine: time, randomness and a disk.
//!
//! Each is a small trait, so tests run the production code on a manual clock, a seed and a
//! simulated disk. Give your own to [`ServerBuilder`](crate::ServerBuilder).

mod ahead;
mod clock;
mod disk;
mod os_disk;
mod random;
mod thread;
mod timers;
mod wait;
mod yielder;

pub(crate) use ahead::try_for_each_ahead;
pub use clock::{Clock, SystemClock};
pub(crate) use disk::FileReader;
pub use disk::{Disk, DiskFile};
pub use os_disk::OsDisk;
#[cfg(any(feature = "migrate", feature = "tls"))]
pub(crate) use os_disk::read_small_file;
pub use random::{OsRandom, Random};
pub(crate) use thread::{Job, catch_panic, join, spawn};
pub use timers::Sleep;
pub(crate) use timers::Timers;
pub(crate) use wait::block_on;
#[cfg(all(feature = "cluster", feature = "testing"))]
pub(crate) use wait::step_until;
pub(crate) use waker_fn::waker_fn as waker_from;
pub(crate) use yielder::Yielder;
