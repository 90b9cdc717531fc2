//! What a caller asks for.

use std::sync::Arc;
use std::time::Duration;

use super::{Acls, CreateOptions, Data, Error, Password, WatchKinds, Zxid};

/// The watches that a client held before it reconnected.
pub type WatchList = Vec<(Arc<str>, WatchKinds)>;

/// A change to a cluster's members. Each is written as a zoo.cfg line, `server.N=...`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum MembersChange {
    /// These are all the members.
    Replace(Vec<String>),
    /// Other members stay as they are.
    Amend {
        /// Members that are added, or replace those with their ids.
        joining: Vec<String>,
        /// The ids of members that are removed.
        leaving: Vec<u64>,
    },
}

/// What a request asks for. Paths are absolute and not yet checked; a `None` version matches any.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the arguments of the `Client` call of that name")]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Operation {
    /// Creates a node.
    Create { path: Arc<str>, data: Data, options: CreateOptions },
    /// Deletes a node.
    Delete { path: Arc<str>, version: Option<i32> },
    /// Sets a node's data.
    SetData { path: Arc<str>, data: Data, version: Option<i32> },
    /// Sets a node's ACL.
    SetAcl { path: Arc<str>, acls: Acls, version: Option<i32> },
    /// Fails its multi unless the node is at this version.
    Check { path: Arc<str>, version: Option<i32> },
    /// Creates, deletes, sets and checks, all or nothing.
    Multi(Vec<Operation>),
    /// Changes the members of a cluster.
    Reconfig { change: Box<MembersChange>, version: Option<i64> },
    /// A write from the network that could not be understood. It fails with this error.
    Malformed(Box<Error>),

    /// Reads a node's metadata, if it exists.
    Exists { path: Arc<str>, watch: bool },
    /// Reads a node's data.
    GetData { path: Arc<str>, watch: bool },
    /// Lists a node's children.
    GetChildren { path: Arc<str>, watch: bool },
    /// Lists up to `limit` of a node's children whose names sort after `after`.
    GetChildrenPage { path: Arc<str>, after: Arc<str>, limit: usize },
    /// Reads a node's ACL.
    GetAcl { path: Arc<str> },
    /// Counts the nodes below a node.
    CountDescendants { path: Arc<str> },
    /// Lists the session's ephemerals whose paths start with this text.
    GetEphemerals { prefix: Arc<str> },
    /// Several reads of data and children, at one moment.
    MultiRead(Vec<Operation>),
    /// Lists the caller's identities.
    WhoAmI,
    /// Waits until this server has every write that was acknowledged before.
    Sync { path: Arc<str> },
    /// Keeps the session alive.
    Ping,

    /// Sets a persistent or recursive watch.
    AddWatch { path: Arc<str>, recursive: bool },
    /// Fails unless the connection has a watch of one of these kinds.
    CheckWatches { path: Arc<str>, kinds: WatchKinds },
    /// Removes the connection's watches of these kinds.
    RemoveWatches { path: Arc<str>, kinds: WatchKinds },
    /// Sets watches again after a reconnect, firing those whose node changed after `seen`.
    SetWatches { seen: Zxid, watches: WatchList },

    /// Opens a session.
    OpenSession { timeout: Duration },
    /// Attaches a session to a new connection.
    ResumeSession { timeout: Duration, password: Password },
    /// Closes the session.
    CloseSession,
    /// The server ends a session that has timed out. Front hooks do not see it.
    ExpireSession,
    /// The server deletes a container or TTL node, if it is still due. Front hooks do not see it.
    Reap { path: Arc<str> },
    /// Stands for whatever another member was asked, on a request that carries its transaction.
    Replicated,
}

impl Operation {
    /// The node that the operation names, if it names just one.
    pub fn path(&self) -> Option<&str> {
        use Operation::*;
        match self {
            Create { path, .. }
            | Delete { path, .. }
            | SetData { path, .. }
            | SetAcl { path, .. }
            | Check { path, .. }
            | Exists { path, .. }
            | GetData { path, .. }
            | GetChildren { path, .. }
            | GetChildrenPage { path, .. }
            | GetAcl { path }
            | CountDescendants { path }
            | Sync { path }
            | AddWatch { path, .. }
            | CheckWatches { path, .. }
            | RemoveWatches { path, .. }
            | Reap { path } => Some(path),
            _ => None,
        }
    }

