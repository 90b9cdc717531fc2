//! What every file is made of: a preamble, then frames of a length, a CRC32 and a payload.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use byteorder::{ByteOrder, LE};

use super::codec::{Decoded, Decoder, Encoder};
use super::error::During;
use super::{Result, StorageError};
use crate::host::{DiskFile, FileReader};

const VERSION: u32 = 1;
pub(super) const PREAMBLE_BYTES: usize = 12;
pub(super) const HEADER_BYTES: usize = 8;

pub(super) type Magic = &'static [u8; 8];

fn checksum(salt: u32, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt ^ payload.len() as u32);
    hasher.update(payload);
    hasher.finalize()
}

/// Appends a frame of what `fill` writes, which must not be nothing. It reads back only under the
/// same `salt`.
pub(super) fn write_frame<T>(
    out: &mut Vec<u8>,
    salt: u32,
    fill: impl FnOnce(&mut Encoder) -> T,
) -> T {
    let start = out.len();
    out.extend([0; HEADER_BYTES]);
    let result = fill(&mut Encoder(out));
    let (header, payload) = out[start..].split_at_mut(HEADER_BYTES);
    let length = u32::try_from(payload.len()).expect("limits keep a frame far below 4 GiB");
    LE::write_u32_into(&[length, checksum(salt, payload)], header);
    result
}

/// Appends the start of a file: the preamble and the first frame.
pub(super) fn write_opening(out: &mut Vec<u8>, magic: Magic, fill: impl FnOnce(&mut Encoder)) {
    out.extend(magic);
    Encoder(out).u32(VERSION);
    write_frame(out, 0, fill);
}

/// The payload of the frame that `bytes` start with. `is_likely` spares most checksums in a search.
pub(super) fn whole_frame(
    bytes: &[u8],
    salt: u32,
    is_likely: impl FnOnce(&[u8]) -> bool,
) -> Option<&[u8]> {
    let (header, rest) = bytes.split_at_checked(HEADER_BYTES)?;
    let payload = rest.get(..LE::read_u32(header) as usize).filter(|it| !it.is_empty())?;
    (is_likely(payload) && checksum(salt, payload) == LE::read_u32(&header[4..])).then_some(payload)
}

/// Gives each frame in `bytes` its checksum, under the salt for its number.
#[cfg(all(feature = "testing", feature = "net"))]
pub(super) fn mend_checksums(mut bytes: &mut [u8], salt: impl Fn(u32) -> u32) {
    let mut number = 0;
    while let Some(header) = bytes.split_off_mut(..HEADER_BYTES) {
        // The last frame takes what is left, so that bytes can be removed from it.
        let (payload, rest) = bytes.split_at_mut(bytes.len().min(LE::read_u32(header) as usize));
        LE::write_u32_into(&[payload.len() as u32, checksum(salt(number), payload)], header);
        (bytes, number) = (rest, number + 1);
    }
}

pub(super) struct FrameReader {
    input: BufReader<FileReader>,
    size: u64,
    payload: Vec<u8>,
    pub(super) path: PathBuf,
    /// Where the frame that was read last starts.
    pub(super) start: u64,
    /// Where the last whole frame ends.
    pub(super) end: u64,
}

impl FrameReader {
    pub(super) fn new(file: Box<dyn DiskFile>, path: &Path, offset: u64) -> Result<Self> {
        const READ_AHEAD: u64 = 256 << 10;
        let size = file.size().during("read", path)?;
        let input =
            BufReader::with_capacity(READ_AHEAD.min(size) as usize, FileReader { file, offset });
        Ok(Self { input, size, payload: Vec::new(), path: path.into(), start: offset, end: offset })
    }

    /// Reads `length` bytes from `at`, where the input stands, if the file has them.
    fn fill(&mut self, at: u64, length: usize) -> Result<bool> {
        if at + length as u64 > self.size {
            return Ok(false);
        }
        self.payload.resize(length, 0);
        self.input.read_exact(&mut self.payload).during("read", &self.path).map(|()| true)
    }

    /// Reads the preamble and decodes the first frame.
    pub(super) fn opening<T>(
        &mut self,
        magic: Magic,
        decode: impl FnOnce(&mut Decoder) -> Decoded<T>,
    ) -> Result<T> {
        if !self.fill(0, PREAMBLE_BYTES)? || !self.payload.starts_with(magic) {
            return Err(self.damaged("it does not start as a zoolet file does"));
        }
        match LE::read_u32(&self.payload[magic.len()..]) {
            VERSION => self.end = PREAMBLE_BYTES as u64,
            version => {
                return Err(StorageError::UnknownVersion { path: self.path.clone(), version });
            }
        }
        self.expect(0, decode)
    }

    /// The next payload, or `None` if what comes next is not a whole frame. Then read no further.
    pub(super) fn next(&mut self, salt: u32) -> Result<Option<&[u8]>> {
        self.start = self.end;
        if !self.fill(self.start, HEADER_BYTES)? {
            return Ok(None);
        }
        let (length, crc) = (LE::read_u32(&self.payload), LE::read_u32(&self.payload[4..]));
        let at = self.start + HEADER_BYTES as u64;
        if length == 0 || !self.fill(at, length as usize)? || checksum(salt, &self.payload) != crc {
            return Ok(None);
        }
        self.end = at + u64::from(length);
        Ok(Some(&self.payload))
    }

    /// Decodes the next frame, which must be there.
    pub(super) fn expect<T>(
        &mut self,
        salt: u32,
        decode: impl FnOnce(&mut Decoder) -> Decoded<T>,
    ) -> Result<T> {
        match self.next(salt)?.map(|payload| decode(&mut Decoder(payload))) {
            Some(decoded) => decoded.map_err(|error| self.damaged(error)),
            None => Err(self.damaged("a record is cut off or fails its checksum")),
        }
    }

    /// An error about the frame that was read last.
    pub(super) fn damaged(&self, problem: impl ToString) -> StorageError {
        StorageError::damaged(&self.path, self.start, problem)
    }
}
