//! The writing end of the log.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::directory::Name;
use super::error::During;
use super::seal::{Position, Seal};
use super::segment::{Header, Record, RecordAt, salt};
use super::{EncodedTxns, Result, Store};
use crate::host::{DiskFile, Job};
use crate::model::Zxid;

/// Segments start at this size and grow fourfold, so that a small disk is enough.
const FIRST_SEGMENT_BYTES: u64 = 64 << 10;
const PAGE_BYTES: u64 = 4 << 10;
const KEPT_BUFFER_BYTES: usize = 4 << 20;

pub(super) fn zero_fill(file: &dyn DiskFile, range: Range<u64>) -> io::Result<()> {
    const PIECE: u64 = 16 << 10;
    /// One great flush would hold up the log's.
    const UNSYNCED_BYTES: u64 = 1 << 20;
    let zeros = vec![0; PIECE as usize];
    for offset in range.clone().step_by(PIECE as usize) {
        file.write_at(offset, &zeros[..PIECE.min(range.end - offset) as usize])?;
        if (offset - range.start + PIECE).is_multiple_of(UNSYNCED_BYTES) {
            file.sync()?;
        }
    }
    file.sync()
}

/// After any error the log must be dropped: a failed fsync says nothing of what a second would
/// keep.
pub(crate) struct Log {
    pub(crate) store: Arc<Store>,
    file: Box<dyn DiskFile>,
    /// Where the buffer will be written.
    end: Position,
    /// The size that the segment was made with. It grows past that until the next one is ready.
    size: u64,
    buffer: Vec<u8>,
    zxid: Zxid,
    seal: Box<dyn DiskFile>,
    next: Option<Job<Box<dyn DiskFile>>>,
    /// The offset from which the next segment is prepared.
    prepare_from: u64,
    /// For each segment, the index of its first record.
    starts: Vec<(u64, u64)>,
    /// All that was appended, and found at recovery.
    pub(crate) bytes: u64,
}

impl Log {
    /// Goes on from `end`, making all before it durable and all after it gone. `end` has offset 0
    /// if its segment is not in use yet.
    pub(super) fn resume(
        store: Arc<Store>,
        mut end: Position,
        durable: u64,
        records: &[RecordAt],
        zxid: Zxid,
    ) -> Result<Self> {
        let (directory, name) = (&store.directory, Name::Segment(end.segment));
        let first_size = FIRST_SEGMENT_BYTES.min(store.options.segment_bytes);
        let mut tail = Vec::new();
        let file = if end.offset == 0 {
            Header { store: store.id, segment: end.segment, previous_end: 0 }.encode(&mut tail);
            end.offset = tail.len() as u64;
            store.prepare_segment(end.segment, 0)?
        } else {
            // What was never sealed is written again: a failed fsync can leave it in memory only.
            tail.resize((end.offset - durable) as usize, 0);
            let mut reader =
                crate::host::FileReader { file: directory.open(name, true)?, offset: durable };
            io::Read::read_exact(&mut reader, &mut tail).during("read", &directory.path(name))?;
            reader.file
        };
        let size = end.offset + first_size;
        (file.write_at(end.offset - tail.len() as u64, &tail))
            .and_then(|()| file.truncate(end.offset))
            .and_then(|()| zero_fill(&*file, end.offset..size))
            .during("write", &directory.path(name))?;

        tail.clear();
        Seal { store: store.id, end, zxid }.encode(&mut tail);
        directory.replace(Name::Seal, &tail)?;
        let seal = directory.open(Name::Seal, true)?;
        let (buffer, starts, prepare_from) = (Vec::new(), Vec::new(), size - first_size / 2);
        let mut log = Self {
            store,
            file,
            end,
            size,
            buffer,
            zxid,
            seal,
            next: None,
            prepare_from,
            starts,
            bytes: 0,
        };
        records.iter().for_each(|record| log.note_start(*record));
        Ok(log)
    }

    /// Buffers transactions as a standalone server logs them, and leaves `encoded` empty.
    pub(crate) fn append_txns(&mut self, encoded: &mut EncodedTxns) {
        encoded.drain(|span, txns| {
            let record = Record { term: 0, index: span.first as u64, note: &[], txns };
            self.append(&record, Some(span.last));
        });
    }

