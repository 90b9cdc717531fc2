//! The files of a data directory: their names, and the steps that change them safely.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::During;
use super::frame::FrameReader;
use super::{Result, StorageError};
use crate::host::{Disk, DiskFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Manifest,
    Snapshot(u64),
    Seal,
    Segment(u64),
}

impl Name {
    fn parse(name: &str) -> Option<Self> {
        match (name, name.split_once('-')) {
            ("manifest", _) => Some(Self::Manifest),
            ("seal", _) => Some(Self::Seal),
            (_, Some(("snapshot", number))) => number.parse().ok().map(Self::Snapshot),
            (_, Some(("log", number))) => number.parse().ok().map(Self::Segment),
            _ => None,
        }
    }
}

/// The manifest and snapshots are in `data`; the log and its seal are in `logs`, often the same.
#[derive(Clone)]
pub(crate) struct Directory {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) data: PathBuf,
    pub(super) logs: PathBuf,
    /// No other thread reads ahead, so that a test sees one order of calls.
    pub(super) inline: bool,
}

pub(super) type Locks = Vec<Box<dyn Any + Send + Sync>>;

/// The names in a folder, which need not exist.
pub(crate) fn entries(disk: &dyn Disk, folder: &Path) -> Result<Vec<String>> {
    match disk.list(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.during("list", folder),
    }
}

impl Directory {
    pub(super) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.data).chain(Some(&self.logs).filter(|&logs| *logs != self.data))
    }

    pub(super) fn path(&self, name: Name) -> PathBuf {
        match name {
            Name::Manifest => self.data.join("manifest"),
            Name::Snapshot(number) => self.data.join(format!("snapshot-{number:010}")),
            Name::Seal => self.logs.join("seal"),
            Name::Segment(number) => self.logs.join(format!("log-{number:010}")),
        }
    }

    pub(super) fn entries(&self, folder: &Path) -> Result<Vec<String>> {
        entries(&*self.disk, folder)
    }

    /// The files that are ours, sorted.
    pub(super) fn names(&self) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        for folder in self.folders() {
            names.extend(self.entries(folder)?.iter().filter_map(|entry| Name::parse(entry)));
        }
        names.sort();
        Ok(names)
    }

    /// Creates the folders if need be, and locks them.
    pub(super) fn lock(&self) -> Result<Locks> {
        let lock = |folder: &PathBuf| {
            self.disk.create_dir(folder).during("create", folder)?;
            self.disk.lock(folder).map_err(|cause| match cause.kind() {
                ErrorKind::WouldBlock => StorageError::Locked { path: folder.clone() },
                _ => StorageError::Io { action: "lock", path: folder.clone(), cause },
            })
        };
        self.folders().map(lock).collect()
    }

    pub(super) fn open(&self, name: Name, writable: bool) -> Result<Box<dyn DiskFile>> {
        let path = self.path(name);
        match self.disk.open(&path, writable) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(StorageError::Missing { path })
            }
            file => file.during("open", &path),
        }
    }

    pub(super) fn read(&self, name: Name, offset: u64) -> Result<FrameReader> {
        FrameReader::new(self.open(name, false)?, &self.path(name), offset)
    }

    /// Makes the file's entry in its folder durable.
    pub(super) fn sync_entry(&self, name: Name) -> Result<()> {
        let folder = if name < Name::Seal { &self.data } else { &self.logs };
        self.disk.sync_dir(folder).during("sync", folder)
    }

    /// Replaces a small file durably. After a crash it is whole, either old or new.
    pub(super) fn replace(&self, name: Name, bytes: &[u8]) -> Result<()> {
        let path = self.path(name);
        let draft = path.with_extension("new");
        let write = |file: Box<dyn DiskFile>| file.write_at(0, bytes).and_then(|()| file.sync());
        self.disk.create(&draft).and_then(write).during("write", &draft)?;
        self.disk.rename(&draft, &path).during("replace", &path)?;
        self.sync_entry(name)
    }

    /// Removes a file that nothing needs. A failure costs only space, until the next purge.
    pub(super) fn discard(&self, name: Name) {
        self.discard_by(name, |disk, path| disk.remove(path));
    }

    /// The same, in the background of a log that is being written.
    pub(super) fn discard_gently(&self, name: Name) {
        self.discard_by(name, |disk, path| disk.remove_gently(path));
    }

    fn discard_by(&self, name: Name, remove: fn(&dyn Disk, &Path) -> io::Result<()>) {
        let path = self.path(name);
        match remove(&*self.disk, &path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                let path = &*path.to_string_lossy();
                tracing::warn!(path, %error, "cannot remove an unused file");
            }
            _ => {}
        }
    }
}
