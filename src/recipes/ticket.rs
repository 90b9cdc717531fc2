//! A place in line.

use super::cleanup::{Cleanup, Mark, unique_name};
use super::link::{Link, child};
use crate::{CreateMode, Error, Result, Zxid};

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
        cleanup.learn_path(&path);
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
