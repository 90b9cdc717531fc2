//! Reads records from a file of any size, a window at a time.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use adler2::Adler32;
use byteorder::{BE, ReadBytesExt};

use super::{Result, TransferError};
use crate::model::{self, Limits};
use crate::storage::During;
use crate::wire::Input;

const WINDOW_BYTES: usize = 256 << 10;
/// ZooKeeper reads fields of twice its request limit.
const LARGEST_RECORD_BYTES: usize = 2 * Limits::LARGEST_REQUEST_BYTES;

pub(super) struct Source<'a> {
    path: &'a Path,
    reader: Box<dyn Read + 'a>,
    window: Vec<u8>,
    /// The offset of the window in the content.
    start: u64,
    taken: usize,
    /// The checksum covers the content up to this place in the window.
    summed: usize,
    checksum: Adler32,
}

impl<'a> Source<'a> {
    /// The name in `path` tells how the content is compressed.
    pub(super) fn new(path: &'a Path, file: impl Read + 'a) -> Self {
        let reader: Box<dyn Read> = match path.extension().and_then(|it| it.to_str()) {
            Some("gz") => Box::new(flate2::read::GzDecoder::new(file)),
            Some("snappy") => Box::new(Snappy { file: io::BufReader::new(file), block: None }),
            _ => Box::new(file),
        };
        let checksum = Adler32::new();
        Self { path, reader, window: Vec::new(), start: 0, taken: 0, summed: 0, checksum }
    }

    pub(super) fn offset(&self) -> u64 {
        self.start + self.taken as u64
    }

    pub(super) fn damaged_at(&self, offset: u64, problem: impl ToString) -> TransferError {
        TransferError::Damaged { path: self.path.into(), offset, problem: problem.to_string() }
    }

    pub(super) fn damaged(&self, problem: impl ToString) -> TransferError {
        self.damaged_at(self.offset(), problem)
    }

    /// The Adler-32 of all that has been taken.
    pub(super) fn checksum(&mut self) -> i64 {
        self.checksum.write_slice(&self.window[self.summed..self.taken]);
        self.summed = self.taken;
        self.checksum.checksum().into()
    }

    /// Returns false at the end of the content.
    fn refill(&mut self) -> Result<bool> {
        self.checksum();
        self.window.drain(..self.taken);
        (self.start, self.taken, self.summed) = (self.offset(), 0, 0);
        if self.window.len() >= LARGEST_RECORD_BYTES {
            return Err(self.damaged("a record is longer than 512 MiB"));
        }
        let wanted = self.window.len().max(WINDOW_BYTES) as u64;
        match (&mut self.reader).take(wanted).read_to_end(&mut self.window) {
            Ok(count) => Ok(count > 0),
            Err(error) if error.raw_os_error().is_some() => {
                Ok(Err(error).during("read", self.path)?)
            }
            Err(error) => Err(self.damaged(format_args!("it cannot be uncompressed ({error})"))),
        }
    }

    /// One record, or `None` if the content ends first. `parse` may fail only for want of bytes.
    pub(super) fn try_take<T>(
        &mut self,
        parse: impl Fn(&mut Input<'_>) -> model::Result<T>,
    ) -> Result<Option<T>> {
        loop {
            let mut input = Input(&self.window[self.taken..]);
            if let Ok(record) = parse(&mut input) {
                self.taken = self.window.len() - input.0.len();
                return Ok(Some(record));
            }
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    pub(super) fn take<T>(
        &mut self,
        parse: impl Fn(&mut Input<'_>) -> model::Result<T>,
    ) -> Result<T> {
        self.try_take(parse)?.ok_or_else(|| self.damaged("it ends in the middle of a record"))
    }

    /// How many bytes are left, if that is under `most`.
    pub(super) fn left(&mut self, most: usize) -> Result<usize> {
        while self.window.len() - self.taken < most && self.refill()? {}
        Ok((self.window.len() - self.taken).min(most))
    }

    /// Takes all that is left, and tells whether it is zeros.
    pub(super) fn rest_is_blank(&mut self) -> Result<bool> {
        static ZEROS: [u8; 4096] = [0; 4096];
        loop {
            if !self.window[self.taken..].chunks(ZEROS.len()).all(|part| ZEROS.starts_with(part)) {
                return Ok(false);
            }
            (self.taken, self.summed) = (self.window.len(), self.window.len());
            if !self.refill()? {
                return Ok(true);
            }
        }
    }
}

/// The stream format of snappy-java: a header, then raw blocks behind their lengths.
struct Snappy<R> {
    file: R,
    /// `None` before the header.
    block: Option<io::Cursor<Vec<u8>>>,
}

impl<R: io::BufRead> Snappy<R> {
    fn next_block(&mut self) -> io::Result<Vec<u8>> {
        // Its writer makes blocks of 32 KiB.
        const LARGEST_BYTES: usize = 8 << 20;
        let invalid = |problem: &str| io::Error::new(ErrorKind::InvalidData, problem);
        if self.block.is_none()
            && self.file.read_u128::<BE>()?.to_be_bytes()[..8] != *b"\x82SNAPPY\0"
        {
            return Err(invalid("no snappy header"));
        }
        let (length, mut block) = (self.file.read_u32::<BE>()? as usize, Vec::new());
        (&mut self.file).take(length.min(LARGEST_BYTES) as u64).read_to_end(&mut block)?;
        if block.len() < length || snap::raw::decompress_len(&block)? > LARGEST_BYTES {
            return Err(invalid("a block is cut off or too long"));
        }
        Ok(snap::raw::Decoder::new().decompress_vec(&block)?)
    }
}

impl<R: io::BufRead> Read for Snappy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.block.as_mut().map_or(Ok(0), |block| block.read(buffer))?;
            if count > 0 || buffer.is_empty() || self.file.fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.block = Some(io::Cursor::new(self.next_block()?));
        }
    }
}
