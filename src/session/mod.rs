//! The side of sessions that is local to one server: who is attached, what they watch, what is
//! waiting for them, and when they time out.

mod attachment;
mod budget;
mod leases;
mod mailbox;
mod watches;

pub(crate) use attachment::Attachment;
pub(crate) use budget::Budget;
pub(crate) use leases::Leases;
pub(crate) use mailbox::{Letter, Mailbox, Slot, Wakeups};
pub(crate) use watches::Watches;
