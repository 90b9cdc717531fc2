//! Ephemeral nodes that are removed when their owner lets go, even if it never learnt their names.

use super::link::{Link, child, if_present};
use super::task::Task;
use crate::{CreateMode, Error, MultiWriter, Result, Zxid};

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
    [20, 16, 12, 8].into_iter().for_each(|place| uuid.insert(place, '-'));
    Ok(format!("_c_{uuid}-{kind}"))
}

/// An ephemeral sequential node of ours.
#[derive(Debug)]
pub(super) struct Ticket {
    pub(super) path: String,
    pub(super) created: Zxid,
    pub(super) cleanup: Cleanup,
}

impl Ticket {
    /// Creates exactly one node in `folder`, and that as a container if it is missing.
    pub(super) async fn take(link: &Link, folder: &str, kind: &str, data: &[u8]) -> Result<Self> {
        let prefix = child(folder, &unique_name(link, kind)?);
        let mark = Mark::Prefix(prefix.clone());
        let (mut cleanup, mut retry) = (Cleanup::new(link, mark.clone()), link.retry());
        let (path, stat) = loop {
            match link.send(|zk| zk.create(&prefix, data, CreateMode::EphemeralSequential)).await {
                Ok((stat, sequence)) => break (format!("{prefix}{sequence}"), stat),
                Err(Error::NoNode { .. }) => link.mkdir(folder, CreateMode::Container).await?,
                Err(error) => {
                    retry.after(error).await?;
                    if let Some(path) = mark.find(link).await?
                        && let Some((_, stat)) = link.read(&path).await?
                    {
                        break (path, stat);
                    }
                }
            }
        };
        cleanup.mark = Some(Mark::Path(path.clone()));
        Ok(Self { path, created: stat.czxid, cleanup })
    }

    pub(super) fn link(&self) -> &Link {
        &self.cleanup.link
    }

    /// The error for when someone else has deleted the node.
    pub(super) fn gone(&self) -> Error {
        Error::NoNode { path: self.path.clone() }
    }
}

/// Commits the writes that `fill` adds, or gives the reason why one failed.
pub(super) async fn commit(
    link: &Link,
    fill: impl FnOnce(&mut MultiWriter) -> Result<()>,
) -> Result<()> {
    let pending = link.client().and_then(|client| {
        let mut multi = client.new_multi_writer();
        fill(&mut multi).map(|()| multi.submit())
    })?;
    match pending.await {
        Err(Error::Multi { cause, .. }) => Err(*cause),
        outcome => outcome.map(drop),
    }
}

/// The same, exactly once: a receipt in `folder` shows whether a call with no reply took effect.
pub(super) async fn commit_once(
    link: &Link,
    folder: &str,
    fill: impl Fn(&mut MultiWriter) -> Result<()>,
) -> Result<()> {
    let receipt = child(folder, &unique_name(link, "receipt")?);
    let (mut cleanup, mut retry) = (Cleanup::new(link, Mark::Path(receipt.clone())), link.retry());
    let fill = |multi: &mut MultiWriter| {
        fill(multi).and_then(|()| multi.add_create(&receipt, [], CreateMode::Ephemeral))
    };
    while let Err(error) = commit(link, &fill).await {
        if let Err(refusal) = retry.after(error.clone()).await {
            if !error.is_outcome_unknown() {
                cleanup.dismiss();
            }
            return Err(refusal);
        }
        if link.read(&receipt).await?.is_some() {
            break;
        }
    }
    Ok(())
}
