//! Replication. Consensus is openraft's; this is what it runs on, and what runs on it.
//!
//! A write goes from [Observer](crate::processor::ObserverProcessor) through [`member`] to the
//! [`leader`], whose Prep decides it. openraft replicates it over [`peers`], and [`storage`] logs
//! it and hands it to each member's [Commit](crate::processor::CommitProcessor).

mod driver;
mod handle;
mod leader;
mod member;
mod peers;
mod replica;
mod runtime;
mod settings;
mod storage;
mod types;
mod view;

pub(crate) use driver::Driver;
pub(crate) use handle::{Handle, Hosting, Parts};
pub(crate) use peers::{Links, Route};
use replica::Replica;
pub use settings::Cluster;
pub(crate) use storage::Recovered;
pub use view::MemberStatus;
pub(crate) use view::View;
