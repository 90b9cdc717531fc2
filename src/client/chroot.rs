//! Translates between a view's paths and the server's.

use std::sync::Arc;

use crate::model::{Error, Result, path};

#[derive(Clone, Debug, Default)]
pub(super) struct Chroot(Option<Arc<str>>);

impl Chroot {
    pub(super) fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or(path::ROOT)
    }

    #[inline]
    pub(super) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn descend(&self, path: &str) -> Result<Self> {
        path::validate(path)?;
        Ok(Self(Some(self.to_server(path)?).filter(|root| **root != *path::ROOT)))
    }

    pub(super) fn to_server(&self, path: &str) -> Result<Arc<str>> {
        match &self.0 {
            Some(root) if path == path::ROOT => Ok(root.clone()),
            _ => self.prefix_to_server(path),
        }
    }

    /// For text that will be added to, as a sequential node's path is.
    pub(super) fn prefix_to_server(&self, prefix: &str) -> Result<Arc<str>> {
        match &self.0 {
            None => Ok(prefix.into()),
            Some(root) if prefix.starts_with('/') => Ok([root, prefix].concat().into()),
            // It would name a sibling of the root.
            Some(_) => Err(Error::bad_arguments(prefix, "a path must start with '/'")),
        }
    }

    pub(super) fn to_view<'a>(&self, path: &'a str) -> &'a str {
        match &self.0 {
            Some(root) if **root == *path => path::ROOT,
            Some(root) if path::is_within(path, root) => &path[root.len()..],
            _ => path,
        }
    }

    pub(super) fn error_to_view(&self, mut error: Error) -> Error {
        if let Some(path) = error.path_mut().filter(|_| !self.is_none()) {
            *path = self.to_view(path).into();
        }
        error
    }
}