    /// `zxid` is that of the record's last transaction, if it has any.
    pub(crate) fn append(&mut self, record: &Record, zxid: Option<Zxid>) -> RecordAt {
        if self.buffer.is_empty() {
            self.roll_if_due();
        }
        let position = Position { offset: self.end.offset + self.buffer.len() as u64, ..self.end };
        record.encode(&mut self.buffer, salt(self.store.id, self.end.segment));
        self.zxid = zxid.unwrap_or(self.zxid);
        let at = RecordAt { index: record.index, position };
        self.note_start(at);
        at
    }

    /// Makes all that was appended durable, with one write and one fsync.
    pub(crate) fn commit(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let (start, length) = (self.end.offset, self.buffer.len() as u64);
        // To write part of a page that is not in memory, the system would first read it.
        let page_end = (start + length).next_multiple_of(PAGE_BYTES);
        if page_end > start.next_multiple_of(PAGE_BYTES) && page_end <= self.size {
            self.buffer.resize((page_end - start) as usize, 0);
        }
        let written = self.file.write_at(start, &self.buffer);
        written.or_else(|cause| self.failed("write", Name::Segment(self.end.segment), cause))?;
        self.end.offset += length;
        self.bytes += length;
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_BUFFER_BYTES);
        // A segment is whole on disk before the next is begun, with or without `fsync`.
        if self.store.options.fsync || self.end.offset >= self.size {
            self.sync_and_seal()?;
        }
        Ok(())
    }

    fn sync_and_seal(&mut self) -> Result<()> {
        self.file
            .sync()
            .or_else(|cause| self.failed("sync", Name::Segment(self.end.segment), cause))?;
        Seal { store: self.store.id, end: self.end, zxid: self.zxid }.encode(&mut self.buffer);
        let sealed = self.seal.write_at(0, &self.buffer);
        self.buffer.clear();
        sealed.or_else(|cause| self.failed("write", Name::Seal, cause))
    }

    fn failed(&self, action: &'static str, name: Name, cause: io::Error) -> Result<()> {
        Err(cause).during(action, &self.store.directory.path(name))
    }

    fn roll_if_due(&mut self) {
        let size = self.size.saturating_mul(4).min(self.store.options.segment_bytes);
        let segment = self.end.segment + 1;
        if self.next.is_none() && self.end.offset >= self.prepare_from {
            let store = self.store.clone();
            self.next = Some(Job::start("segment", store.options.inline, move || {
                store.report("preparing a log segment", store.prepare_segment(segment, size))
            }));
        }
        match self.next.take_if(|job| self.end.offset >= self.size && job.is_done()).map(Job::wait)
        {
            Some(Ok(file)) => {
                let previous_end = self.end.offset;
                Header { store: self.store.id, segment, previous_end }.encode(&mut self.buffer);
                (self.file, self.size) = (file, size);
                (self.end, self.prepare_from) = (Position { segment, offset: 0 }, size / 4);
            }
            Some(Err(_)) => self.prepare_from = self.end.offset + size / 4,
            None => {}
        }
    }

    fn note_start(&mut self, record: RecordAt) {
        while self.starts.pop_if(|&mut (_, first)| first >= record.index).is_some() {}
        if self.starts.last().is_none_or(|&(segment, _)| segment != record.position.segment) {
            self.starts.push((record.position.segment, record.index));
        }
    }

    /// The segment from which the log has every record from `index` on. Ask in rising order.
    pub(crate) fn first_segment_from(&mut self, index: u64) -> u64 {
        let earlier = self.starts.partition_point(|&(_, first)| first <= index);
        self.starts.drain(..earlier.saturating_sub(1));
        self.starts.first().map_or(self.end.segment, |&(segment, _)| segment)
    }

    /// Makes the seal exact, so that even damage to the last record is told from a torn write.
    pub(crate) fn close(mut self) {
        let closed = (self.commit().and_then(|()| self.sync_and_seal())).and_then(|()| {
            self.seal.sync().or_else(|cause| self.failed("sync", Name::Seal, cause))
        });
        if let Err(error) = closed {
            tracing::warn!(%error, "cannot seal the log; nothing acknowledged is lost");
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.next.take().map(Job::wait);
    }
}
