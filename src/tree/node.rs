//! One node, laid out to be small.

use super::NodePath;
use super::children::Children;
use super::slab::NodeId;
use crate::model::{Acls, Data, Lifetime, SessionId, Stat, Zxid};

/// How long a container that never had a child is kept.
const UNUSED_CONTAINER_MILLIS: i64 = 5 * 60 * 1000;

#[derive(Debug)]
pub(crate) struct Node {
    /// Set as it enters a tree.
    pub(crate) path: NodePath,
    pub(crate) data: Data,
    pub(crate) czxid: Zxid,
    pub(crate) mzxid: Zxid,
    pub(crate) ctime: i64,
    pub(crate) mtime: i64,
    pub(crate) version: i32,
    pub(super) parent: NodeId,
    extras: Option<Box<Extras>>,
}

/// What a persistent leaf with the open ACL, the most common node, does without.
#[derive(Debug)]
pub(super) struct Extras {
    lifetime: Lifetime,
    pub(super) acls: Acls,
    aversion: i32,
    created: i32,
    /// Counted from `czxid`, so that it starts at 0.
    pzxid_offset: Zxid,
    pub(super) children: Children,
}

static NO_EXTRAS: Extras = Extras::NONE;

impl Extras {
    const NONE: Self = Self {
        lifetime: Lifetime::Persistent,
        acls: Acls::anyone_all(),
        aversion: 0,
        created: 0,
        pzxid_offset: 0,
        children: Children::NONE,
    };
}

impl Node {
    /// When a container that has lost its last child falls due: at once.
    pub(crate) const EMPTIED: i64 = i64::MIN;

    pub(crate) fn new(data: Data, acls: Acls, lifetime: Lifetime, zxid: Zxid, time: i64) -> Self {
        let is_common = acls.is_open() && lifetime == Lifetime::Persistent;
        Self {
            path: NodePath::default(),
            data,
            czxid: zxid,
            mzxid: zxid,
            ctime: time,
            mtime: time,
            version: 0,
            parent: 0,
            extras: (!is_common).then(|| Box::new(Extras { lifetime, acls, ..Extras::NONE })),
        }
    }

    /// A copy with all that a snapshot stores.
    pub(crate) fn without_links(&self) -> Self {
        let extras = (self.extras.as_deref())
            .map(|it| Box::new(Extras { acls: it.acls.clone(), children: Children::NONE, ..*it }));
        Self { path: self.path.clone(), data: self.data.clone(), extras, ..*self }
    }

    #[inline]
    pub(super) fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(|| Box::new(Extras::NONE))
    }

    #[inline]
    pub(crate) fn lifetime(&self) -> Lifetime {
        self.extras().lifetime
    }

    #[inline]
    pub(crate) fn acls(&self) -> &Acls {
        &self.extras().acls
    }

    pub(crate) fn aversion(&self) -> i32 {
        self.extras().aversion
    }

    pub(crate) fn set_acls(&mut self, acls: Acls, aversion: i32) {
        self.extras_mut().acls = acls;
        self.set_aversion(aversion);
    }

    pub(crate) fn set_aversion(&mut self, aversion: i32) {
        if aversion != self.aversion() {
            self.extras_mut().aversion = aversion;
        }
    }

    /// Children ever created. It numbers sequential children, and `cversion` is derived from it.
    pub(crate) fn created(&self) -> i32 {
        self.extras().created
    }

    #[inline]
    pub(crate) fn pzxid(&self) -> Zxid {
        self.czxid.wrapping_add(self.extras().pzxid_offset)
    }

    pub(crate) fn set_child_history(&mut self, created: i32, pzxid: Zxid) {
        if (created, pzxid) != (self.created(), self.pzxid()) {
            let offset = pzxid.wrapping_sub(self.czxid);
            let extras = self.extras_mut();
            (extras.created, extras.pzxid_offset) = (created, offset);
        }
    }

    #[inline]
    pub(crate) fn child_count(&self) -> usize {
        self.extras().children.len()
    }

    #[inline]
    pub(crate) fn stat(&self) -> Stat {
        let (extras, num_children) = (self.extras(), self.child_count() as i32);
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            pzxid: self.pzxid(),
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            cversion: extras.created.wrapping_mul(2).wrapping_sub(num_children),
            aversion: extras.aversion,
            ephemeral_owner: match extras.lifetime {
                Lifetime::Ephemeral(SessionId(owner)) => owner,
                _ => 0,
            },
            data_length: self.data.len() as i32,
            num_children,
        }
    }

    pub(super) fn due(&self) -> Option<i64> {
        due(self.lifetime(), self.child_count(), self.created(), self.mtime)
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
