//! The settings that say who a caller is, and who may connect.

use std::sync::Arc;

use super::ServerBuilder;
use crate::model::{AuthId, AuthScheme};

impl ServerBuilder {
    /// Adds a scheme of your own, for `auth` calls and ACLs. Every member of a cluster needs it.
    pub fn auth_scheme(mut self, scheme: impl AuthScheme) -> Self {
        self.settings.authenticator.schemes.push(Arc::new(scheme));
        self
    }

    /// Makes whoever proves this identity, such as `sasl:admin`, a super user.
    pub fn super_user(mut self, who: AuthId) -> Self {
        self.settings.authenticator.super_users.push(who);
        self
    }

    /// Makes whoever has this [digest id](AuthId::digest), `user:hash`, the super user.
    pub fn super_digest(self, digest: impl Into<String>) -> Self {
        self.super_user(AuthId::new("digest", digest))
    }

    /// Lets a network client log in with SASL DIGEST-MD5, and so become `sasl:name`.
    #[cfg(feature = "net")]
    pub fn sasl_user(mut self, name: impl Into<String>, password: impl Into<String>) -> Self {
        self.settings.authenticator.sasl_passwords.insert(name.into(), password.into());
        self
    }

    /// Closes a connection that makes a request before it has an identity in one of these schemes.
    ///
    /// Anyone can make up a `digest` identity, so only the other schemes keep strangers out.
    #[cfg(feature = "net")]
    pub fn require_auth(mut self, schemes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.authenticator.required.extend(schemes.into_iter().map(Into::into));
        self
    }
}
