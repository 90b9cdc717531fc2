//! Where a recipe lives.

use std::sync::Arc;

use super::Attempt;
use super::link::Link;
use crate::{Client, Result};

#[derive(Clone, Debug)]
pub(super) struct Place {
    client: Client,
    path: Arc<str>,
}

impl Place {
    pub(super) fn new(client: &Client, path: &str) -> Self {
        Self { client: client.clone(), path: path.into() }
    }

    /// Starts an operation, which fails at once if the path is malformed.
    pub(super) fn attempt<T: Send + 'static, F>(
        &self,
        steps: impl FnOnce(Link, Arc<str>) -> F,
    ) -> Attempt<'static, T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let is_valid = self.client.chroot(&self.path).map(drop);
        let steps = steps(Link::new(&self.client), self.path.clone());
        Attempt::new(&self.client, async {
            is_valid?;
            steps.await
        })
    }
}
