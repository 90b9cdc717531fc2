//! The production engine under a test's control: no socket, disk or sleep.
//!
//! ```
//! use std::time::Duration;
//! use zoolet::CreateMode;
//! use zoolet::testing::TestServer;
//!
//! let server = TestServer::new();
//! let (owner, other) = (server.connect()?, server.connect()?);
//! owner.create("/leader", b"", CreateMode::Ephemeral)?;
//! let (_, _, watcher) = other.get_and_watch_data("/leader")?;
//! server.disconnect(&owner); // connected sessions stay alive however far time moves
//! server.advance(Duration::from_secs(3600)); // returns once all that fell due has happened
//! watcher.changed()?; // the owner expired and its node is gone
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aim;
#[cfg(feature = "cluster")]
mod cluster;
mod faults;
#[cfg(feature = "net")]
#[doc(hidden)]
pub mod fuzz;
mod listing;
mod manual;
mod server;
mod sim_disk;

pub use aim::Aim;
#[cfg(feature = "cluster")]
pub use cluster::{LinkFaults, TestCluster, TestClusterBuilder};
pub use faults::{Faults, Hold};
pub use manual::{ManualClock, SeededRandom};
pub use server::{TestServer, TestServerBuilder};
pub use sim_disk::SimDisk;
