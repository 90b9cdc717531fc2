//! What a caller is told.

use std::sync::Arc;

use super::{Acls, AuthUser, Data, Names, Result, SessionId, SessionTerms, Stat};

/// The answer to an [`Operation`](super::Operation) that succeeded.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// For operations that have nothing to report.
    Done,
    /// For `Create`: the path, with its sequence number if it has one.
    Created(Arc<str>, Stat),
    /// For `SetData`, `SetAcl`, and `Exists` on a node that does.
    Stat(Stat),
    /// For `Exists` on a node that does not.
    Absent,
    /// For `GetData`.
    Data(Data, Stat),
    /// For `GetChildren` and `GetChildrenPage`, in sorted order.
    Children(Box<Names>, Stat),
    /// For `GetAcl`.
    Acls(Acls, Stat),
    /// For `CountDescendants`.
    Count(usize),
    /// For `GetEphemerals`.
    Paths(Names),
    /// For `WhoAmI`.
    Users(Vec<AuthUser>),
    /// For `Sync`: the path that was given.
    Synced(Arc<str>),
    /// For `Multi`, one for each part.
    Multi(Vec<Reply>),
    /// For `MultiRead`, one for each part.
    MultiRead(Vec<Result<Reply>>),
    /// For `OpenSession` and `ResumeSession`.
    Session(SessionId, SessionTerms),
}
