//! Holds a snapshot while it arrives from another member.

use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::directory::Name;
use super::error::During;
use super::snapshot::{self, Snapshot};
use super::{Result, Store};
use crate::host::DiskFile;

/// It is kept in memory if there is no store.
pub(crate) struct Spool {
    file: Box<dyn DiskFile>,
    /// Taken once the file is to be kept.
    stored: Option<(Arc<Store>, u64)>,
    pub(crate) length: u64,
}

impl Spool {
    pub(crate) fn new(store: Option<Arc<Store>>) -> Result<Self> {
        let Some(store) = store else {
            return Ok(Self { file: Box::new(MemoryFile::default()), stored: None, length: 0 });
        };
        let (number, file) = store.create_snapshot()?;
        Ok(Self { file, stored: Some((store, number)), length: 0 })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_at(self.length, bytes).and_then(|()| self.file.sync());
        self.length += bytes.len() as u64;
        written.during("write", Path::new("a received snapshot"))
    }

    /// Reads it back, which leaves it durable and shows it to be whole.
    pub(crate) fn load(&mut self, inline: bool) -> Result<Snapshot> {
        let file = std::mem::replace(&mut self.file, Box::new(MemoryFile::default()));
        let Some((store, number)) = &self.stored else {
            return snapshot::read(file, Path::new("a received snapshot"), inline);
        };
        store.directory.sync_entry(Name::Snapshot(*number))?;
        snapshot::read_stored(&store.directory, *number)
    }

    /// Gives the file's number, for a manifest to name.
    pub(crate) fn keep(mut self) -> Option<u64> {
        self.stored.take().map(|(_, number)| number)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Some((store, number)) = &self.stored {
            store.directory.discard(Name::Snapshot(*number));
        }
    }
}

#[derive(Default)]
struct MemoryFile(Mutex<Vec<u8>>);

impl DiskFile for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.lock().len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        io::Read::read(&mut self.0.lock().get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut all = self.0.lock();
        let mut cursor = io::Cursor::new(&mut *all);
        cursor.set_position(offset);
        io::Write::write_all(&mut cursor, bytes)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.lock().resize(size as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
