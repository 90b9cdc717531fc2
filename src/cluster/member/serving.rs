//! When a member serves clients.
//!
//! It starts once a request of its own has gone through the log, which shows that it has a leader
//! and all that was acknowledged before. It stops before the leader could expire its sessions.

use std::sync::atomic::Ordering::Relaxed;

use crate::cluster::types::NodeId;
use crate::cluster::{Replica, runtime};
use crate::model::{Error, Operation, Role, SessionId, path};
use crate::processor::Request;

impl Replica {
    fn is_in_contact(&self) -> bool {
        let confirmed = self.contact.lock().confirmed;
        confirmed.is_some_and(|time| time + self.timing.patience > runtime::now())
    }

    pub(super) fn has_vote(&self, node: NodeId) -> bool {
        self.applied.lock().membership.voter_ids().any(|voter| voter == node)
    }

    fn serving_role(&self) -> Role {
        match self.roster.lock().is_some() {
            true => Role::Leader,
            false if self.has_vote(self.id) => Role::Follower,
            false => Role::Observer,
        }
    }

    fn set_role(&self, role: Role) {
        let engine = &self.chain.engine;
        if engine.role.load() != role {
            self.chain.as_processor(|| self.uplink.set_role(engine, role));
            self.publish();
            let leader = self.view.lock().leader;
            tracing::info!(%role, leader, "the member's role has changed");
            self.changed.notify(usize::MAX);
        }
    }

    pub(in crate::cluster) async fn serve_whenever_able(&self) {
        let (engine, server) = (&self.chain.engine, self.id.server);
        loop {
            let is_able = || {
                !engine.role.load().is_serving()
                    && self.is_in_contact()
                    && self.applied.lock().reign.is_some()
                    && (self.has_vote(self.id)
                        || self.writer.store.is_none()
                        || !engine.tree.read().members().has_voter(server))
            };
            self.until(|| is_able().then_some(())).await;
            let stops = self.stops.load(Relaxed);
            self.sync(Vec::new()).await;
            // In-process sessions that are not attached died with an earlier run, or were dropped.
            let is_attached =
                |id| engine.leases.lock().attachment(id).is_some_and(|it| it.ending().is_none());
            let dead = self.closes(|id| !is_attached(id));
            if !dead.is_empty() && stops == self.stops.load(Relaxed) {
                self.sync(dead).await;
            }
            if stops == self.stops.load(Relaxed) {
                self.set_role(self.serving_role());
                let mut cut_off = engine.attachments();
                cut_off
                    .retain(|it| it.home.is_some() && it.ending().is_none() && !it.is_connected());
                let tree = engine.tree.read();
                let resumes =
                    Vec::from_iter(cut_off.iter().filter_map(|it| Request::resume(&tree, it)));
                drop(tree);
                self.chain.submit_internal(resumes, true);
            }
        }
    }

    /// Sends these through the log, and returns once they and all before them have been applied
    /// or given up on.
    async fn sync(&self, mut requests: Vec<Request>) {
        requests.push(self.own_request(Operation::Sync { path: path::ROOT.into() }));
        self.submit(requests).await;
    }

    /// Requests that close some of this server's in-process sessions.
    fn closes(&self, is_wanted: impl Fn(SessionId) -> bool) -> Vec<Request> {
        let (tree, home) = (self.chain.engine.tree.read(), Some(self.id.server));
        Request::closes(&tree, |id, terms| terms.home == home && is_wanted(id))
    }

    /// Called at every tick.
    pub(in crate::cluster) fn review_role(&self) {
        let (role, (settled, last)) = (self.chain.engine.role.load(), self.uplink.progress());
        let has_waited = runtime::now() > self.started + self.timing.patience;
        if self.is_in_contact() {
            if role.is_serving() {
                self.set_role(self.serving_role());
            }
        } else if role.is_serving() || settled < last {
            if role.is_serving() {
                tracing::warn!(
                    "the member has lost touch with the leader, and disconnects its clients"
                );
            }
            self.stop_serving();
        } else if self.settings.has_read_only_mode
            && has_waited
            && self.applied.lock().reign.is_some()
        {
            self.set_role(Role::ReadOnly);
        }
    }

    /// Disconnects every session. Writes that wait fail, and may or may not take effect.
    pub(in crate::cluster) fn stop_serving(&self) {
        self.stops.fetch_add(1, Relaxed);
        let mut given_up = self.own_request(Operation::Replicated);
        given_up.forwarded = self.chain.as_processor(|| self.uplink.close(&self.chain.engine));
        given_up.answer(Err(Error::ConnectionLoss));
        if given_up.forwarded > 0 {
            self.chain.submit_internal(vec![given_up], true);
        }
    }

    /// Finishes what is queued, closes the in-process sessions, and hands over if it leads.
    pub(in crate::cluster) async fn leave(&self) {
        let (engine, limit) = (&self.chain.engine, self.timing.call / 2);
        engine.close();
        let finish = async {
            self.sync(Vec::new()).await;
            self.chain.as_processor(|| engine.end_attachments());
            self.sync(self.closes(|_| true)).await;
        };
        if engine.role.load().is_serving() {
            runtime::within(limit, finish).await;
        }
        let nodes = self.applied.lock().membership.clone();
        let successor =
            self.roster.lock().as_ref().and_then(|it| it.best_follower(nodes.membership()));
        if let Some((raft, successor)) = self.raft.get().zip(successor)
            && raft.trigger().transfer_leader(successor).await.is_ok()
        {
            let is_replaced = || self.applied.lock().reign.filter(|it| it.leader != self.id.server);
            runtime::within(limit, self.until(is_replaced)).await;
        }
    }
}
