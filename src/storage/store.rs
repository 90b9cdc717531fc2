//! An open data directory: the bookkeeping that the log and the background work share.
//!
//! A file is durable before the manifest names it, and is removed only after the manifest has
//! stopped naming it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::directory::{Directory, Locks, Name};
use super::error::During;
use super::manifest::{Base, Manifest};
use super::{Result, snapshot};
use crate::host::DiskFile;
use crate::model::Fault;
use crate::tree::Frozen;

/// Old segments kept for reuse, which saves filling new ones with zeros.
const RECYCLED_SEGMENTS: usize = 8;

/// How a server keeps its data directory. The defaults suit nearly everyone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StorageOptions {
    /// Whether a write is flushed to disk before it is acknowledged: ZooKeeper's `forceSync`.
    /// Without it a power cut loses the latest writes. Default true.
    pub fsync: bool,
    /// The size that log segments grow to: ZooKeeper's `preAllocSize`. Default 16 MiB.
    pub segment_bytes: u64,
    /// A snapshot is taken once the log has grown by this much and by twice the size of the data.
    /// Default 64 MiB.
    pub snapshot_log_bytes: u64,
    /// Also take one after at most this many transactions: ZooKeeper's `snapCount`. Default none.
    pub snapshot_transactions: Option<u64>,
    /// Snapshots to keep, each with its log. The default, 2, is also the least.
    pub snapshots_kept: usize,
    /// Do background work on the spot, so that a test sees one order of events.
    pub(crate) inline: bool,
}

impl Default for StorageOptions {
    fn default() -> Self {
        Self {
            fsync: true,
            segment_bytes: 16 << 20,
            snapshot_log_bytes: 64 << 20,
            snapshot_transactions: None,
            snapshots_kept: 2,
            inline: false,
        }
    }
}

pub(crate) struct Store {
    pub(super) directory: Directory,
    pub(crate) options: StorageOptions,
    pub(super) id: u64,
    manifest: Mutex<Manifest>,
    next_snapshot: AtomicU64,
    recycled: Mutex<Vec<u64>>,
    /// The latest failure of each kind of background work that has not succeeded since.
    troubles: Mutex<Vec<(&'static str, Fault)>>,
    stopping: AtomicBool,
    _locks: Locks,
}

impl Store {
    pub(super) fn new(
        directory: Directory,
        options: StorageOptions,
        manifest: Manifest,
        locks: Locks,
    ) -> Arc<Self> {
        Arc::new(Self {
            directory,
            options,
            id: manifest.store,
            next_snapshot: AtomicU64::new(manifest.newest().snapshot + 1),
            manifest: Mutex::new(manifest),
            recycled: Mutex::default(),
            troubles: Mutex::default(),
            stopping: AtomicBool::new(false),
            _locks: locks,
        })
    }

    pub(super) fn update_manifest(&self, change: impl FnOnce(&mut Manifest)) -> Result<()> {
        let mut manifest = self.manifest.lock();
        let mut changed = manifest.clone();
        change(&mut changed);
        changed.write(&self.directory)?;
        *manifest = changed;
        Ok(())
    }

    /// Makes a segment ready for use. Overwriting a file's blocks syncs faster than growing it.
    pub(super) fn prepare_segment(&self, segment: u64, size: u64) -> Result<Box<dyn DiskFile>> {
        let (disk, name) = (&self.directory.disk, Name::Segment(segment));
        let path = self.directory.path(name);
        // Renamed under the lock, or a purge could find the old name and claim it again.
        let rename = |old| disk.rename(&self.directory.path(Name::Segment(old)), &path);
        let recycled = self.recycled.lock().pop().map(rename);
        let file = match recycled {
            Some(renamed) => {
                renamed.during("make", &path).and_then(|()| self.directory.open(name, true))?
            }
            None => disk.create(&path).during("create", &path)?,
        };
        let filled = file.size().and_then(|start| super::log::zero_fill(&*file, start..size));
        if filled.is_err() {
            // Give the room back, but keep the name: an earlier try may have reached the manifest.
            let _ = file.truncate(0);
        }
        filled.during("write", &path)?;
        self.directory.sync_entry(name)?;
        self.update_manifest(|manifest| manifest.last_segment = segment).map(|()| file)
    }

