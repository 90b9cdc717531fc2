//! Copies what is intact in a damaged directory to a new one.

use std::io::Read;
use std::ops::RangeInclusive;

use super::backup::cut_ties;
use super::codec::Decoder;
use super::directory::{Directory, Name};
use super::frame::{HEADER_BYTES, whole_frame};
use super::manifest::Manifest;
use super::replay::replay;
use super::seal::{Position, Seal};
use super::segment::{Header, Record, RecordAt, salt};
use super::{DataDir, Result, StorageError, snapshot};
use crate::host::FileReader;
use crate::model::Zxid;

/// What [`DataDir::salvage`] kept and lost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvage {
    /// The new directory holds the state after this transaction.
    pub kept_through: Zxid,
    /// Later transactions that the old directory shows to have been written.
    pub lost: Option<RangeInclusive<Zxid>>,
    /// Whether the old directory's seal could be read. If not, more may be lost than `lost` says.
    pub is_certain: bool,
}

impl DataDir {
    /// Writes the latest state that can be rebuilt from this directory to an empty `target`, and
    /// says what is lost. This directory is not changed.
    ///
    /// Nothing after a hole that no snapshot covers is kept, because it may depend on what was
    /// there. If writes are lost, or the directory is a cluster member's, sessions and zxids are
    /// treated as in a [`restore`](Self::restore).
    pub fn salvage(&self, target: impl Into<DataDir>) -> Result<Salvage> {
        let (target, directory) = (target.into(), self.directory());
        target.check_empty()?;
        let _locks = self.lock_existing()?;
        let names = directory.names()?;
        let (manifest, seal) = (Manifest::read(&directory).ok(), Seal::read(&directory).ok());

        let load = |name: &Name| match *name {
            Name::Snapshot(number) => snapshot::read_stored(&directory, number).ok(),
            _ => None,
        };
        let state = names.iter().rev().find_map(load).unwrap_or_default();
        let header = |segment| Header::read(&directory, segment).ok()?.0;
        // What is left of a segment that the manifest has dropped may be from a discarded history.
        let segments = Vec::from_iter(names.iter().filter_map(|&name| match (name, &manifest) {
            (Name::Segment(it), Some(manifest)) => (it <= manifest.last_segment).then_some(it),
            (Name::Segment(it), None) => header(it).map(|_| it),
            _ => None,
        }));
        let store = manifest
            .as_ref()
            .map(|it| it.store)
            .or(seal.map(|it| it.store))
            .or_else(|| Some(header(*segments.last()?)?.store))
            .unwrap_or_default();
        let mut found = Vec::new();
        segments.iter().for_each(|&segment| find_records(&directory, store, segment, &mut found));
        found.retain(|(record, _)| !state.covers(record));
        let mut tree = state.tree;
        let is_member = manifest.as_ref().is_some_and(|it| !it.member.is_empty());
        let written = found
            .iter()
            .map(|&(_, zxid)| zxid)
            .chain(manifest.map(|it| it.newest().zxid))
            .chain(seal.map(|it| it.zxid))
            .fold(0, Zxid::max);
        let snapshot_zxid = tree.zxid();
        found.retain(|&(_, zxid)| zxid > snapshot_zxid);
        let records = Vec::from_iter(found.into_iter().map(|(record, _)| record));
        match replay(&directory, store, &records, (&mut tree, snapshot_zxid), |_| Ok(())) {
            Err(error) if tree.is_broken() => return Err(error),
            // Any other error is the hole that the report is about.
            _ => {}
        }
        let kept_through = tree.zxid();
        let lost = (written > kept_through).then(|| kept_through + 1..=written);
        if lost.is_some() || is_member {
            cut_ties(&mut tree, written)
                .map_err(|error| StorageError::damaged(self.path(), 0, error))?;
        }
        target.seed(tree)?;
        Ok(Salvage { kept_through, lost, is_certain: seal.is_some() })
    }
}

/// Adds the segment's whole records, each with its last zxid, wherever they are. A fault does not
/// end the search, since a snapshot may cover it.
fn find_records(
    directory: &Directory,
    store: u64,
    segment: u64,
    found: &mut Vec<(RecordAt, Zxid)>,
) {
    let (bytes, salt) = (readable_bytes(directory, segment), salt(store, segment));
    let (mut offset, mut is_searching) = (Header::BYTES, false);
    while let Some(rest) = bytes.get(offset..) {
        let is_likely = |payload: &[u8]| {
            !is_searching
                || Record::decode(&mut Decoder(payload)).is_ok_and(|it| it.is_standalone())
        };
        let payload = whole_frame(rest, salt, is_likely);
        let record = payload.and_then(|payload| Record::decode(&mut Decoder(payload)).ok());
        is_searching = record.is_none();
        let Some((payload, Record { index, txns, .. })) = payload.zip(record) else {
            offset += 1;
            continue;
        };
        let zxid = Decoder(txns).txns().map_while(Result::ok).last().map_or(0, |txn| txn.zxid);
        while found.pop_if(|(earlier, _)| earlier.index >= index).is_some() {}
        let position = Position { segment, offset: offset as u64 };
        found.push((RecordAt { index, position }, zxid));
        offset += HEADER_BYTES + payload.len();
    }
}

/// The segment's bytes, with zeros for those that cannot be read.
fn readable_bytes(directory: &Directory, segment: u64) -> Vec<u8> {
    const PAGE: usize = 4096;
    let Ok(file) = directory.open(Name::Segment(segment), false) else { return Vec::new() };
    let mut bytes = vec![0; file.size().unwrap_or(0) as usize];
    let mut reader = FileReader { file, offset: 0 };
    for (number, page) in bytes.chunks_mut(PAGE).enumerate() {
        reader.offset = (number * PAGE) as u64;
        reader.read_exact(page).unwrap_or_else(|_| page.fill(0));
    }
    bytes
}
