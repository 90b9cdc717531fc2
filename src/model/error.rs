//! Why a call fails.

use std::sync::Arc;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, under ZooKeeper's names where it has one.
///
/// A write that fails had no effect, except where [`Error::is_outcome_unknown`] says so.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Error {
    /// The node, or the parent of one to be created, is missing.
    #[error("node {path:?} does not exist")]
    NoNode { path: String },
    /// The node to be created is already there.
    #[error("node {path:?} already exists")]
    NodeExists { path: String },
    /// The node changed since the caller read it.
    #[error("node {path:?} is at version {actual}, not {expected}")]
    BadVersion { path: String, expected: i32, actual: i32 },
    /// The node to be deleted has children.
    #[error("node {path:?} has children")]
    NotEmpty { path: String },
    /// The parent is ephemeral.
    #[error("node {path:?} is ephemeral and can have no children")]
    NoChildrenForEphemerals { path: String },
    /// The node's ACL does not allow it.
    #[error("the ACL of {path:?} does not allow this")]
    NoAuth { path: String },
    /// The ACL to be set is not valid.
    #[error("invalid ACL for {path:?}: {reason}")]
    InvalidAcl { path: String, reason: String },
    /// The path or another argument is malformed.
    #[error("bad request for {path:?}: {reason}")]
    BadArguments { path: String, reason: String },
    /// The write would break a hard quota.
    #[error("the write would exceed the quota on {path:?}")]
    QuotaExceeded { path: String },
    /// There is no such watch to check or remove.
    #[error("no such watch on {path:?}")]
    NoWatcher { path: String },
    /// The credentials were refused.
    #[error("cannot authenticate with scheme {scheme:?}")]
    AuthFailed { scheme: String },
    /// The server takes requests only from clients that have authenticated.
    #[error("the client must authenticate first")]
    AuthRequired,
    /// A member without a leader takes no writes.
    #[error("the server is read-only")]
    NotReadOnly,
    /// The members of this cluster are fixed by their settings.
    #[error("reconfiguration is not enabled")]
    ReconfigDisabled,
    /// Too few of the new voters are reachable and caught up.
    #[error("the new voters have no quorum that is connected and caught up")]
    NewConfigNoQuorum,
    /// The members changed since the caller read them.
    #[error("the configuration is at version {actual:#x}, not {expected:#x}")]
    BadConfigVersion { expected: i64, actual: i64 },
    /// The request goes past one of the server's [`Limits`](super::Limits).
    #[error("{actual} is over the `{limit}` limit of {allowed}")]
    LimitExceeded { limit: String, actual: usize, allowed: usize },
    /// One operation of a multi failed, so none took effect.
    #[error("operation {index} of the multi failed: {cause}")]
    Multi { index: usize, cause: Box<Error> },
    /// A network client sent a request that cannot be parsed.
    #[error("the request cannot be parsed")]
    MarshallingError,
    /// The server does not have this operation.
    #[error("the operation is not implemented")]
    Unimplemented,
    /// A processor turned the request away to shed load. Try again later.
    #[error("the request was throttled")]
    Throttled,
    /// The request or its reply was lost. A write may or may not have taken effect.
    #[error("the connection was lost before the reply came")]
    ConnectionLoss,
    /// The session timed out. Connect again.
    #[error("the session has expired")]
    SessionExpired,
    /// The session was closed.
    #[error("the session is closed")]
    SessionClosed,
    /// The session has since reconnected by another way.
    #[error("the session has moved")]
    SessionMoved,
    /// The wait ended first. A write that was waited for may still take effect.
    #[error("timed out")]
    Timeout,
    /// The watcher missed events, through a full backlog or a disconnect. It goes on from here, so
    /// read again whatever it follows.
    #[error("the watcher on {path:?} missed events")]
    Lagged { path: String },
    /// A processor or hook made a call that would wait for its own chain. Use the pipelined form.
    #[error("a blocking call from inside the processor chain would deadlock")]
    WouldDeadlock,
    /// The server has been stopped.
    #[error("the server has stopped")]
    ServerStopped,
    /// The server takes no more writes until it is restarted. One that was under way may be found
    /// to have taken effect then.
    #[error("the server has failed: {0}")]
    ServerFailed(Fault),
}

impl Error {
    pub(crate) fn no_node(path: &str) -> Self {
        Self::NoNode { path: path.into() }
    }

    pub(crate) fn bad_arguments(path: &str, reason: &str) -> Self {
        Self::BadArguments { path: path.into(), reason: reason.into() }
    }

    /// Whether a write that failed in this way may have taken effect all the same.
    pub fn is_outcome_unknown(&self) -> bool {
        use Error::*;
        matches!(self, ConnectionLoss | Timeout | ServerStopped | ServerFailed(_))
    }

    #[cfg(feature = "net")]
    pub(crate) fn is_limit(&self) -> bool {
        match self {
            Self::Multi { cause, .. } => cause.is_limit(),
            other => matches!(other, Self::LimitExceeded { .. }),
        }
    }

    pub(crate) fn path_mut(&mut self) -> Option<&mut String> {
        use Error::*;
        match self {
            NoNode { path }
            | NodeExists { path }
            | BadVersion { path, .. }
            | NotEmpty { path }
            | NoChildrenForEphemerals { path }
            | NoAuth { path }
            | InvalidAcl { path, .. }
            | BadArguments { path, .. }
            | QuotaExceeded { path }
            | NoWatcher { path }
            | Lagged { path } => Some(path),
            Multi { cause, .. } => cause.path_mut(),
            _ => None,
        }
    }
}

/// The cause of a failure that a server cannot go on from, such as a failed fsync or a panic.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Fault(Arc<str>);

impl Fault {
    /// A fault that displays as `cause` does.
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string().into())
    }
}
