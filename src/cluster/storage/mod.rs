//! openraft's log and state machine, on the same log, snapshots and tree as a standalone server's.

mod entries;
mod machine;
mod notes;
mod recover;
mod snapshots;
mod transfer;
mod writer;

pub(super) use entries::LogStore;
pub(super) use machine::Machine;
pub(super) use notes::{Applied, Identity};
pub(crate) use recover::Recovered;
pub(super) use transfer::{Incoming, Received};
pub(super) use writer::Writer;
