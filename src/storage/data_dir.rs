//! A data directory, as seen from outside a server.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::directory::{Directory, Locks, Name};
use super::error::During;
use super::manifest::Manifest;
use super::seal::Seal;
use super::{Recovery, Result, StorageError, snapshot};
use crate::host::{Disk, OsDisk, OsRandom, Random};
use crate::model::Zxid;
use crate::tree::{SharedTree, Tree};

/// Where a server keeps its data, and the tools that work on those files.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path();
/// zoolet::Server::builder().data_dir(path).start()?.stop();
/// let verification = zoolet::DataDir::new(path).verify()?;
/// assert!(verification.problems.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct DataDir {
    data: PathBuf,
    logs: Option<PathBuf>,
    disk: Arc<dyn Disk>,
    has_own_disk: bool,
}

/// What [`DataDir::verify`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verification {
    /// The last transaction and the number of nodes that a server would start with, or `None` if
    /// it would refuse to.
    pub opens_with: Option<(Zxid, usize)>,
    /// All that is wrong, including what a server could start in spite of.
    pub problems: Vec<StorageError>,
}

impl DataDir {
    /// The directory at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { data: path.into(), logs: None, disk: Arc::new(OsDisk), has_own_disk: false }
    }

    /// Keeps the log in another directory: ZooKeeper's `dataLogDir`.
    pub fn with_log_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { logs: Some(path.into()), ..self }
    }

    /// Uses another file system than the operating system's. Loading the directory then
    /// starts no thread to read ahead.
    pub fn with_disk(self, disk: impl Disk) -> Self {
        Self { disk: Arc::new(disk), has_own_disk: true, ..self }
    }

    /// Where the manifest and the snapshots are.
    pub fn path(&self) -> &Path {
        &self.data
    }

    fn log_path(&self) -> &Path {
        self.logs.as_ref().unwrap_or(&self.data)
    }

    /// Reads every live file through, and changes none. Fails only if it cannot look.
    pub fn verify(&self) -> Result<Verification> {
        let locks = self.lock_existing()?;
        let mut found = Verification { opens_with: None, problems: Vec::new() };
        let recovery = match Recovery::read(self.directory(), locks) {
            Ok(recovery) => recovery,
            Err(problem) => return Ok(Verification { problems: vec![problem], ..found }),
        };
        let mut note = |problem: StorageError| {
            if found.problems.iter().all(|known| known.to_string() != problem.to_string()) {
                found.problems.push(problem);
            }
        };
        if recovery.manifest.last_segment > 0
            && let Err(problem) = Seal::read(&recovery.directory)
        {
            note(problem);
        }
        // Oldest first, so that the last word is with the snapshot that a server would use.
        for &base in &recovery.manifest.bases {
            let Ok(mut state) = recovery.load_base(base).map_err(&mut note) else { continue };
            let replayed = recovery
                .scan(base)
                .map(|scan| scan.beyond(&state))
                .and_then(|scan| recovery.replay(&mut state.tree, &scan));
            let opens = replayed.map_err(&mut note).is_ok();
            found.opens_with = opens.then(|| (state.tree.zxid(), state.tree.node_count()));
        }
        Ok(found)
    }

    /// The state that a standalone server would start with. No file is changed.
    #[cfg(feature = "migrate")]
    pub(crate) fn read_tree(&self) -> Result<Tree> {
        let mut recovery = Recovery::read(self.directory(), self.lock_existing()?)?;
        recovery.check_standalone()?;
        recovery.load_tree()
    }

    pub(super) fn directory(&self) -> Directory {
        Directory {
            disk: self.disk.clone(),
            data: self.data.clone(),
            logs: self.log_path().into(),
            inline: self.has_own_disk,
        }
    }

    pub(super) fn new_store_id(&self, random: &dyn Random) -> Result<u64> {
        random.u64().during("draw an id for", &self.data)
    }

    pub(super) fn refuse_zookeeper_files(&self) -> Result<()> {
        let directory = self.directory();
        let is_theirs = |entry: &String| {
            entry == "version-2" || entry.starts_with("snapshot.") || entry.starts_with("log.")
        };
        for folder in directory.folders() {
            if directory.entries(folder)?.iter().any(is_theirs) && directory.names()?.is_empty() {
                let command = self.import_command(*folder == self.data);
                return Err(StorageError::ZooKeeperFiles { path: folder.clone(), command });
            }
        }
        Ok(())
    }

    /// `is_in_place` says that ZooKeeper's snapshots are where ours should be.
    fn import_command(&self, is_in_place: bool) -> String {
        let (data, logs) = (&self.data, self.log_path());
        if !is_in_place {
            return format!("zoolet import --from ZK_DATA_DIR --from-logs {logs:?} --to {data:?}");
        }
        let old = data.with_added_extension("zookeeper");
        let from_logs = match logs.strip_prefix(data) {
            _ if logs == data => String::new(),
            Ok(inner) => format!(" --from-logs {:?}", old.join(inner)),
            Err(_) => format!(" --from-logs {logs:?}"),
        };
        format!("mv {data:?} {old:?} && zoolet import --from {old:?}{from_logs} --to {data:?}")
    }

    pub(super) fn lock_existing(&self) -> Result<Locks> {
        self.check_existing().and_then(|()| self.directory().lock())
    }

    pub(super) fn check_existing(&self) -> Result<()> {
        self.refuse_zookeeper_files()?;
        if self.directory().names()?.is_empty() {
            return Err(StorageError::NoData { path: self.data.clone() });
        }
        Ok(())
    }

    /// Fails if there is anything here but what a new server's directory may hold.
    pub(crate) fn check_empty(&self) -> Result<()> {
        let directory = self.directory();
        for folder in directory.folders() {
            let is_expected = |entry: &String| {
                matches!(&**entry, "lock" | "myid" | "lost+found")
                    || folder.join(entry) == directory.logs
            };
            if !directory.entries(folder)?.iter().all(is_expected) {
                return Err(StorageError::NotEmpty { path: folder.clone() });
            }
        }
        Ok(())
    }

    /// Fills the empty directory with this state, or leaves it without data.
    pub(crate) fn seed(&self, tree: Tree) -> Result<()> {
        let (directory, name) = (self.directory(), Name::Snapshot(1));
        self.check_empty()?;
        let _locks = directory.lock()?;
        self.check_empty()?;
        let (path, state) = (directory.path(name), SharedTree::new(tree).freeze());
        let manifest = Manifest::new(self.new_store_id(&OsRandom)?, 1, state.zxid);
        self.disk
            .create(&path)
            .during("create", &path)
            .and_then(|file| snapshot::write(&*file, &path, state, &[], &AtomicBool::new(false)))
            .and_then(|()| directory.sync_entry(name))
            .and_then(|()| manifest.write(&directory))
            .inspect_err(|_| {
                directory.discard(Name::Manifest);
                directory.discard(name);
            })
    }
}

impl<P: AsRef<Path>> From<P> for DataDir {
    fn from(path: P) -> Self {
        Self::new(path.as_ref())
    }
}

impl fmt::Debug for DataDir {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DataDir")
            .field("data", &self.data)
            .field("logs", &self.logs)
            .finish()
    }
}
