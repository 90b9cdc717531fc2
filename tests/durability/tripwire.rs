//! A disk as one run of a process sees it: from some call on, nothing more gets through.

use std::any::Any;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use zoolet::host::{Disk, DiskFile};
use zoolet::testing::SimDisk;

#[derive(Clone)]
pub(crate) struct Tripwire {
    disk: SimDisk,
    allowed_calls: usize,
    /// Syncs of what has a name that starts like this do nothing.
    broken_sync: Option<&'static str>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Tripwire {
    pub(crate) fn new(disk: &SimDisk, calls: usize, broken_sync: Option<&'static str>) -> Self {
        Self { disk: disk.clone(), allowed_calls: calls, broken_sync, calls: Arc::default() }
    }

    /// Each call so far, such as `sync /data/seal`.
    pub(crate) fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }

    fn pass(&self, action: &str, path: &Path) -> io::Result<&SimDisk> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(format!("{action} {}", path.display()).replace('\\', "/"));
        (calls.len() <= self.allowed_calls).then_some(&self.disk).ok_or(io::Error::other("killed"))
    }

    fn sync(&self, path: &Path, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.pass("sync", path)?;
        let name = path.file_name().unwrap().to_string_lossy();
        if self.broken_sync.is_some_and(|start| name.starts_with(start)) { Ok(()) } else { sync() }
    }

    fn wrap(&self, path: &Path, file: Box<dyn DiskFile>) -> Box<dyn DiskFile> {
        Box::new(File { wire: self.clone(), path: path.into(), file })
    }
}

impl Disk for Tripwire {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.pass("mkdir", dir)?.create_dir(dir)
    }

    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        self.pass("lock", dir)?.lock(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.pass("list", dir)?.list(dir)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.wrap(path, self.pass("create", path)?.create(path)?))
    }

    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.wrap(path, self.pass("open", path)?.open(path, writable)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.pass("rename", from)?.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.pass("remove", path)?.remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.sync(dir, || self.disk.sync_dir(dir))
    }
}

struct File {
    wire: Tripwire,
    path: PathBuf,
    file: Box<dyn DiskFile>,
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        self.wire.pass("size", &self.path).and_then(|_| self.file.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.wire.pass("read", &self.path).and_then(|_| self.file.read_at(offset, buffer))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.wire.pass("write", &self.path).and_then(|_| self.file.write_at(offset, bytes))
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.wire.pass("truncate", &self.path).and_then(|_| self.file.truncate(size))
    }

    fn sync(&self) -> io::Result<()> {
        self.wire.sync(&self.path, || self.file.sync())
    }
}
