//! Each member reports to the leader at every tick. That keeps its sessions alive, and the answer
//! tells it that it is still part of a working cluster.

use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;

use super::founding::Unbound;
use crate::cluster::peers::{Answer, Call, CallError, Report, Standing};
use crate::cluster::types::{NodeId, Reign, Vote};
use crate::cluster::{Replica, runtime};

#[derive(Default)]
pub(in crate::cluster) struct Contact {
    pub(super) reign: Option<Reign>,
    /// The leader that last answered, and when that report was sent.
    answered: Option<(u64, Duration)>,
    /// The same in session time. Only sessions heard since need reporting.
    sessions_reported: Duration,
    /// What the leader and this member had applied at that answer.
    applied: (u64, u64),
    /// When the last report was sent that found this member keeping up.
    pub(super) confirmed: Option<Duration>,
    pub(in crate::cluster) wanted_leader: Option<u64>,
    /// The vote of a leader that is known to be dead.
    mourned: Option<Vote>,
}

impl Contact {
    pub(in crate::cluster) fn new(reign: Option<Reign>) -> Self {
        Self { reign, ..Self::default() }
    }
}

impl Replica {
    fn raft_leader(&self) -> Option<u64> {
        Some(self.raft.get()?.server_metrics().borrow_watched().current_leader?.server)
    }

    pub(in crate::cluster) fn report(self: &Arc<Self>) {
        let (engine, contact) = (&self.chain.engine, self.contact.lock());
        let sent = (runtime::now(), engine.session_time());
        let is_recent = |&(_, time): &(u64, Duration)| time + 3 * self.timing.tick > sent.0;
        let mut targets = match contact.answered.filter(is_recent) {
            Some((leader, _)) => vec![leader],
            None => self.calls.lock().addresses.servers(),
        };
        targets.extend(self.raft_leader());
        // A member that is not in touch may not know where the leader is, or that there is one.
        if self.roster.lock().is_some() {
            let view = self.view.lock();
            targets.extend(view.members.iter().filter(|it| it.lag.is_none()).map(|it| it.id));
        }
        targets.sort_unstable();
        targets.dedup();
        let report = Report {
            address: self.settings.own.address().into(),
            has_log: self.writer.store.is_some(),
            listed: self.settings.checksum(),
            sessions: engine.leases.lock().alive_since(contact.sessions_reported, sent.1),
            wanted_leader: contact.wanted_leader,
        };
        drop(contact);
        for server in targets {
            if server == self.id.server {
                self.take_standing(server, self.hear_report(self.id, &report), sent);
                continue;
            }
            let to = NodeId::any_of(server);
            let (replica, answer) =
                (self.clone(), self.call(to, Call::Report(report.clone()), self.timing.call));
            runtime::spawn(async move {
                match answer.await {
                    Ok(Answer::Standing(standing)) => replica.take_standing(server, standing, sent),
                    Err(CallError::Refused) => replica.replace_dead_leader(server).await,
                    Err(error @ (CallError::OtherCluster | CallError::OtherServer)) => {
                        replica.warn_of(server, error)
                    }
                    _ => {}
                }
            });
        }
    }

    pub(in crate::cluster) fn hear_report(&self, from: NodeId, report: &Report) -> Standing {
        let engine = &self.chain.engine;
        let has_vote = self.has_vote(from);
        let is_heard = self.roster.lock().as_mut().map(|it| it.hear(from, has_vote, report));
        if is_heard != Some(false) && (from.server != self.id.server || from == self.id) {
            self.calls.lock().addresses.learn(from.server, &report.address);
        }
        if is_heard == Some(true) {
            let (mut leases, now) = (engine.leases.lock(), engine.session_time());
            report
                .sessions
                .iter()
                .filter(|_| from != self.id)
                .for_each(|&id| leases.renew(id, now));
            engine.plan_expiry(&leases);
            return Standing::Leading { applied: self.applied.lock().index() };
        }
        if self.identity.lock().cluster.is_none() {
            if from != self.id && !self.survey.lock().knows(from.server) {
                self.nudge();
            }
            let (zxid, has_log) = (engine.tree.read().zxid(), self.writer.store.is_some());
            return Standing::Unbound { node: self.id, zxid, has_log };
        }
        let locate = |leader| Some((leader, self.calls.lock().addresses.of(leader)?.to_string()));
        Standing::Member { leader: self.raft_leader().and_then(locate) }
    }

