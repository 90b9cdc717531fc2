//! Transactions: writes that have been decided.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;

use super::{Acls, Data, SessionId, Zxid};

/// A write that needs no further decision. It is what the log stores and the tree applies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Txn {
    /// One more than that of the transaction before.
    pub zxid: Zxid,
    /// When it was decided, in milliseconds since the Unix epoch.
    pub time: i64,
    /// The session that it belongs to. It is 0 when the server reaps a node.
    pub session: SessionId,
    /// Its effect.
    pub change: Change,
}

/// The effect of a transaction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the node's new properties")]
pub enum Change {
    /// No effect: a write that was refused, or a check that held.
    Nothing,
    /// A node is created. The path is final and the ACL is expanded.
    Create { path: Arc<str>, data: Data, acls: Acls, lifetime: Lifetime },
    /// A node is deleted.
    Delete { path: Arc<str> },
    /// A node's data is set.
    SetData { path: Arc<str>, data: Data },
    /// A node's ACL is set.
    SetAcl { path: Arc<str>, acls: Acls },
    /// These changes are made in order, as one step.
    Multi(Vec<Change>),
    /// The session is opened, or attached to a new connection.
    AttachSession(SessionTerms),
    /// The session ends, and all its ephemerals are deleted.
    CloseSession { expired: bool },
    /// A cluster's members change. This is the new text of `/zookeeper/config`.
    Configure { data: Data },
}

impl Change {
    /// The changes inside a multi, or else this one alone.
    pub fn parts(&self) -> &[Change] {
        match self {
            Self::Multi(parts) => parts,
            single => std::slice::from_ref(single),
        }
    }

    /// The node that it changes, if it names just one.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Create { path, .. }
            | Self::Delete { path }
            | Self::SetData { path, .. }
            | Self::SetAcl { path, .. } => Some(path),
            Self::Configure { .. } => Some(super::path::CONFIG),
            _ => None,
        }
    }

    /// The nodes that its parts name.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.parts().iter().filter_map(Self::path)
    }

    /// Its name in ZooKeeper's spelling, such as `setData`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Create { .. } => "create",
            Self::Delete { .. } => "delete",
            Self::SetData { .. } => "setData",
            Self::SetAcl { .. } => "setACL",
            Self::Multi(_) => "multi",
            Self::AttachSession(_) => "attachSession",
            Self::CloseSession { expired: false } => "closeSession",
            Self::CloseSession { expired: true } => "expireSession",
            Self::Configure { .. } => "reconfig",
        }
    }
}

/// What ends a node's life, other than a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Nothing.
    Persistent,
    /// The end of this session.
    Ephemeral(SessionId),
    /// The loss of its last child.
    Container,
    /// This many milliseconds without a change to its data, once it has no children.
    Ttl(i64),
}

impl fmt::Display for Lifetime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Persistent => formatter.write_str("persistent"),
            Self::Ephemeral(owner) => write!(formatter, "ephemeral of {owner}"),
            Self::Container => formatter.write_str("container"),
            Self::Ttl(millis) => write!(formatter, "ttl of {millis} ms"),
        }
    }
}

/// What a session was granted when it last attached.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SessionTerms {
    /// How long it may stay silent.
    pub timeout: Duration,
    pub(crate) password: Password,
    /// The transaction that attached it. Writes from an older attachment are refused.
    pub(crate) generation: Zxid,
    /// For an in-process session, the server whose process it dies with.
    pub(crate) home: Option<u64>,
}

impl SessionTerms {
    /// No transaction has granted these: a member without a leader lets the client read.
    #[cfg(feature = "net")]
    pub(crate) fn is_guest(&self) -> bool {
        self.generation == 0
    }
}

/// The secret that resumes a session. It compares in constant time and is never shown.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Password(pub(crate) [u8; 16]);

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<password>")
    }
}
