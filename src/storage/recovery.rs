//! Reads a data directory back. No file is changed until all that is needed has been found whole.

use std::sync::Arc;

use super::directory::{Directory, Locks, Name};
use super::manifest::{Base, Manifest};
use super::replay::replay;
use super::seal::{Position, Seal};
use super::segment::{self, Header, Record, RecordAt, RecordReader};
use super::snapshot::{self, Snapshot};
use super::{DataDir, Log, Result, StorageError, StorageOptions, Store};
use crate::host::Random;
use crate::model::Zxid;
use crate::tree::Tree;

/// A locked directory whose manifest has been read.
pub(crate) struct Recovery {
    pub(super) directory: Directory,
    pub(super) manifest: Manifest,
    pub(super) seal: Option<Seal>,
    locks: Locks,
}

/// The log from one base on.
pub(crate) struct Scan {
    pub(crate) records: Vec<RecordAt>,
    end: Position,
    bytes: u64,
}

impl Recovery {
    /// Opens the directory, making it first if it has no data.
    pub(crate) fn open_or_create(
        dir: &DataDir,
        options: &StorageOptions,
        random: &dyn Random,
    ) -> Result<Self> {
        let mut directory = dir.directory();
        directory.inline |= options.inline;
        dir.refuse_zookeeper_files()?;
        let locks = directory.lock()?;
        if directory.names()?.is_empty() {
            Manifest::new(dir.new_store_id(random)?, 0, 0).write(&directory)?;
        }
        Self::read(directory, locks)
    }

    pub(super) fn read(directory: Directory, locks: Locks) -> Result<Self> {
        let manifest = Manifest::read(&directory)?;
        let seal = match Seal::read(&directory) {
            Ok(seal) if seal.store != manifest.store => {
                let problem = "it belongs to another data directory";
                return Err(StorageError::damaged(&directory.path(Name::Seal), 0, problem));
            }
            Ok(seal) => Some(seal),
            Err(error @ StorageError::Io { .. }) => return Err(error),
            Err(_) => None,
        };
        Ok(Self { directory, manifest, seal, locks })
    }

    pub(crate) fn member(&self) -> &[u8] {
        &self.manifest.member
    }

    /// The newest snapshot that can be read, and the log that follows it.
    pub(crate) fn load(&mut self) -> Result<(Snapshot, Scan)> {
        let mut newest_error = None;
        for (place, base) in self.manifest.bases.iter().copied().enumerate().rev() {
            match self.load_base(base) {
                Ok(snapshot) => {
                    let scan = self.scan(base)?.beyond(&snapshot);
                    if let Some(error) = newest_error {
                        tracing::warn!(%error, "using an older snapshot and its log instead");
                    }
                    self.manifest.bases.truncate(place + 1);
                    return Ok((snapshot, scan));
                }
                Err(error) => newest_error = newest_error.or(Some(error)),
            }
        }
        Err(newest_error.unwrap_or(StorageError::NoData { path: self.directory.data.clone() }))
    }

    /// The state at the end of the log.
    pub(super) fn load_tree(&mut self) -> Result<Tree> {
        let (Snapshot { mut tree, .. }, scan) = self.load()?;
        self.replay(&mut tree, &scan)?;
        Ok(tree)
    }

    /// Fails if the directory is a cluster member's.
    pub(crate) fn check_standalone(&self) -> Result<()> {
        if self.member().is_empty() {
            Ok(())
        } else {
            Err(StorageError::ClusterMember { path: self.directory.data.clone() })
        }
    }

    pub(super) fn load_base(&self, base: Base) -> Result<Snapshot> {
        if base.snapshot == 0 {
            return Ok(Snapshot::default());
        }
        let snapshot = snapshot::read_stored(&self.directory, base.snapshot)?;
        if snapshot.tree.zxid() != base.zxid {
            let path = self.directory.path(Name::Snapshot(base.snapshot));
            let problem = "it is not the one that the manifest names";
            return Err(StorageError::damaged(&path, 0, problem));
        }
        Ok(snapshot)
    }

