//! How much room an open data directory takes.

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
    /// The folder of the snapshots and that of the log. A file purged meanwhile is left out.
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
