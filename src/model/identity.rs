//! The authentication schemes: who a caller is, and which ACL entries match.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hashbrown::HashSet;
use ipnet::IpNet;
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use super::{Acl, Acls, AuthId, Error, Limits, Permission, Result};

/// One of a caller's identities, as `who_am_i` reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuthUser {
    /// The scheme, such as `digest`.
    pub scheme: String,
    /// The name within the scheme, with no secret.
    pub user: String,
}

impl AuthId {
    /// The identity that `auth("digest", b"user:password")` gives, for use in an ACL.
    pub fn digest(credentials: &[u8]) -> Self {
        let text = String::from_utf8_lossy(credentials);
        let user = text.split(':').next().unwrap_or_default();
        Self::new("digest", format!("{user}:{}", BASE64_STANDARD.encode(Sha1::digest(credentials))))
    }
}

/// All that is known of one caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identities {
    pub(crate) address: Option<IpAddr>,
    pub(crate) proven: Vec<AuthId>,
    pub(crate) is_super: bool,
    /// The server checks no ACLs.
    pub(crate) is_unchecked: bool,
}

impl Identities {
    /// Whether some entry gives the caller any of `wanted`.
    pub(crate) fn may(&self, wanted: Permission, acls: &Acls) -> bool {
        self.is_super
            || self.is_unchecked
            || acls.iter().any(|acl| acl.permission().intersects(wanted) && self.is(acl.auth_id()))
    }

    fn is(&self, who: &AuthId) -> bool {
        match who.scheme() {
            "world" => who.id() == "anyone",
            "ip" => self.address.zip(network(who.id())).is_some_and(|(ip, net)| net.contains(&ip)),
            _ => self.proven.contains(who),
        }
    }

    pub(crate) fn users(&self) -> Vec<AuthUser> {
        let user = |scheme: &str, user: &str| AuthUser { scheme: scheme.into(), user: user.into() };
        (self.address.iter().map(|address| user("ip", &address.to_string())))
            .chain(self.proven.iter().map(|who| user(who.scheme(), who.user())))
            .chain(self.is_super.then(|| user("super", "")))
            .collect()
    }
}

fn network(id: &str) -> Option<IpNet> {
    id.parse().ok().or_else(|| id.parse::<IpAddr>().ok().map(IpNet::from))
}

/// A server's authentication settings.
#[derive(Clone, Default)]
pub(crate) struct Authenticator {
    pub(crate) super_digest: Option<String>,
}

impl Authenticator {
    /// Adds the identity that `credentials` prove.
    pub(crate) fn authenticate(
        &self,
        caller: &mut Identities,
        scheme: &str,
        credentials: &[u8],
        limits: &Limits,
    ) -> Result<()> {
        let who = match scheme {
            "ip" => return Ok(()),
            "digest" => AuthId::digest(credentials),
            _ => return Err(Error::AuthFailed { scheme: scheme.into() }),
        };
        let is_super = (self.super_digest.as_ref())
            .is_some_and(|digest| digest.as_bytes().ct_eq(who.id().as_bytes()).into());
        if !caller.proven.contains(&who) {
            let bytes = caller.proven.iter().chain([&who]).map(|who| who.id().len()).sum();
            Limits::check("identity_bytes", bytes, limits.identity_bytes)?;
            caller.proven.push(who);
        }
        caller.is_super |= is_super;
        Ok(())
    }

    /// The list to store when `caller` asks for `asked`: checked, without repeats, `auth` expanded.
    pub(crate) fn resolve(
        &self,
        caller: &Identities,
        path: &str,
        asked: &Acls,
        limits: &Limits,
    ) -> Result<Acls> {
        let invalid = |reason: String| Error::InvalidAcl { path: path.into(), reason };
        if asked.is_empty() {
            return Err(invalid("the list is empty".into()));
        }
        let mut seen = HashSet::new();
        let mut resolved = Vec::new();
        let mut id_bytes = 0;
        for acl in asked.iter().filter(|&acl| seen.insert(acl)) {
            let named = match acl.auth_id() {
                who if who.scheme() == "auth" && caller.proven.is_empty() => {
                    return Err(invalid("`auth` needs an authenticated caller".into()));
                }
                who if who.scheme() == "auth" => caller.proven.as_slice(),
                who if self.is_valid(who) => std::slice::from_ref(who),
                who => return Err(invalid(format!("{who:?} is no valid id of a known scheme"))),
            };
            id_bytes += named.iter().map(|who| who.id().len()).sum::<usize>();
            Limits::check("request_bytes", id_bytes, limits.request_bytes)?;
            Limits::check("acl_entries", resolved.len() + named.len(), limits.acl_entries)?;
            resolved.extend(named.iter().map(|who| Acl::new(acl.permission(), who.clone())));
        }
        Ok(Acls::new(resolved))
    }

    fn is_valid(&self, who: &AuthId) -> bool {
        match who.scheme() {
            "world" => who.id() == "anyone",
            "digest" => who.id().trim_end_matches(':').split(':').count() == 2,
            "ip" => network(who.id()).is_some(),
            _ => false,
        }
    }
}
