//! One node, laid out to be small.

use super::children::Children;
use super::slab::NodeId;
use crate::model::{Acls, Data, Lifetime, SessionId, Stat, Zxid};

/// How long a container that never had a child is kept.
const UNUSED_CONTAINER_MILLIS: i64 = 5 * 60 * 1000;

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) path: Box<str>,
    pub(crate) data: Data,
    pub(crate) acls: Acls,
    pub(crate) czxid: Zxid,
    pub(crate) mzxid: Zxid,
    pub(crate) pzxid: Zxid,
    pub(crate) ctime: i64,
    pub(crate) mtime: i64,
    pub(crate) version: i32,
    pub(crate) aversion: i32,
    /// Children ever created. It numbers sequential children, and `cversion` is derived from it.
    pub(crate) created: i32,
    pub(super) parent: NodeId,
    pub(super) children: Children,
    /// `None` for the usual, persistent node.
    lifetime: Option<Box<Lifetime>>,
}

impl Node {
    /// When a container that has lost its last child falls due: at once.
    pub(crate) const EMPTIED: i64 = i64::MIN;

    pub(crate) fn new(
        path: &str,
        data: Data,
        acls: Acls,
        lifetime: Lifetime,
        zxid: Zxid,
        time: i64,
    ) -> Self {
        Self {
            path: path.into(),
            data,
            acls,
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: time,
            mtime: time,
            version: 0,
            aversion: 0,
            created: 0,
            parent: 0,
            children: Children::default(),
            lifetime: (lifetime != Lifetime::Persistent).then(|| Box::new(lifetime)),
        }
    }

    /// A copy with all that a snapshot stores.
    pub(super) fn without_links(&self) -> Self {
        Self {
            path: self.path.clone(),
            data: self.data.clone(),
            acls: self.acls.clone(),
            children: Children::default(),
            lifetime: self.lifetime.clone(),
            ..*self
        }
    }

    #[inline]
    pub(crate) fn lifetime(&self) -> Lifetime {
        self.lifetime.as_deref().copied().unwrap_or(Lifetime::Persistent)
    }

    pub(crate) fn child_count(&self) -> usize {
        self.children.len()
    }

    pub(crate) fn payload_bytes(&self) -> u64 {
        (self.path.len() + self.data.len()) as u64
    }

    #[inline]
    pub(crate) fn stat(&self) -> Stat {
        let num_children = self.child_count() as i32;
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            pzxid: self.pzxid,
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            cversion: self.created.wrapping_mul(2).wrapping_sub(num_children),
            aversion: self.aversion,
            ephemeral_owner: match self.lifetime() {
                Lifetime::Ephemeral(SessionId(owner)) => owner,
                _ => 0,
            },
            data_length: self.data.len() as i32,
            num_children,
        }
    }

    pub(super) fn due(&self) -> Option<i64> {
        due(self.lifetime(), self.child_count(), self.created, self.mtime)
    }
}

/// The wall-clock time from which the server may delete a node.
#[inline]
pub(crate) fn due(lifetime: Lifetime, children: usize, created: i32, mtime: i64) -> Option<i64> {
    match lifetime {
        Lifetime::Persistent | Lifetime::Ephemeral(_) => None,
        _ if children > 0 => None,
        Lifetime::Container if created != 0 => Some(Node::EMPTIED),
        Lifetime::Container => Some(mtime.saturating_add(UNUSED_CONTAINER_MILLIS + 1)),
        Lifetime::Ttl(millis) => Some(mtime.saturating_add(millis).saturating_add(1)),
    }
}

/// Versions wrap, and skip the -1 that means "any" in a request.
pub(crate) fn next_version(version: i32) -> i32 {
    if version == -2 { 0 } else { version.wrapping_add(1) }
}
