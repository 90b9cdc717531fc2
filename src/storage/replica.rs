//! What only a cluster member asks of its storage.

use super::backup::cut_ties;
use super::directory::Name;
use super::manifest::Base;
use super::replay::replay;
use super::segment::{Record, RecordAt, RecordReader};
use super::{DataDir, Recovery, Result, StorageError, Store};
use crate::model::Zxid;
use crate::tree::Tree;

impl Store {
    /// Makes a member's identity and vote durable.
    pub(crate) fn set_member(&self, member: Vec<u8>) -> Result<()> {
        self.update_manifest(|manifest| manifest.member = member)
    }

    /// Makes a snapshot the only base, since the log does not lead up to it.
    pub(crate) fn rebase(
        &self,
        snapshot: u64,
        zxid: Zxid,
        first_segment: u64,
        member: Vec<u8>,
    ) -> Result<()> {
        let bases = vec![Base { snapshot, zxid, first_segment }];
        self.update_manifest(|manifest| (manifest.bases, manifest.member) = (bases, member))?;
        self.purge(false)
    }

    pub(crate) fn read_records(
        &self,
        records: &[RecordAt],
        visit: impl FnMut(Record) -> Result<(), String>,
    ) -> Result<()> {
        RecordReader::new(&self.directory, self.id).read_all(records, visit)
    }
}

impl Recovery {
    /// Applies `records`, which follow `tree` exactly. `check` sees each of them first.
    pub(crate) fn apply_records(
        &self,
        records: &[RecordAt],
        tree: &mut Tree,
        check: impl FnMut(&Record) -> Result<(), String> + Send,
    ) -> Result<()> {
        replay(&self.directory, self.manifest.store, records, (tree, 0), check)
    }

    /// An error about the manifest's or the snapshot's note.
    pub(crate) fn damaged(&self, problem: impl ToString) -> StorageError {
        StorageError::damaged(&self.directory.path(Name::Manifest), 0, problem)
    }
}

impl DataDir {
    /// Copies a surviving member's data to an empty `target`, from which a standalone server or a
    /// new cluster can start. This directory is not changed. Returns the last zxid that it held.
    ///
    /// It is for when a quorum is lost for good: writes that this member had not received are lost.
    /// So every session is closed, and zxids go on from far ahead, which keeps fencing tokens safe.
    pub fn rebuild(&self, target: impl Into<DataDir>) -> Result<Zxid> {
        let target = target.into();
        target.check_empty()?;
        let mut recovery = Recovery::read(self.directory(), self.lock_existing()?)?;
        let mut tree = recovery.load_tree()?;
        let kept = tree.zxid();
        cut_ties(&mut tree, kept).map_err(|error| recovery.damaged(error))?;
        target.seed(tree).map(|()| kept)
    }
}
