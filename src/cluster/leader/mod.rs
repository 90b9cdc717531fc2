//! What only the leader does: it decides every write, and keeps Raft's members as they should be.

mod intake;
mod reign;
mod roster;

pub(super) use intake::Intake;
pub(super) use roster::Roster;
