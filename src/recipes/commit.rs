//! Multis, and making one take effect exactly once.

use super::cleanup::{Cleanup, Mark, unique_name};
use super::link::{Link, child};
use crate::{CreateMode, Error, MultiWriter, Result};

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
