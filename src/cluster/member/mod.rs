//! What every member does besides Raft: it finds its cluster, keeps in touch with the leader,
//! forwards to it, and serves clients only while that works.

mod forwarding;
mod founding;
mod reports;
mod serving;

pub(super) use founding::Survey;
pub(super) use reports::Contact;
