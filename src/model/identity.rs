//! The authentication schemes: who a caller is, and which ACL entries match.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hashbrown::HashSet;
use ipnet::IpNet;
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use super::{Acl, Acls, AuthId, Error, Limits, Permission, Result};

/// One of a caller's identities, as [`list_auth_users`](crate::Client::list_auth_users) reports it.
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

/// An authentication scheme of your own, such as one for tokens.
///
/// An ACL entry matches a caller who holds exactly its id, so give a caller an id for each group
/// or role too. Ids are shown in logs and ACLs, and must hold no secret.
///
/// ```
/// use std::net::IpAddr;
/// use zoolet::{AuthScheme, Server};
///
/// struct Tokens;
///
/// impl AuthScheme for Tokens {
///     fn name(&self) -> &str {
///         "token"
///     }
///
///     fn authenticate(&self, token: &[u8], _: Option<IpAddr>) -> Option<Vec<String>> {
///         (token == b"letmein").then(|| vec!["billing".into(), "services".into()])
///     }
/// }
///
/// let server = Server::builder().in_memory().auth_scheme(Tokens).start()?;
/// let zk = server.connect()?;
/// assert!(zk.auth("token", b"guess").is_err());
/// zk.auth("token", b"letmein")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait AuthScheme: Send + Sync + 'static {
    /// Its name in `auth` calls and ACLs, which no other scheme may have.
    fn name(&self) -> &str;

    /// The ids that `credentials` prove, or `None` to refuse them. An in-process caller has no
    /// address. This runs on a thread that serves other connections too, so it must not block.
    fn authenticate(&self, credentials: &[u8], address: Option<IpAddr>) -> Option<Vec<String>>;

    /// Whether an ACL entry may name this id.
    fn is_valid(&self, id: &str) -> bool {
        !id.is_empty()
    }
}

/// All that is known of one caller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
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
            // ZooKeeper's SASL user `super` stands for every other.
            "sasl" => self.ids("sasl").any(|id| id == who.id() || id == "super"),
            _ => self.proven.contains(who),
        }
    }

    fn ids(&self, scheme: &str) -> impl Iterator<Item = &str> {
        self.proven.iter().filter(move |who| who.scheme() == scheme).map(AuthId::id)
    }

    pub(crate) fn users(&self) -> Vec<AuthUser> {
        let user = |scheme: &str, user: &str| AuthUser { scheme: scheme.into(), user: user.into() };
        self.address
            .iter()
            .map(|address| user("ip", &address.to_string()))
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
    pub(crate) super_users: Vec<AuthId>,
    pub(crate) schemes: Vec<Arc<dyn AuthScheme>>,
    pub(crate) sasl_passwords: BTreeMap<String, String>,
    /// Some port asks clients for certificates.
    pub(crate) has_x509: bool,
    /// A connection needs an identity in one of these schemes, if there are any.
    pub(crate) required: Vec<String>,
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
        match scheme {
            "ip" => Ok(()),
            "x509" if caller.ids(scheme).next().is_some() => Ok(()),
            "digest" => self.grant(caller, AuthId::digest(credentials), limits),
            _ => self
                .scheme(scheme)
                .and_then(|it| it.authenticate(credentials, caller.address))
                .ok_or_else(|| Error::AuthFailed { scheme: scheme.into() })?
                .into_iter()
                .try_for_each(|id| self.grant(caller, AuthId::new(scheme, id), limits)),
        }
    }

    fn scheme(&self, name: &str) -> Option<&dyn AuthScheme> {
        self.schemes.iter().find(|scheme| scheme.name() == name).map(|scheme| &**scheme)
    }

    /// What is wrong with these settings.
    pub(crate) fn check(&self) -> Result<(), String> {
        let mut names: HashSet<_> =
            HashSet::from(["auth", "digest", "ip", "sasl", "super", "world", "x509"]);
        if let Some(scheme) = self.schemes.iter().find(|scheme| !names.insert(scheme.name())) {
            return Err(format!("there is already a scheme named {:?}", scheme.name()));
        }
        let can_be_proved = |scheme: &str| match scheme {
            "digest" | "ip" => true,
            "sasl" => !self.sasl_passwords.is_empty(),
            "x509" => self.has_x509,
            _ => self.scheme(scheme).is_some(),
        };
        match self.required.iter().find(|scheme| !can_be_proved(scheme)) {
            Some(scheme) => Err(format!("the scheme {scheme:?} is required, but is not set up")),
            None => Ok(()),
        }
    }

    /// Whether a connection with these identities may make requests.
    #[cfg(feature = "net")]
    pub(crate) fn admits(&self, caller: &Identities) -> bool {
        let is_held = |scheme: &String| scheme == "ip" || caller.ids(scheme).next().is_some();
        self.required.is_empty() || self.required.iter().any(is_held)
    }

    /// Adds an identity that has been proved.
    pub(crate) fn grant(
        &self,
        caller: &mut Identities,
        who: AuthId,
        limits: &Limits,
    ) -> Result<()> {
        let is_super = self.super_users.iter().any(|it| {
            it.scheme() == who.scheme() && it.id().as_bytes().ct_eq(who.id().as_bytes()).into()
        });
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
            "sasl" => !self.sasl_passwords.is_empty() && !who.id().is_empty(),
            "x509" => self.has_x509 && who.id().contains('='),
            name => self.scheme(name).is_some_and(|scheme| scheme.is_valid(who.id())),
        }
    }
}
