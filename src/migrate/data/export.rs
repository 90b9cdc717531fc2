//! Writes a directory that ZooKeeper starts from.

use std::fmt;
use std::path::Path;

use super::format::FOLDER;
use super::{Progress, Report, Result, Transfer, begin, copy_myid, snapshot};
use crate::host::{Disk, OsDisk};
use crate::storage::{DataDir, During, StorageError, entries};
use crate::tree::Tree;

/// Converts a data directory that no server has open to ZooKeeper's format.
///
/// ZooKeeper cannot be given a session's password. It resumes the sessions that it once opened
/// itself, and tells the other clients that theirs have expired.
///
/// ```
/// use zoolet::migrate::{Export, Import};
///
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// zoolet::Server::builder().data_dir("ours").start()?.stop();
/// let exported = Export::new("ours").run("theirs")?;
/// assert_eq!(Import::new("theirs").run("ours-again")?.nodes, exported.nodes);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is exported until `run`"]
pub struct Export<'a> {
    source: DataDir,
    report: Report<'a>,
}

impl<'a> Export<'a> {
    /// From this directory, which is only read.
    pub fn new(source: impl Into<DataDir>) -> Self {
        Self { source: source.into(), report: Box::new(drop) }
    }

    /// Tells `report` how the work is going, many times a second.
    pub fn with_progress(self, report: impl FnMut(Progress) + 'a) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Writes one snapshot, and a copy of `myid`, to a `dataDir` that is empty or does not exist.
    pub fn run(mut self, target: impl AsRef<Path>) -> Result<Transfer> {
        let (target, folder) = (target.as_ref(), target.as_ref().join(FOLDER));
        let is_expected = |name: &String| matches!(&**name, FOLDER | "myid" | "lost+found");
        if !entries(&OsDisk, target)?.iter().all(is_expected)
            || !entries(&OsDisk, &folder)?.is_empty()
        {
            return Err(StorageError::NotEmpty { path: target.into() }.into());
        }
        begin(&mut self.report, "reading");
        let tree = self.source.read_tree()?;
        copy_myid(self.source.path(), target)?;
        // Under a name that ZooKeeper does not read, until it is whole.
        let (draft, path) =
            (folder.join("unfinished"), folder.join(format!("snapshot.{:x}", tree.zxid())));
        OsDisk
            .create_dir(&folder)
            .and_then(|()| self.write(&tree, &draft))
            .and_then(|()| OsDisk.rename(&draft, &path))
            .and_then(|()| OsDisk.sync_dir(&folder))
            .inspect_err(|_| {
                let _ = OsDisk.remove(&draft);
                let _ = OsDisk.remove(&path);
            })
            .during("write", &path)?;
        Ok(Transfer::of(&tree))
    }

    fn write(&mut self, tree: &Tree, path: &Path) -> std::io::Result<()> {
        let (file, total, mut offset) = (OsDisk.create(path)?, tree.node_count() as u64, 0);
        snapshot::write(tree, |bytes, nodes| {
            file.write_at(offset, bytes)?;
            offset += bytes.len() as u64;
            (self.report)(Progress { step: "writing the snapshot", done: nodes as u64, total });
            Ok(())
        })?;
        file.sync()
    }
}

impl fmt::Debug for Export<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Export").field("source", &self.source).finish_non_exhaustive()
    }
}
