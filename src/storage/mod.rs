//! The data directory: a log, snapshots, and a manifest that names them.
//!
//! A write is acknowledged only after [`Log::commit`] covers it. `docs/durability.md` has the file
//! format and what recovery does in each case.

pub(crate) mod backup;
pub(crate) mod codec;
mod contents;
mod data_dir;
mod directory;
mod encoded;
mod error;
#[cfg(all(feature = "testing", feature = "net"))]
pub(crate) mod forge;
mod frame;
mod log;
mod manifest;
mod recovery;
mod replay;
#[cfg(feature = "cluster")]
mod replica;
mod salvage;
mod seal;
mod segment;
#[cfg(feature = "net")]
mod sizes;
pub(crate) mod snapshot;
#[cfg(feature = "cluster")]
mod spool;
mod store;
mod trigger;

pub use backup::Backup;
pub use contents::{Contents, StoredNode};
pub use data_dir::{DataDir, Verification};
pub(crate) use encoded::EncodedTxns;
pub use error::StorageError;
pub(crate) use log::Log;
pub(crate) use recovery::Recovery;
#[cfg(feature = "cluster")]
pub(crate) use recovery::Scan;
pub use salvage::Salvage;
#[cfg(feature = "cluster")]
pub(crate) use segment::{Record, RecordAt};
#[cfg(feature = "net")]
pub(crate) use sizes::FolderSize;
#[cfg(feature = "cluster")]
pub(crate) use spool::Spool;
pub use store::StorageOptions;
pub(crate) use store::Store;
pub(crate) use trigger::SnapshotTrigger;
#[cfg(feature = "migrate")]
pub(crate) use {directory::entries, error::During};

type Result<T, E = StorageError> = std::result::Result<T, E>;
