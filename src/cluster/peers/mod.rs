//! How members talk: messages, calls over them, and the sockets that carry them.

mod addresses;
mod calls;
mod dispatch;
mod link;
mod links;
mod message;
mod network;

pub(super) use calls::Calls;
pub(crate) use calls::Route;
#[cfg(feature = "testing")]
pub(super) use link::largest_frame;
pub(crate) use links::Links;
pub(super) use message::{Answer, Call, CallError, Forwarded, Report, Standing};
pub(super) use network::{APPENDS_IN_FLIGHT, Network};
