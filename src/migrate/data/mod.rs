//! ZooKeeper's data directory, in and out. `docs/migrating.md` has the steps.

mod draft;
mod export;
mod format;
#[cfg(feature = "testing")]
pub mod fuzz;
mod import;
mod log;
mod snapshot;
mod source;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use export::Export;
pub use import::Import;

use crate::host::{Disk, OsDisk};
use crate::model::{Lifetime, Zxid, path};
use crate::storage::{During, StorageError};
use crate::tree::Tree;

/// Why data was not imported or exported. The source is unchanged, and the target has no data.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum TransferError {
    /// A directory cannot be used, or the operating system refused a file operation.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// There is nothing to import.
    #[error("{path:?} holds no snapshot or log of ZooKeeper's; give its `dataDir`")]
    NoData { path: PathBuf },
    /// The logs are probably elsewhere, and the snapshots alone would lack the latest writes.
    #[error(
        "{path:?} holds no transaction log. Give ZooKeeper's `dataLogDir` with `--from-logs` \
         (`Import::with_log_dir`), or give this same directory there if it has never had a log"
    )]
    NoLogs { path: PathBuf },
    /// One of ZooKeeper's files cannot be read. The offset is in the uncompressed content.
    #[error("{path:?} is damaged at byte {offset}: {problem}")]
    Damaged { path: PathBuf, offset: u64, problem: String },
    /// Transactions are missing.
    #[error(
        "the logs stop at zxid {after:#x}, but {reached:#x} was written. Put the missing log \
         back, or import another member's directory"
    )]
    Gap { after: Zxid, reached: Zxid },
    /// The tree is not the one that ZooKeeper had.
    #[error(
        "the tree's digest is {actual:#x}, but ZooKeeper recorded {recorded:#x}. Import another \
         member's directory, or accept this one with `--ignore-digest` \
         (`Import::with_digest_check`)"
    )]
    Digest { recorded: i64, actual: i64 },
    /// The files are whole, and do not make a tree.
    #[error("the data is inconsistent: {0}")]
    Inconsistent(String),
}

type Result<T, E = TransferError> = std::result::Result<T, E>;

/// How far an import or export has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `reading the snapshot`.
    pub step: &'static str,
    /// How much of the step is done, in units of its own.
    pub done: u64,
    /// How much there is to do, or 0 if that is not known.
    pub total: u64,
}

type Report<'a> = Box<dyn FnMut(Progress) + 'a>;

fn begin(report: &mut Report<'_>, step: &'static str) {
    report(Progress { step, done: 0, total: 0 });
}

/// What was imported or exported.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// The last transaction.
    pub zxid: Zxid,
    /// Nodes, counting the four that are built in.
    pub nodes: usize,
    /// Nodes with a time to live. ZooKeeper needs `extendedTypesEnabled=true` for them.
    pub ttl_nodes: usize,
    /// Sessions. Each keeps its ephemerals for one more timeout.
    pub sessions: usize,
    /// The sessions that their clients can resume: those that ZooKeeper opened.
    pub resumable_sessions: usize,
    /// Whether the tree was found to match a digest that ZooKeeper had recorded.
    pub is_digest_verified: bool,
}

impl Transfer {
    fn of(tree: &Tree) -> Self {
        let nodes = tree.get(path::ROOT).into_iter().flat_map(|root| tree.subtree(root));
        let resumable = tree.sessions().filter(|(id, it)| it.password == format::password(*id));
        Self {
            zxid: tree.zxid(),
            nodes: tree.node_count(),
            ttl_nodes: nodes.filter(|node| matches!(node.lifetime(), Lifetime::Ttl(_))).count(),
            sessions: tree.sessions().len(),
            resumable_sessions: resumable.count(),
            is_digest_verified: false,
        }
    }
}

/// The text of a file that holds one number, if there is such a file.
fn read_number_file(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text.during("read", path)?)),
    }
}

/// Copies `myid`, unless the target has its own.
fn copy_myid(from: &Path, to: &Path) -> Result<()> {
    let target = to.join("myid");
    let Some(id) = read_number_file(&from.join("myid"))?.filter(|_| !target.exists()) else {
        return Ok(());
    };
    OsDisk.create_dir(to).during("create", to)?;
    let file = OsDisk.create(&target).during("create", &target)?;
    Ok(file.write_at(0, id.as_bytes()).and_then(|()| file.sync()).during("write", &target)?)
}
