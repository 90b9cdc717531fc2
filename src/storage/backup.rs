//! A backup is one snapshot file, kept outside any data directory.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::error::During;
use super::{DataDir, Result, StorageError, snapshot};
use crate::host::{Disk, OsDisk, OsRandom, Random};
use crate::model::{Change, Data, SessionId, Zxid, path};
use crate::tree::{ApplyError, Frozen, SharedTree, Tree};

/// What a backup holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backup {
    /// It is the exact state after this transaction.
    pub zxid: Zxid,
    /// Its nodes, counting the four that are built in.
    pub nodes: usize,
    /// Those of them that are ephemeral, which a restore leaves out.
    pub ephemerals: usize,
}

fn refuse_existing(file: &Path) -> Result<()> {
    match file.symlink_metadata() {
        Ok(_) => Err(StorageError::Exists { path: file.into() }),
        Err(_) => Ok(()),
    }
}

/// The file gets its name only once it is whole and durable.
pub(crate) fn write(file: &Path, freeze: impl FnOnce() -> Result<Frozen>) -> Result<Backup> {
    refuse_existing(file)?;
    let whole = std::path::absolute(file).during("find", file)?;
    let suffix = <dyn Random>::u64(&OsRandom).during("name a draft of", file)?;
    let draft = whole.with_file_name(format!("zoolet-{suffix:016x}.partial"));
    let output = OsDisk.create(&draft).during("create", file)?;
    let finish = || {
        let state = freeze()?;
        let backup =
            Backup { zxid: state.zxid, nodes: state.node_count, ephemerals: state.ephemeral_count };
        snapshot::write(&*output, file, state, &[], &AtomicBool::new(false))?;
        drop(output);
        refuse_existing(file)?;
        OsDisk.rename(&draft, file).during("create", file)?;
        let folder = whole.parent().unwrap_or(&whole);
        OsDisk.sync_dir(folder).during("sync", folder).map(|()| backup)
    };
    finish().inspect_err(|_| drop(OsDisk.remove(&draft)))
}

impl DataDir {
    /// Writes this directory's state to a new `file`, as [`Server::backup`](crate::Server::backup)
    /// does. It reads as [`contents`](Self::contents) does, so a server may have it open.
    pub fn backup(&self, file: impl AsRef<Path>) -> Result<Backup> {
        write(file.as_ref(), || Ok(SharedTree::new(self.contents()?.tree).freeze()))
    }

    /// Fills this directory, which must be new or empty, from a backup. A standalone server can
    /// start on it, and so can one voter of a new cluster.
    ///
    /// The backup's sessions are ended, and their ephemerals deleted: a client that resumed one
    /// would go back in time, and might believe that it holds a lock which it took later.
    /// Zxids go on from far ahead, so that no fencing token is given out twice.
    pub fn restore(&self, file: impl AsRef<Path>) -> Result<Backup> {
        let file = file.as_ref();
        self.check_empty()?;
        let bad = |problem: String| StorageError::BadBackup { path: file.into(), problem };
        let mut tree =
            match snapshot::read(OsDisk.open(file, false).during("open", file)?, file, false) {
                Err(StorageError::Damaged { offset, problem, .. }) => {
                    return Err(bad(format!("at byte {offset}, {problem}")));
                }
                snapshot => snapshot?.tree,
            };
        let backup = Backup {
            zxid: tree.zxid(),
            nodes: tree.node_count(),
            ephemerals: tree.ephemeral_count(),
        };
        cut_ties(&mut tree, backup.zxid).map_err(|error| bad(error.to_string()))?;
        self.seed(tree).map(|()| backup)
    }
}

/// Starts a new history from an old state. It ends every session, blanks the list of members, which
/// clients would follow to the old cluster, and skips any zxid that the lost writes may have had.
/// `written` is the last one that is known of.
pub(super) fn cut_ties(tree: &mut Tree, written: Zxid) -> Result<(), ApplyError> {
    const MARGIN: i64 = 1 << 32;
    // A damaged file could name a zxid that leaves no room to count on.
    let skipped = (written - tree.zxid()).clamp(0, 1 << 62) + MARGIN;
    let (time, blank) = match tree.get(path::CONFIG).filter(|node| !node.data.is_empty()) {
        Some(members) => (members.mtime, Change::Configure { data: Data::default() }),
        None => (0, Change::Nothing),
    };
    tree.amend(skipped, time, SessionId(0), blank)?;
    let sessions = Vec::from_iter(tree.sessions());
    let close = |(id, _)| tree.amend(0, 0, id, Change::CloseSession { expired: true });
    sessions.into_iter().try_for_each(close)
}
