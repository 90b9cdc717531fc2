//! Why a data directory cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::Fault;

const REMEDY: &str = "Nothing was changed. Restore the directory from a backup, or copy what is \
    intact to a new one with `zoolet salvage` (`DataDir::salvage`)";

/// Why a data directory cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum StorageError {
    /// Another server or tool has the directory open.
    #[error("{path:?} is in use by another zoolet")]
    Locked { path: PathBuf },
    /// The operating system refused a file operation.
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// Data that was acknowledged cannot be read.
    #[error("{path:?} is damaged at byte {offset}: {problem}. {REMEDY}")]
    Damaged { path: PathBuf, offset: u64, problem: String },
    /// A file that holds acknowledged data is gone.
    #[error("{path:?} is missing. Put it back, or check which log directory is set. {REMEDY}")]
    Missing { path: PathBuf },
    /// The file is from a later release, or damaged.
    #[error(
        "{path:?} has format version {version} at byte 8; use a later zoolet. If none has run \
         here it is damaged. {REMEDY}"
    )]
    UnknownVersion { path: PathBuf, version: u32 },
    /// The directory was written by Apache ZooKeeper.
    #[error("{path:?} holds ZooKeeper's files. With ZooKeeper stopped, convert them: `{command}`")]
    ZooKeeperFiles { path: PathBuf, command: String },
    /// There is no zoolet data here.
    #[error("{path:?} is not a zoolet data directory")]
    NoData { path: PathBuf },
    /// The target already has files, which are never overwritten.
    #[error("{path:?} is not empty")]
    NotEmpty { path: PathBuf },
    /// A backup is never written over a file.
    #[error("{path:?} exists already; choose another name, or remove it first")]
    Exists { path: PathBuf },
    /// The file to restore from is damaged, cut short, or something else.
    #[error("{path:?} is not a whole zoolet backup: {problem}")]
    BadBackup { path: PathBuf, problem: String },
    /// The directory is a cluster member's, and alone it may lack acknowledged writes.
    #[error(
        "{path:?} belongs to a cluster member. Start it as one, or make a standalone copy with \
        `zoolet rebuild` (`DataDir::rebuild`)"
    )]
    ClusterMember { path: PathBuf },
    /// The directory is that of another member of the cluster.
    #[error("{path:?} holds the data of member {owner}, but this server's id is {server}")]
    OtherMember { path: PathBuf, owner: u64, server: u64 },
}

impl StorageError {
    pub(crate) fn damaged(path: &Path, offset: u64, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), offset, problem: problem.to_string() }
    }
}

impl From<StorageError> for Fault {
    fn from(error: StorageError) -> Self {
        Self::new(error)
    }
}

/// Adds the file and the action to an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, StorageError>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, StorageError> {
        self.map_err(|cause| StorageError::Io { action, path: path.into(), cause })
    }
}