    fn take_standing(
        &self,
        server: u64,
        standing: Standing,
        (sent, sessions): (Duration, Duration),
    ) {
        match standing {
            Standing::Unbound { .. } if server == self.id.server => return,
            Standing::Unbound { node, zxid, has_log } => {
                self.survey.lock().note_unbound(Unbound { node, zxid, has_log, asked: sent });
            }
            Standing::Member { leader } => {
                self.survey.lock().note_bound(server, sent);
                let elsewhere = leader.filter(|(leader, _)| *leader != self.id.server);
                elsewhere.inspect(|(leader, address)| {
                    self.calls.lock().addresses.learn(*leader, address)
                });
            }
            Standing::Leading { applied } => {
                self.survey.lock().note_bound(server, sent);
                let (own, mut contact) = (self.applied.lock().index(), self.contact.lock());
                if contact.answered.is_none_or(|(_, last)| last <= sent) {
                    // Reports can get through while the log does not.
                    if own >= contact.applied.0 || own > contact.applied.1 {
                        contact.confirmed = Some(sent);
                    }
                    (contact.answered, contact.sessions_reported) =
                        (Some((server, sent)), sessions);
                    contact.applied = (applied, own);
                }
            }
        }
        self.changed.notify(usize::MAX);
    }

    /// A link that closes has the leader dialled again at once, to learn whether it is dead.
    pub(in crate::cluster) fn link_closed(&self, address: &str, was_refused: bool) {
        let mut calls = self.calls.lock();
        calls.fail_all_to(
            address,
            if was_refused { CallError::Refused } else { CallError::Unreachable },
        );
        let is_leaders = self
            .raft_leader()
            .and_then(|it| calls.addresses.of(it))
            .is_some_and(|it| **it == *address);
        if is_leaders
            && !was_refused
            && self
                .contact
                .lock()
                .answered
                .is_some_and(|(_, time)| time + self.timing.call > runtime::now())
        {
            self.nudge();
        }
    }

    /// Nothing listens at that server's address. If it led, there is no need to wait out its lease.
    ///
    /// No read relies on the lease, and a pre-vote fails while a quorum still hears the leader.
    async fn replace_dead_leader(&self, server: u64) {
        let Some(raft) = self.raft.get() else { return };
        let metrics = raft.server_metrics();
        let (vote, voters) = {
            let now = metrics.borrow_watched();
            (now.vote, Vec::from_iter(now.membership_config.voter_ids()))
        };
        let leader = vote.leader_id.voted_for;
        if !vote.committed
            || leader.server != server
            || self.contact.lock().mourned.replace(vote) == Some(vote)
        {
            return;
        }
        let others = voters.iter().filter(|&&node| node != leader);
        let Some(turn) = others.clone().position(|&node| node == self.id) else { return };
        // Voters take turns, so that they do not split the vote.
        let step = self.timing.tick / 4;
        let mut pause = step / 10 + step * turn as u32;
        for _ in 0..4 {
            // A transfer to the old leader itself does nothing here but end its lease.
            let _ =
                raft.handle_transfer_leader(TransferLeaderRequest::new(vote, leader, None)).await;
            runtime::sleep(pause).await;
            if metrics.borrow_watched().vote != vote {
                return;
            }
            let _ = raft.trigger().elect(true).await;
            pause = step * others.clone().count() as u32;
        }
    }
}
