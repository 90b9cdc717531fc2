//! The manifest names every live file, so that a missing one is noticed.

use super::Result;
use super::codec::{Decoded, Decoder, Undecodable};
use super::directory::{Directory, Name};
use super::frame::{Magic, write_opening};
use crate::model::Zxid;

const MAGIC: Magic = b"ZLTMANIF";

#[derive(Clone)]
pub(super) struct Manifest {
    /// Random. It ties the log to this directory.
    pub(super) store: u64,
    /// The log runs from the oldest base's first segment to this one, which may be unused yet.
    pub(super) last_segment: u64,
    /// The states that recovery can start from, oldest first. There is at least one.
    pub(super) bases: Vec<Base>,
    /// A cluster member's identity and vote. It is empty for a standalone server.
    pub(super) member: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Base {
    /// 0 stands for a fresh tree, which has no file.
    pub(super) snapshot: u64,
    pub(super) zxid: Zxid,
    /// No earlier segment holds anything that the snapshot lacks.
    pub(super) first_segment: u64,
}

impl Manifest {
    pub(super) fn new(store: u64, snapshot: u64, zxid: Zxid) -> Self {
        let bases = vec![Base { snapshot, zxid, first_segment: 1 }];
        Self { store, last_segment: 0, bases, member: Vec::new() }
    }

    pub(super) fn first_segment(&self) -> u64 {
        self.bases.iter().map(|base| base.first_segment).min().unwrap_or(1)
    }

    pub(super) fn newest(&self) -> Base {
        self.bases[self.bases.len() - 1]
    }

    pub(super) fn read(directory: &Directory) -> Result<Self> {
        directory.read(Name::Manifest, 0)?.opening(MAGIC, Self::decode)
    }

    fn decode(input: &mut Decoder) -> Decoded<Self> {
        let (store, last_segment, member) = (input.u64()?, input.u64()?, input.bytes()?.to_vec());
        let count = input.u32()?;
        let base = |_| {
            Ok(Base { snapshot: input.u64()?, zxid: input.i64()?, first_segment: input.u64()? })
        };
        let bases = (0..count).map(base).collect::<Decoded<Vec<_>>>()?;
        if bases.is_empty() {
            Err(Undecodable)
        } else {
            Ok(Self { store, last_segment, bases, member })
        }
    }

    pub(super) fn write(&self, directory: &Directory) -> Result<()> {
        let mut bytes = Vec::new();
        write_opening(&mut bytes, MAGIC, |out| {
            out.u64(self.store).u64(self.last_segment).bytes(&self.member);
            out.u32(self.bases.len() as u32);
            for base in &self.bases {
                out.u64(base.snapshot).i64(base.zxid).u64(base.first_segment);
            }
        });
        directory.replace(Name::Manifest, &bytes)
    }
}
