//! Looks at a data directory for those who report on it or convert it.

use std::path::PathBuf;

use super::Store;
use super::directory::Name;

/// A folder, and the length of our files in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct FolderSize {
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
}

impl Store {
    /// The folder of the snapshots and that of the log. A file that has just been purged is left out.
    pub(crate) fn sizes(&self) -> [FolderSize; 2] {
        let directory = &self.directory;
        let names = directory.names().unwrap_or_default();
        let size = |&name: &Name| directory.open(name, false).ok()?.size().ok();
        [&directory.data, &directory.logs].map(|path| {
            let here = names.iter().filter(|&&name| directory.path(name).parent() == Some(path));
            FolderSize { path: path.clone(), bytes: here.filter_map(size).sum() }
        })
    }
}

#[cfg(feature = "migrate")]
impl super::DataDir {
    /// The state that a standalone server would start with. No file is changed.
    pub(crate) fn read_tree(&self) -> super::Result<crate::tree::Tree> {
        let mut recovery = super::Recovery::read(self.directory(), self.lock_existing()?)?;
        if !recovery.member().is_empty() {
            return Err(super::StorageError::ClusterMember { path: self.path().into() });
        }
        let (mut state, scan) = recovery.load()?;
        recovery.replay(&mut state.tree, &scan, |_| {})?;
        Ok(state.tree)
    }
}
