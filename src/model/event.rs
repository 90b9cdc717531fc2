//! What watchers are told.

use super::Zxid;

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventType {
    /// It was created.
    NodeCreated,
    /// It was deleted.
    NodeDeleted,
    /// Its data was set.
    NodeDataChanged,
    /// One of its children was created or deleted.
    NodeChildrenChanged,
}

/// A change that a watch saw.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WatchedEvent {
    /// What happened.
    pub event_type: EventType,
    /// To which node.
    pub path: String,
    /// In which transaction, or -1 if it happened while the session was disconnected.
    pub zxid: Zxid,
}

impl WatchedEvent {
    pub(crate) fn new(event_type: EventType, path: &str, zxid: Zxid) -> Self {
        Self { event_type, path: path.into(), zxid }
    }

    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>() + self.path.len()
    }
}

bitflags::bitflags! {
    /// Kinds of watch. One session may hold several on one path.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
    pub struct WatchKinds: u8 {
        /// One-shot, on a node that was there: for its data and its deletion.
        const DATA = 1;
        /// One-shot, on a node that was missing: for its creation.
        const EXIST = 2;
        /// One-shot: for a node's children and its deletion.
        const CHILDREN = 4;
        /// Lasting: for a node and its list of children.
        const PERSISTENT = 8;
        /// Lasting: for a node and every node below it.
        const RECURSIVE = 16;
    }
}

/// Where a session stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SessionState {
    /// Requests are served.
    Connected,
    /// Cut off. Calls fail with `ConnectionLoss`, and the session expires unless it reconnects.
    Disconnected,
    /// It timed out, and its ephemerals are gone. This is final.
    Expired,
    /// It was closed, or its server stopped. This is final.
    Closed,
}

impl SessionState {
    /// Whether the session is over.
    pub fn is_terminated(self) -> bool {
        matches!(self, Self::Expired | Self::Closed)
    }
}
