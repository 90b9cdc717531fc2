//! Final: where committed transactions become visible.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Engine, Request, RequestProcessor};
use crate::model::{
    Change, Error, EventType, Fault, Operation, Reply, SessionTerms, Stat, Txn, Zxid,
};
use crate::session::{Wakeups, Watches};
use crate::tree::{ApplyError, Node, Observer, Tree};

/// Requests handled under one hold of the tree's lock.
pub(super) const RUN: usize = 256;

/// Applies each transaction, fires its watches, and answers it and the reads queued behind it.
///
/// Only requests with a transaction go on, to the commit hooks.
pub struct FinalProcessor {
    engine: Arc<Engine>,
}

impl RequestProcessor for FinalProcessor {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        for run in batch.chunks_mut(RUN) {
            let mut wakeups = Wakeups::default();
            let mut tree = self.engine.tree.write();
            if run.len() > 1 {
                let txns = run.iter().filter_map(Request::txn).flat_map(|txn| txn.change.paths());
                let reads = run.iter().filter(|request| request.txn.is_none());
                tree.warm(txns.chain(reads.flat_map(|request| request.operation.paths())));
            }
            for request in run {
                match request.txn.take() {
                    Some(txn) => {
                        self.commit(&txn, request, &mut tree, &mut wakeups).map_err(Fault::new)?;
                        request.txn = Some(txn);
                    }
                    None => request.reply_from(&self.engine, &tree, &mut wakeups),
                }
            }
            self.engine.plan_reaping(&tree);
        }
        // One that is `Replicated` with no transaction tells the hooks of a gap.
        batch.retain(|request| {
            request.txn.is_some() || matches!(request.operation, Operation::Replicated)
        });
        Ok(())
    }
}

impl FinalProcessor {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self { engine }
    }

    fn commit(
        &self,
        txn: &Txn,
        request: &mut Request,
        tree: &mut Tree,
        wakeups: &mut Wakeups,
    ) -> Result<(), ApplyError> {
        let engine = &*self.engine;
        let mut closed = None;
        if let Change::CloseSession { expired } = txn.change {
            closed = engine.leases.lock().revoke(txn.session);
            // An expired session hears nothing more, not even of its own ephemerals.
            if let Some(attachment) = closed.take_if(|_| expired) {
                engine.end(&attachment, &Error::SessionExpired, wakeups);
            }
        }
        let reply = match &txn.change {
            Change::Multi(parts) => Reply::Multi(Vec::with_capacity(parts.len())),
            Change::AttachSession(terms) => Reply::Session(txn.session, *terms),
            _ => Reply::Done,
        };
        let mut watches = engine.watches.lock();
        let mut effects = Effects { watches: &mut watches, zxid: txn.zxid, wakeups, reply };
        tree.apply(txn, &mut effects)?;
        let reply = effects.reply;
        drop(watches);
        if let Change::AttachSession(terms) = txn.change {
            self.attach(request, txn, terms, tree, wakeups);
        }
        request.reply(request.answer.as_deref().cloned().unwrap_or(Ok(reply)), txn.zxid, wakeups);
        if let Some(attachment) = closed {
            engine.end(&attachment, &Error::SessionClosed, wakeups);
        }
        Ok(())
    }

    fn attach(
        &self,
        request: &Request,
        txn: &Txn,
        terms: SessionTerms,
        tree: &Tree,
        wakeups: &mut Wakeups,
    ) {
        let engine = &*self.engine;
        // Otherwise it was attached at another member.
        let local = Some(&request.caller).filter(|caller| caller.session == txn.session);
        let mut leases = engine.leases.lock();
        if let Some(caller) = local {
            caller.generation.store(terms.generation, Ordering::Release);
            caller.set_connected(true, wakeups);
            engine.watches.lock().resume(caller, tree, &engine.settings.limits, wakeups);
        }
        // An in-process client that gave up waiting for this will ask again.
        let is_ours = terms.home == Some(engine.settings.server_id);
        let kept = local.or(leases.attachment(txn.session).filter(|_| is_ours)).cloned();
        let key = kept.as_ref().map(|kept| kept.key);
        let previous = leases.grant(txn.session, terms, kept, engine.session_time());
        if let Some(previous) = previous.filter(|previous| Some(previous.key) != key) {
            engine.end(&previous, &Error::SessionMoved, wakeups);
        }
        engine.plan_expiry(&leases);
    }
}

/// Turns what `apply` does into events and a reply.
struct Effects<'a> {
    watches: &'a mut Watches,
    zxid: Zxid,
    wakeups: &'a mut Wakeups,
    reply: Reply,
}

impl Observer for Effects<'_> {
    fn event(&mut self, event: EventType, path: &str, node: &Node) {
        self.watches.fire(event, path, node, self.zxid, self.wakeups);
    }

    fn applied(&mut self, part: &Change, stat: Option<Stat>) {
        let reply = match (part, stat) {
            (Change::Create { path, .. }, Some(stat)) => Reply::Created(path.clone(), stat),
            (Change::Configure { data }, Some(stat)) => Reply::Data(data.clone(), stat),
            (_, Some(stat)) => Reply::Stat(stat),
            (_, None) => Reply::Done,
        };
        match &mut self.reply {
            Reply::Multi(replies) => replies.push(reply),
            Reply::Done => self.reply = reply,
            _ => {}
        }
    }
}
