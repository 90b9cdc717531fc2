//! Access control lists.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

bitflags::bitflags! {
    /// What an ACL entry allows.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
    pub struct Permission: i32 {
        /// Read the node, list its children and receive its events.
        const READ = 1;
        /// Set its data.
        const WRITE = 2;
        /// Create children.
        const CREATE = 4;
        /// Delete children.
        const DELETE = 8;
        /// Set its ACL.
        const ADMIN = 16;
        /// All five.
        const ALL = 31;
    }
}

/// Whom an ACL entry names: a scheme, and an id within it.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct AuthId {
    scheme: Cow<'static, str>,
    id: Cow<'static, str>,
}

impl AuthId {
    /// For example `("ip", "10.0.0.0/8")`.
    pub fn new(scheme: impl Into<String>, id: impl Into<String>) -> Self {
        Self { scheme: scheme.into().into(), id: id.into().into() }
    }

    /// Everyone: `world:anyone`.
    pub const fn anyone() -> Self {
        Self { scheme: Cow::Borrowed("world"), id: Cow::Borrowed("anyone") }
    }

    /// Stands for every identity that the caller has authenticated as.
    pub const fn authed() -> Self {
        Self { scheme: Cow::Borrowed("auth"), id: Cow::Borrowed("") }
    }

    /// The scheme, such as `digest`.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The id within the scheme.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id less the password hash that a digest id carries.
    pub(crate) fn user(&self) -> &str {
        match self.id.split_once(':') {
            Some((user, _hash)) if self.scheme == "digest" => user,
            _ => &self.id,
        }
    }
}

impl fmt::Debug for AuthId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.scheme.escape_debug(), self.user().escape_debug())
    }
}

/// One entry of an access control list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Acl {
    permission: Permission,
    auth_id: AuthId,
}

impl Acl {
    /// Grants `permission` to `auth_id`.
    pub const fn new(permission: Permission, auth_id: AuthId) -> Self {
        Self { permission, auth_id }
    }

    /// What the entry allows.
    pub fn permission(&self) -> Permission {
        self.permission
    }

    /// Whom it names.
    pub fn auth_id(&self) -> &AuthId {
        &self.auth_id
    }
}

/// As zkCli.sh takes it: `world:anyone:cdrwa`. A digest id is shown with its hash.
impl fmt::Display for Acl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Permission as May;
        write!(formatter, "{}:{}:", self.auth_id.scheme, self.auth_id.id)?;
        [May::CREATE, May::DELETE, May::READ, May::WRITE, May::ADMIN]
            .into_iter()
            .zip("cdrwa".chars())
            .filter(|(permission, _)| self.permission.contains(*permission))
            .try_for_each(|(_, letter)| letter.fmt(formatter))
    }
}

static OPEN: [Acl; 1] = [Acl::new(Permission::ALL, AuthId::anyone())];

/// A node's access control list. It dereferences to `[Acl]`, and is open to all by default.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Acls(
    // The open list, which most nodes have, takes no allocation. The pointer is thin to keep
    // nodes small.
    Option<Arc<Vec<Acl>>>,
);

impl Acls {
    /// A list of these entries.
    pub fn new(entries: impl Into<Vec<Acl>>) -> Self {
        let entries = entries.into();
        Self((entries != OPEN).then(|| Arc::new(entries)))
    }

    /// Anyone may do anything.
    pub const fn anyone_all() -> Self {
        Self(None)
    }

    /// Anyone may read.
    pub fn anyone_read() -> Self {
        Self::new([Acl::new(Permission::READ, AuthId::anyone())])
    }

    /// Whoever the caller has authenticated as may do anything.
    pub fn creator_all() -> Self {
        Self::new([Acl::new(Permission::ALL, AuthId::authed())])
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn id_bytes(&self) -> usize {
        self.iter().map(|acl| acl.auth_id.id.len()).sum()
    }

    pub(crate) fn weight(&self) -> usize {
        let entry = |acl: &Acl| size_of::<Acl>() + acl.auth_id.scheme.len() + acl.auth_id.id.len();
        self.0.as_ref().map_or(0, |entries| entries.iter().map(entry).sum())
    }

    /// The list as a caller without `ADMIN` sees it.
    pub(crate) fn without_hashes(&self) -> Self {
        let hide = |acl: &Acl| match acl.auth_id.scheme() {
            "digest" => {
                Acl::new(acl.permission, AuthId::new("digest", format!("{}:x", acl.auth_id.user())))
            }
            _ => acl.clone(),
        };
        Self::new(self.iter().map(hide).collect::<Vec<_>>())
    }
}

impl Deref for Acls {
    type Target = [Acl];

    fn deref(&self) -> &[Acl] {
        self.0.as_ref().map_or(&OPEN, |entries| entries.as_slice())
    }
}

impl fmt::Debug for Acls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