    pub(super) fn scan(&self, base: Base) -> Result<Scan> {
        let end = Position { segment: base.first_segment, offset: 0 };
        let mut scan = Scan { records: Vec::new(), end, bytes: 0 };
        for segment in base.first_segment..=self.manifest.last_segment {
            let (Some(header), mut reader) = Header::read(&self.directory, segment)? else {
                continue;
            };
            if header.store != self.manifest.store {
                return Err(reader.damaged("it belongs to another data directory"));
            }
            if segment > base.first_segment {
                scan.reaches(Position { segment: segment - 1, offset: header.previous_end }, self)?;
            }
            segment::scan(&mut reader, header.store, segment, &mut scan.records)?;
            scan.end = Position { segment, offset: reader.end };
            scan.bytes += reader.end;
        }
        match self.seal {
            Some(seal) if seal.end.segment > self.manifest.last_segment => {
                let manifest = self.directory.path(Name::Manifest);
                Err(StorageError::damaged(&manifest, 0, "it is older than the log"))
            }
            Some(seal) => scan.reaches(seal.end, self).map(|()| scan),
            None => Ok(scan),
        }
    }

    pub(crate) fn read_records(
        &self,
        records: &[RecordAt],
        visit: impl FnMut(Record) -> Result<(), String>,
    ) -> Result<()> {
        RecordReader::new(&self.directory, self.manifest.store).read_all(records, visit)
    }

    /// Brings `tree` to the end of the log.
    pub(crate) fn replay(&self, tree: &mut Tree, scan: &Scan) -> Result<()> {
        let (is_standalone, covered) = (self.member().is_empty(), tree.zxid());
        replay(&self.directory, self.manifest.store, &scan.records, (tree, covered), |record| {
            // Under a wrong index, a record written later would replace this one.
            if is_standalone && !record.is_standalone() {
                return Err("a record's index is not its first zxid".into());
            }
            Ok(())
        })
    }

    /// Drops any torn tail and any file that is not in use, and opens the log for writing.
    pub(crate) fn resume(self, scan: &Scan, zxid: Zxid, options: StorageOptions) -> Result<Log> {
        if self.seal.is_none() && !scan.records.is_empty() {
            let path = self.directory.path(Name::Seal);
            tracing::warn!(
                path = &*path.to_string_lossy(),
                "the seal cannot be read, so the log is taken as it is"
            );
        }
        // What was read may be in memory only, if the last run ended in the middle of a step.
        self.directory.sync_entry(Name::Segment(scan.end.segment))?;
        let store = Store::new(self.directory, options, self.manifest, self.locks);
        if scan.end.offset > 0 {
            store.update_manifest(|manifest| manifest.last_segment = scan.end.segment)?;
            store.purge(true)?;
        }
        let sealed = self.seal.map(|seal| seal.end).filter(|end| end.segment == scan.end.segment);
        let durable = sealed.map_or(0, |end| end.offset);
        let mut log = Log::resume(Arc::clone(&store), scan.end, durable, &scan.records, zxid)?;
        log.bytes = scan.bytes;
        Ok(log)
    }
}

impl Scan {
    pub(super) fn beyond(mut self, snapshot: &Snapshot) -> Self {
        self.records.retain(|record| !snapshot.covers(record));
        self
    }

    /// Fails unless the records found so far reach a place that is known to have been durable.
    fn reaches(&self, durable: Position, recovery: &Recovery) -> Result<()> {
        if self.end >= durable {
            return Ok(());
        }
        // A later segment in use shows that the one here was left whole, unless it never began.
        let Position { segment, offset } = match self.end {
            end if end.segment < durable.segment && end.offset > 0 => {
                Position { segment: end.segment + 1, offset: 0 }
            }
            end => end,
        };
        let path = recovery.directory.path(Name::Segment(segment));
        let problem = "acknowledged records are cut off or fail their checksum";
        Err(StorageError::damaged(&path, offset, problem))
    }
}
