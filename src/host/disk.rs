//! The file operations that storage needs.

use std::any::Any;
use std::io;
use std::path::Path;

/// A file system. Nothing is durable until it has been synced.
pub trait Disk: Send + Sync + 'static {
    /// Makes the directory and its missing parents, durably, and private to its owner.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// Holds the directory until the result is dropped. Fails with
    /// [`WouldBlock`](io::ErrorKind::WouldBlock) while another holds it.
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>>;

    /// The names in the directory, in any order.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    /// Makes an empty file, replacing any that is there.
    fn create(&self, file: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens a file that is there.
    fn open(&self, file: &Path, writable: bool) -> io::Result<Box<dyn DiskFile>>;

    /// Renames a file as one step, replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, file: &Path) -> io::Result<()>;

    /// Removes a file that may be large, as slowly as it takes not to hold up others' flushes.
    fn remove_gently(&self, file: &Path) -> io::Result<()> {
        self.remove(file)
    }

    /// Makes the directory's creations, renames and removals durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
}

/// An open file.
pub trait DiskFile: Send + Sync {
    /// Its length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Reads some bytes from `offset`. It returns 0 at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes all of `bytes` at `offset`, growing the file if need be.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Cuts the file to `size`.
    fn truncate(&self, size: u64) -> io::Result<()>;

    /// Makes its bytes and its length durable.
    fn sync(&self) -> io::Result<()>;
}

/// Reads a [`DiskFile`] onwards from an offset.
pub(crate) struct FileReader {
    pub(crate) file: Box<dyn DiskFile>,
    pub(crate) offset: u64,
}

impl io::Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(self.offset, buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
