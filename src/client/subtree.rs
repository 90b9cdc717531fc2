//! Calls that take many steps.

use super::{Client, Pending, Pipeline};
use crate::model::{CreateMode, CreateOptions, Error, Result, path};

const DELETES_IN_FLIGHT: usize = 1000;

impl Pipeline<'_> {
    /// See [`Client::mkdir`]. It goes on only while it is waited for.
    pub fn mkdir(self, path: &str, options: impl Into<CreateOptions>) -> Pending<()> {
        self.steps(mkdir(self.client.clone(), path.into(), options.into()))
    }

    /// See [`Client::delete_all`]. It goes on only while it is waited for.
    pub fn delete_all(self, path: &str) -> Pending<()> {
        self.steps(delete_all(self.client.clone(), path.into()))
    }

    fn steps(self, steps: impl Future<Output = Result<()>> + Send + 'static) -> Pending<()> {
        let chain = &self.client.session.chain;
        match self.blocks && chain.is_inside() {
            true => Pending::ready(chain, Err(Error::WouldDeadlock)),
            false => Pending::steps(chain, steps),
        }
    }
}

async fn mkdir(client: Client, target: String, options: CreateOptions) -> Result<()> {
    path::validate(&target)?;
    if !matches!(options.mode, CreateMode::Persistent | CreateMode::Container) {
        return Err(Error::bad_arguments(&target, "mkdir takes no ephemeral or sequential mode"));
    }
    if let Ok(Some(_)) = client.pipeline().check_stat(&target).await {
        return Ok(());
    }
    let mut missing = vec![&*target];
    while let Some(&path) = missing.last() {
        match client.pipeline().create(path, [], &options).await {
            Ok(_) | Err(Error::NodeExists { .. }) => drop(missing.pop()),
            Err(Error::NoNode { .. }) if path != path::ROOT => missing.push(path::parent(path)),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn delete_all(client: Client, top: String) -> Result<()> {
    // These are deleted last first. Trying a node before listing it saves a listing for each leaf.
    let mut stack = vec![top];
    while let Some(path) = stack.last() {
        match client.pipeline().delete(path, None).await {
            Ok(()) | Err(Error::NoNode { .. }) => drop(stack.pop()),
            Err(Error::NotEmpty { .. }) => stack.extend(delete_leaves(&client, path).await?),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Deletes one page of a node's children, and returns those that have children themselves.
async fn delete_leaves(client: &Client, parent: &str) -> Result<Vec<String>> {
    let names = match client.pipeline().list_children_page(parent, "", DELETES_IN_FLIGHT).await {
        Err(Error::NoNode { .. }) => Vec::new(),
        names => names?,
    };
    let delete = |name: &String| client.pipeline().delete(&path::join(parent, name), None);
    let mut branches = Vec::new();
    for pending in Vec::from_iter(names.iter().map(delete)) {
        match pending.await {
            Ok(()) | Err(Error::NoNode { .. }) => {}
            Err(Error::NotEmpty { path }) => branches.push(path),
            Err(error) => return Err(error),
        }
    }
    Ok(branches)
}
