//! Brings a tree forward through the log. Records are read and decoded ahead, on another thread.

use super::codec::Decoder;
use super::directory::{Directory, Name};
use super::seal::Position;
use super::segment::{Record, RecordAt, RecordReader};
use super::{Result, StorageError};
use crate::host::try_for_each_ahead;
use crate::model::{Txn, Zxid};
use crate::tree::{Tree, WARMED_AT_ONCE};

const RUN_BYTES: usize = 128 << 10;

/// The transactions of a few records, each with its record's place.
#[derive(Default)]
struct Run {
    txns: Vec<(Txn, Position)>,
    /// What cut it short. The transactions before that are sound.
    error: Option<StorageError>,
}

/// Applies the transactions in `records` that come after `covered`, up to the first error. An error
/// from `check` is reported as damage at that record.
pub(super) fn replay(
    directory: &Directory,
    store: u64,
    mut records: &[RecordAt],
    (tree, covered): (&mut Tree, Zxid),
    mut check: impl FnMut(&Record) -> Result<(), String> + Send,
) -> Result<()> {
    let mut reader = RecordReader::new(directory, store);
    let runs = std::iter::from_fn(move || {
        records.first()?;
        let (mut run, mut bytes) = (Run::default(), 0);
        while bytes < RUN_BYTES
            && let Some(at) = records.split_off_first()
        {
            let read = reader.read(at, |record| {
                check(&record)?;
                bytes += record.txns.len() + size_of::<Record>();
                for txn in Decoder(record.txns).txns() {
                    let txn = txn.map_err(|error| error.to_string())?;
                    if txn.zxid > covered {
                        run.txns.push((txn, at.position));
                    }
                }
                Ok(())
            });
            if let Err(error) = read {
                (run.error, records) = (Some(error), &[]);
            }
        }
        Some(run)
    });
    try_for_each_ahead("read", directory.inline, runs, |run| run.apply(tree, directory))
}

impl Run {
    fn apply(self, tree: &mut Tree, directory: &Directory) -> Result<()> {
        for txns in self.txns.chunks(WARMED_AT_ONCE) {
            tree.warm(txns.iter().flat_map(|(txn, _)| txn.change.paths()));
            for (txn, Position { segment, offset }) in txns {
                tree.apply(txn, &mut ()).map_err(|error| {
                    StorageError::damaged(&directory.path(Name::Segment(*segment)), *offset, error)
                })?;
            }
        }
        self.error.map_or(Ok(()), Err)
    }
}
