//! Ephemeral nodes that are removed when their owner lets go, even if it never learnt their names.

use super::link::{Link, if_present};
use super::task::Task;
use crate::Result;

/// How to tell that a node is ours.
#[derive(Clone, Debug)]
pub(super) enum Mark {
    /// No one else uses this path.
    Path(String),
    /// No one else uses a path that starts so.
    Prefix(String),
    /// Others use the path, but no one else this data.
    Data { path: String, data: String },
}

impl Mark {
    /// The node's path, unless it is known not to exist.
    pub(super) async fn find(&self, link: &Link) -> Result<Option<String>> {
        Ok(match self {
            Self::Path(path) => Some(path.clone()),
            Self::Prefix(prefix) => link.call(|zk| zk.list_ephemerals(prefix)).await?.pop(),
            Self::Data { path, data } => {
                link.read(path).await?.filter(|(found, _)| found == data).map(|_| path.clone())
            }
        })
    }

    async fn remove(&self, link: &Link) -> Result<()> {
        let mut retry = link.retry();
        while let Some(path) = self.find(link).await? {
            match if_present(link.send(|zk| zk.delete(&path, None)).await) {
                Ok(_) => break,
                Err(error) => retry.after(error).await?,
            }
        }
        Ok(())
    }
}

/// Answers for a node from before it is asked for. Dropping it removes the node in the background.
#[derive(Debug)]
pub(super) struct Cleanup {
    pub(super) link: Link,
    mark: Option<Mark>,
}

impl Cleanup {
    pub(super) fn new(link: &Link, mark: Mark) -> Self {
        Self { link: link.clone(), mark: Some(mark) }
    }

    pub(super) fn learn_path(&mut self, path: &str) {
        self.mark = Some(Mark::Path(path.into()));
    }

    /// For when there is known to be no node.
    pub(super) fn dismiss(&mut self) {
        self.mark = None;
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        if let Some(mark) = &self.mark {
            mark.remove(&self.link).await?;
        }
        self.dismiss();
        Ok(())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let Some(mark) = self.mark.take() else { return };
        let link = self.link.clone();
        Task::spawn(async move {
            // Once the session has ended, so has the node.
            if let Err(error) = mark.remove(&link).await
                && link.client().is_ok_and(|client| !client.state().is_terminated())
            {
                let (Mark::Path(node) | Mark::Prefix(node) | Mark::Data { path: node, .. }) = &mark;
                tracing::warn!(node, %error, "a recipe's node stays until its session ends");
            }
        });
    }
}

/// A name that no one else uses, in the form of Curator's protected mode.
pub(super) fn unique_name(link: &Link, kind: &str) -> Result<String> {
    let mut uuid = format!("{:032x}", link.client()?.unique_id());
    for place in [20, 16, 12, 8] {
        uuid.insert(place, '-');
    }
    Ok(format!("_c_{uuid}-{kind}"))
}
