//! Copies what is intact in a damaged directory to a new one.

use std::ops::RangeInclusive;

use super::codec::Decoder;
use super::directory::{Directory, Name};
use super::manifest::Manifest;
use super::recovery::replay;
use super::seal::Seal;
use super::segment::{self, Header, RecordAt};
use super::{DataDir, Result, snapshot};
use crate::model::Zxid;
use crate::tree::Tree;

/// What [`DataDir::salvage`] kept and lost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvage {
    /// The new directory holds the exact state after this transaction.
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
    /// Nothing after a hole in the log is kept, because it may depend on what was in the hole.
    pub fn salvage(&self, target: impl Into<DataDir>) -> Result<Salvage> {
        let (target, directory) = (target.into(), self.directory());
        target.check_empty()?;
        let _locks = self.lock_existing()?;
        let names = directory.names()?;
        let (manifest, seal) = (Manifest::read(&directory).ok(), Seal::read(&directory).ok());

        let load = |name: &Name| {
            let file =
                directory.open(*name, false).ok().filter(|_| matches!(name, Name::Snapshot(_)))?;
            snapshot::read(file, &directory.path(*name)).ok().map(|snapshot| snapshot.tree)
        };
        let mut tree: Tree = names.iter().rev().find_map(load).unwrap_or_default();
        let (store, records) = intact_records(&directory, &names);
        let mut written =
            manifest.map_or(0, |it| it.newest().zxid).max(seal.map_or(0, |it| it.zxid));
        segment::read_records(
            &directory,
            store,
            &records[records.len().saturating_sub(1)..],
            |last| {
                let zxids = Decoder(last.txns).txns().map_while(Result::ok).map(|txn| txn.zxid);
                written = zxids.fold(written, Zxid::max);
                Ok(())
            },
        )?;
        match replay(&directory, store, &mut tree, &records, |_| {}) {
            Err(error) if tree.is_broken() => return Err(error),
            // Any other error is the hole that the report is about.
            _ => {}
        }
        let kept_through = tree.zxid();
        target.seed(tree)?;
        let lost = (written > kept_through).then(|| kept_through + 1..=written);
        Ok(Salvage { kept_through, lost, is_certain: seal.is_some() })
    }
}

/// The store's id, and each segment's records up to its first fault.
fn intact_records(directory: &Directory, names: &[Name]) -> (u64, Vec<RecordAt>) {
    let (mut store, mut records) = (0, Vec::new());
    for &name in names {
        if let Name::Segment(segment) = name
            && let Ok((Some(header), mut reader)) = Header::read(directory, segment)
        {
            store = header.store;
            let _ = segment::scan(&mut reader, store, segment, &mut records);
        }
    }
    (store, records)
}
