//! One file of the log: a header, then records, then zeros or the remains of an earlier use.

use super::codec::{Decoded, Decoder};
use super::directory::{Directory, Name};
use super::frame::{FrameReader, HEADER_BYTES, Magic, PREAMBLE_BYTES, write_frame, write_opening};
use super::seal::Position;
use super::{Result, StorageError};

const MAGIC: Magic = b"ZLT--LOG";

/// A segment is in use from the moment that it has a header with its own number.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) store: u64,
    pub(super) segment: u64,
    /// Where the segment before this one ends, so that a loss there is noticed.
    pub(super) previous_end: u64,
}

impl Header {
    pub(super) const BYTES: usize = PREAMBLE_BYTES + HEADER_BYTES + 3 * size_of::<u64>();

    pub(super) fn encode(&self, bytes: &mut Vec<u8>) {
        write_opening(bytes, MAGIC, |out| {
            out.u64(self.store).u64(self.segment).u64(self.previous_end);
        });
    }

    /// Opens a segment. There is no header if it has none, or one from an earlier use.
    pub(super) fn read(directory: &Directory, segment: u64) -> Result<(Option<Self>, FrameReader)> {
        let mut reader = directory.read(Name::Segment(segment), 0)?;
        let header = reader.opening(MAGIC, |input| {
            Ok(Self { store: input.u64()?, segment: input.u64()?, previous_end: input.u64()? })
        });
        match header {
            Err(error @ StorageError::Io { .. }) => Err(error),
            header => Ok((header.ok().filter(|header| header.segment == segment), reader)),
        }
    }
}

/// Makes the checksums of each segment its own, so that no old record, and no node's data that
/// looks like a record, is taken for a new one.
pub(super) fn salt(store: u64, segment: u64) -> u32 {
    crc32fast::hash([store.to_le_bytes(), segment.to_le_bytes()].as_flattened())
}

/// A batch of transactions. A record replaces every earlier one whose index is not below its own.
///
/// A standalone server writes term 0, the first zxid as the index, and no note.
pub(crate) struct Record<'a> {
    pub(crate) term: u64,
    pub(crate) index: u64,
    /// What the cluster needs to know besides.
    pub(crate) note: &'a [u8],
    /// Encoded one after another.
    pub(crate) txns: &'a [u8],
}

impl<'a> Record<'a> {
    pub(super) fn decode(input: &mut Decoder<'a>) -> Decoded<Self> {
        Ok(Self { term: input.u64()?, index: input.u64()?, note: input.bytes()?, txns: input.0 })
    }

    /// Whether it has the form that a standalone server writes.
    pub(super) fn is_standalone(&self) -> bool {
        (self.term, self.note.len()) == (0, 0)
            && self.index > 0
            && self.txns.starts_with(&self.index.to_le_bytes())
    }

    pub(super) fn encode(&self, bytes: &mut Vec<u8>, salt: u32) {
        write_frame(bytes, salt, |out| {
            out.u64(self.term).u64(self.index).bytes(self.note).0.extend_from_slice(self.txns);
        });
    }
}

/// Where a record is.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(test, derive(Default))]
pub(crate) struct RecordAt {
    pub(crate) index: u64,
    pub(super) position: Position,
}

/// Adds the whole records that `reader` has next to `records`, dropping those that they replace.
pub(super) fn scan(
    reader: &mut FrameReader,
    store: u64,
    segment: u64,
    records: &mut Vec<RecordAt>,
) -> Result<()> {
    let salt = salt(store, segment);
    while let Some(payload) = reader.next(salt)? {
        let index = Record::decode(&mut Decoder(payload)).map(|record| record.index);
        let index = index.map_err(|error| reader.damaged(error))?;
        while records.pop_if(|earlier| earlier.index >= index).is_some() {}
        records.push(RecordAt { index, position: Position { segment, offset: reader.start } });
    }
    Ok(())
}

/// Reads records whose places are known. It is quickest when each follows the last.
pub(super) struct RecordReader<'a> {
    directory: &'a Directory,
    store: u64,
    /// With its segment's number and salt.
    open: Option<(FrameReader, u64, u32)>,
}

impl<'a> RecordReader<'a> {
    pub(super) fn new(directory: &'a Directory, store: u64) -> Self {
        Self { directory, store, open: None }
    }

    /// An error from `visit` is reported as damage at the record.
    pub(super) fn read(
        &mut self,
        record: &RecordAt,
        visit: impl FnOnce(Record) -> Result<(), String>,
    ) -> Result<()> {
        let Position { segment, offset } = record.position;
        let (reader, _, salt) = match &mut self.open {
            Some(open) if (open.1, open.0.end) == (segment, offset) => open,
            other => {
                let reader = self.directory.read(Name::Segment(segment), offset)?;
                other.insert((reader, segment, salt(self.store, segment)))
            }
        };
        let visited = reader.expect(*salt, |input| Record::decode(input).map(visit))?;
        visited.map_err(|problem| reader.damaged(problem))
    }

    pub(super) fn read_all(
        mut self,
        records: &[RecordAt],
        mut visit: impl FnMut(Record) -> Result<(), String>,
    ) -> Result<()> {
        records.iter().try_for_each(|record| self.read(record, &mut visit))
    }
}
