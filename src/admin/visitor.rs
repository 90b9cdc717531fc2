//! Reads the tree as an anonymous client would: through the front hooks and the ACLs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Error, Identities, Operation, Reply, Result, SessionId, path};
use crate::processor::{Bringer, Chain, Destination, Request};
use crate::server::Gauges;
use crate::session::{Attachment, Wakeups};

/// Reads in the chain at once. Clients' requests wait behind no more than these.
const READS_PER_BATCH: usize = 128;
/// How long a front hook may keep a read back.
const PATIENCE: Duration = Duration::from_secs(5);
/// A longer path is never listed, since checking all its ancestors would cost too much.
const LISTED_PATH_BYTES: usize = 1024;

/// It has no session, so that looking writes nothing. Hooks see session 0.
pub(super) struct Visitor<'a> {
    chain: &'a Chain,
    attachment: Arc<Attachment>,
    is_admitted: bool,
}

impl<'a> Visitor<'a> {
    pub(super) fn new(gauges: &'a Gauges) -> Result<Self> {
        let engine = &gauges.chain.engine;
        if !gauges.is_serving() {
            return Err(Error::ConnectionLoss);
        }
        let identities =
            Identities { is_unchecked: !engine.settings.checks_acls, ..Identities::default() };
        let authenticator = &engine.settings.authenticator;
        let may_need_certificate =
            authenticator.has_x509 && gauges.ports.get().is_none_or(|ports| ports.plain.is_none());
        let is_admitted = authenticator.admits(&identities) && !may_need_certificate;
        let mut attachment = Attachment::new(engine.new_key(), SessionId(0), identities);
        attachment.budget = Some(engine.budget.clone());
        let attachment = Arc::new(attachment);
        attachment.set_connected(true, &mut Wakeups::default());
        Ok(Self { chain: &gauges.chain, attachment, is_admitted })
    }

    /// Each operation's result. It fails as a whole only if the chain does not answer.
    pub(super) fn read(&self, operations: Vec<Operation>) -> Result<Vec<Result<Reply>>> {
        if !self.is_admitted {
            return Ok(vec![Err(Error::AuthRequired); operations.len()]);
        }
        let engine = &self.chain.engine;
        let mut results = Vec::with_capacity(operations.len());
        for operations in operations.chunks(READS_PER_BATCH) {
            while let Some(room) = self.chain.room() {
                engine.wait(room, Some(PATIENCE)).ok_or(Error::Timeout)?;
            }
            let request = |operation: &Operation| {
                Request::new(self.attachment.clone(), operation.clone(), Destination::Nowhere)
            };
            let mut batch = Vec::from_iter(operations.iter().map(request));
            let slots = Vec::from_iter(batch.iter_mut().map(Request::reply_to_slot));
            self.chain.submit(batch, Bringer::Leaves);
            for slot in slots {
                results.push(engine.wait(slot.filled(), Some(PATIENCE)).ok_or(Error::Timeout)?);
            }
        }
        Ok(results)
    }

    pub(super) fn read_one(&self, operation: Operation) -> Result<Reply> {
        self.read(vec![operation])?.remove(0)
    }

    /// Those of `paths` that it could find from the root and then read, were they there.
    pub(super) fn listable<'p>(
        &self,
        paths: impl Iterator<Item = &'p str>,
    ) -> Result<BTreeSet<&'p str>> {
        let mut paths = BTreeSet::from_iter(paths.filter(|path| path.len() <= LISTED_PATH_BYTES));
        let folders = BTreeSet::from_iter(paths.iter().flat_map(|path| ancestors(path)));
        let list = |path| Operation::GetChildrenPage { path, after: "".into(), limit: 0 };
        let closed = self.refused(&folders, list)?;
        let unreadable = self.refused(&paths, |path| Operation::GetData { path, watch: false })?;
        paths.retain(|path| {
            !unreadable.contains(path) && !ancestors(path).any(|folder| closed.contains(folder))
        });
        Ok(paths)
    }

    fn refused<'p>(
        &self,
        paths: &BTreeSet<&'p str>,
        operation: impl Fn(Arc<str>) -> Operation,
    ) -> Result<BTreeSet<&'p str>> {
        let mut refused = BTreeSet::new();
        // A few at a time, so that neither the paths' copies nor the replies pile up.
        for paths in Vec::from_iter(paths.iter().copied()).chunks(READS_PER_BATCH) {
            let results = self.read(paths.iter().map(|&path| operation(path.into())).collect())?;
            for (&path, result) in paths.iter().zip(results) {
                if !matches!(result, Ok(_) | Err(Error::NoNode { .. })) {
                    refused.insert(path);
                }
            }
        }
        Ok(refused)
    }
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let up = |&below: &_| (below != path::ROOT).then(|| path::parent(below));
    std::iter::successors(Some(path), up).skip(1)
}