    /// Writes a snapshot and purges what it makes needless.
    pub(crate) fn add_snapshot(
        &self,
        state: Frozen,
        note: &[u8],
        first_segment: u64,
    ) -> Result<()> {
        let zxid = state.zxid;
        let snapshot = self.write_snapshot(state, note)?;
        self.update_manifest(|manifest| {
            manifest.bases.push(Base { snapshot, zxid, first_segment });
            let surplus = manifest.bases.len().saturating_sub(self.options.snapshots_kept.max(2));
            manifest.bases.drain(..surplus);
        })?;
        tracing::debug!(snapshot, zxid, "snapshot written");
        self.unused(false)?.into_iter().for_each(|name| self.directory.discard_gently(name));
        Ok(())
    }

    /// Writes a snapshot durably, and returns its number. The manifest has yet to name it.
    pub(crate) fn write_snapshot(&self, state: Frozen, note: &[u8]) -> Result<u64> {
        let (snapshot, file) = self.create_snapshot()?;
        let name = Name::Snapshot(snapshot);
        snapshot::write(&*file, &self.directory.path(name), state, note, &self.stopping)
            .and_then(|()| self.directory.sync_entry(name))
            .inspect_err(|_| self.directory.discard(name))
            .map(|()| snapshot)
    }

    pub(super) fn create_snapshot(&self) -> Result<(u64, Box<dyn DiskFile>)> {
        let snapshot = self.next_snapshot.fetch_add(1, Ordering::Relaxed);
        let path = self.directory.path(Name::Snapshot(snapshot));
        Ok((snapshot, self.directory.disk.create(&path).during("create", &path)?))
    }

    /// Removes the [unused](Self::unused) files.
    pub(super) fn purge(&self, all: bool) -> Result<()> {
        self.unused(all)?.into_iter().for_each(|name| self.directory.discard(name));
        Ok(())
    }

    /// The files that the manifest does not name, less those kept for reuse. Newer ones may be in
    /// the making, and count only if `all` is set.
    fn unused(&self, all: bool) -> Result<Vec<Name>> {
        let manifest = self.manifest.lock().clone();
        let mut recycled = self.recycled.lock();
        let mut unused = self.directory.names()?;
        unused.retain(|&name| match name {
            Name::Segment(segment) if recycled.contains(&segment) => false,
            Name::Segment(segment) if segment < manifest.first_segment() => {
                let keeps = !all && recycled.len() < RECYCLED_SEGMENTS;
                recycled.extend(keeps.then_some(segment));
                !keeps
            }
            Name::Segment(segment) => all && segment > manifest.last_segment,
            Name::Snapshot(snapshot) => {
                (all || snapshot < manifest.newest().snapshot)
                    && manifest.bases.iter().all(|base| base.snapshot != snapshot)
            }
            Name::Manifest | Name::Seal => false,
        });
        Ok(unused)
    }

    /// Notes how background work of this kind went.
    pub(crate) fn report<T>(&self, work: &'static str, result: Result<T>) -> Result<T, Fault> {
        let result = result.map_err(|error| Fault::new(format_args!("{work} failed: {error}")));
        let mut troubles = self.troubles.lock();
        troubles.retain(|(other, _)| *other != work);
        if let (Err(error), false) = (&result, self.stopping.load(Ordering::Relaxed)) {
            tracing::warn!(%error, "background work failed and will be tried again");
            troubles.push((work, error.clone()));
        }
        result
    }

    pub(crate) fn trouble(&self) -> Option<Fault> {
        self.troubles.lock().last().map(|(_, fault)| fault.clone())
    }

    /// Cuts short any snapshot that is being written.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }
}