    /// The operations inside a multi, or else this one alone. A hook that guards paths should look
    /// at every part.
    pub fn parts(&self) -> &[Operation] {
        match self {
            Self::Multi(parts) | Self::MultiRead(parts) => parts,
            single => std::slice::from_ref(single),
        }
    }

    /// The nodes that its parts name.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.parts().iter().filter_map(Self::path)
    }

    /// Whether it becomes a transaction.
    pub fn is_write(&self) -> bool {
        use Operation::*;
        matches!(
            self,
            Create { .. }
                | Delete { .. }
                | SetData { .. }
                | SetAcl { .. }
                | Check { .. }
                | Multi(_)
                | Reconfig { .. }
                | Malformed(_)
                | OpenSession { .. }
                | ResumeSession { .. }
                | CloseSession
                | ExpireSession
                | Reap { .. }
        )
    }

    /// Its name in ZooKeeper's spelling, such as `setData`.
    pub fn name(&self) -> &'static str {
        use Operation::*;
        match self {
            Create { .. } => "create",
            Delete { .. } => "delete",
            SetData { .. } => "setData",
            SetAcl { .. } => "setACL",
            Check { .. } => "check",
            Multi(_) => "multi",
            Reconfig { .. } => "reconfig",
            Malformed(_) => "malformed",
            Exists { .. } => "exists",
            GetData { .. } => "getData",
            GetChildren { .. } | GetChildrenPage { .. } => "getChildren",
            GetAcl { .. } => "getACL",
            CountDescendants { .. } => "getAllChildrenNumber",
            GetEphemerals { .. } => "getEphemerals",
            MultiRead(_) => "multiRead",
            WhoAmI => "whoAmI",
            Sync { .. } => "sync",
            Ping => "ping",
            AddWatch { .. } => "addWatch",
            CheckWatches { .. } => "checkWatches",
            RemoveWatches { .. } => "removeWatches",
            SetWatches { .. } => "setWatches",
            OpenSession { .. } => "createSession",
            ResumeSession { .. } => "resumeSession",
            CloseSession => "closeSession",
            ExpireSession => "expireSession",
            Reap { .. } => "reap",
            Replicated => "replicated",
        }
    }

    /// The bytes of paths, data and ids. It never exceeds the size of the request on the wire.
    pub(crate) fn payload_bytes(&self) -> usize {
        let extra = |part: &Self| match part {
            Self::Create { data, options, .. } => data.len() + options.acls.id_bytes(),
            Self::SetData { data, .. } => data.len(),
            Self::SetAcl { acls, .. } => acls.id_bytes(),
            Self::GetEphemerals { prefix: text } | Self::GetChildrenPage { after: text, .. } => {
                text.len()
            }
            Self::SetWatches { watches, .. } => watches.iter().map(|(path, _)| path.len()).sum(),
            _ => 0,
        };
        self.parts().iter().map(|part| part.path().map_or(0, str::len) + extra(part)).sum()
    }

    /// About how much memory the operation takes while it is queued.
    pub(crate) fn weight(&self) -> usize {
        const REQUEST_OVERHEAD: usize = 256;
        let extra = |part: &Self| match part {
            Self::Create { options: CreateOptions { acls, .. }, .. }
            | Self::SetAcl { acls, .. } => acls.weight(),
            Self::SetWatches { watches, .. } => 2 * size_of_val(watches.as_slice()),
            Self::Reconfig { change, .. } => {
                let (members, ids): (_, &[_]) = match &**change {
                    MembersChange::Amend { joining, leaving } => (joining, leaving),
                    MembersChange::Replace(members) => (members, &[]),
                };
                let text = members.iter().map(|member| 2 * size_of::<String>() + member.len());
                text.sum::<usize>() + size_of_val(ids)
            }
            _ => 0,
        };
        let parts = self.parts().iter().map(|part| 2 * size_of::<Self>() + extra(part));
        REQUEST_OVERHEAD + self.payload_bytes() + parts.sum::<usize>()
    }
}
