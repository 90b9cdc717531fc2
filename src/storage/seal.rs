//! The seal says how far the log is known to be durable, which tells damage from a torn write.
//!
//! It is written after each fsync and before the acknowledgement, and is not synced itself: it may
//! lag after a power cut, but it never claims too much. It has a file of its own so that cutting
//! the log short does not take the evidence along.

use super::Result;
use super::directory::{Directory, Name};
use super::frame::{Magic, write_opening};
use crate::model::Zxid;

const MAGIC: Magic = b"ZLT-SEAL";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(super) segment: u64,
    pub(super) offset: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Seal {
    pub(super) store: u64,
    pub(super) end: Position,
    /// The last transaction before `end`, for saying what a salvage has lost.
    pub(super) zxid: Zxid,
}

impl Seal {
    pub(super) fn read(directory: &Directory) -> Result<Self> {
        directory.read(Name::Seal, 0)?.opening(MAGIC, |input| {
            let store = input.u64()?;
            let end = Position { segment: input.u64()?, offset: input.u64()? };
            Ok(Self { store, end, zxid: input.i64()? })
        })
    }

    pub(super) fn encode(&self, bytes: &mut Vec<u8>) {
        write_opening(bytes, MAGIC, |out| {
            out.u64(self.store).u64(self.end.segment).u64(self.end.offset).i64(self.zxid);
        });
    }
}
