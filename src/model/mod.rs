//! The vocabulary that every other layer speaks.

mod acl;
mod data;
mod error;
mod event;
mod identity;
mod limits;
#[cfg(feature = "cluster")]
mod member;
mod mode;
mod names;
mod operation;
pub(crate) mod path;
mod prefix_map;
mod reply;
mod role;
mod stat;
mod txn;

pub use acl::{Acl, Acls, AuthId, Permission};
pub use data::Data;
pub use error::{Error, Fault, Result};
pub use event::{EventType, SessionState, WatchKinds, WatchedEvent};
pub use identity::{AuthScheme, AuthUser};
pub(crate) use identity::{Authenticator, Identities};
pub use limits::Limits;
#[cfg(feature = "cluster")]
pub use member::Member;
#[cfg(feature = "cluster")]
pub(crate) use member::{Members, bare_host, is_majority, is_wildcard};
pub use mode::{CreateMode, CreateOptions, CreateSequence};
pub use names::Names;
pub use operation::{MembersChange, Operation, WatchList};
pub(crate) use prefix_map::PrefixMap;
pub use reply::Reply;
pub use role::Role;
pub use stat::{SessionId, Stat, Zxid};
pub use txn::{Change, Lifetime, Password, SessionTerms, Txn};
