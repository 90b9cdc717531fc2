//! How a member gets its cluster: it founds one, or a leader calls on it.
//!
//! Founding needs every voter to say that it is in no cluster. Were a majority enough, members that
//! had lost their disks could start an empty cluster beside the one that has the data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::cluster::storage::Applied;
use crate::cluster::types::NodeId;
use crate::cluster::{Replica, runtime};
use crate::model::{Change, Fault, SessionId, Zxid};

const COMPLAIN_AFTER: Duration = Duration::from_secs(5);

/// What the other members have lately said to one that has no cluster.
#[derive(Default)]
pub(in crate::cluster) struct Survey {
    unbound: BTreeMap<u64, Unbound>,
    /// A member of a cluster, and when it answered.
    bound: Option<(u64, Duration)>,
}

/// The answer of a member that has no cluster.
pub(super) struct Unbound {
    pub(super) node: NodeId,
    pub(super) zxid: Zxid,
    pub(super) has_log: bool,
    pub(super) asked: Duration,
}

impl Survey {
    pub(super) fn note_unbound(&mut self, answer: Unbound) {
        self.unbound.insert(answer.node.server, answer);
    }

    pub(super) fn note_bound(&mut self, server: u64, asked: Duration) {
        self.unbound.remove(&server);
        self.bound = Some((server, asked));
    }

    pub(super) fn knows(&self, server: u64) -> bool {
        self.unbound.contains_key(&server)
    }
}

impl Replica {
    /// Takes the caller's cluster for its own, unless that would replace standalone data.
    pub(in crate::cluster) fn join(&self, cluster: u64) -> bool {
        let is_empty = self.chain.engine.tree.read().zxid() == 0;
        if is_empty {
            // It becomes durable with the first vote.
            self.identity.lock().cluster = Some(cluster);
            self.changed.notify(usize::MAX);
        }
        is_empty
    }

    /// Returns once the member has a cluster, with whether it has just founded that.
    pub(in crate::cluster) async fn find_cluster(&self) -> Result<bool, Fault> {
        let settled = || match self.identity.lock().cluster {
            Some(_) => Some(Ok(None)),
            None => self.founding_voters().map(|voters| voters.map(Some)),
        };
        let voters = match runtime::within(COMPLAIN_AFTER, self.until(settled)).await {
            Some(voters) => voters,
            None => {
                let is_silent = |&id: &u64| id != self.id.server && !self.survey.lock().knows(id);
                let silent = Vec::from_iter(self.settings.members.voters().filter(is_silent));
                tracing::warn!(
                    ?silent,
                    "waiting for a leader, or for every voter to start a new cluster"
                );
                self.until(settled).await
            }
        };
        match voters? {
            Some(voters) => self.found(voters).await.map(|()| true),
            None => Ok(false),
        }
    }

    /// The voters of the cluster that this member is to found now. The founder is the one with
    /// data, or else the one with the lowest id.
    fn founding_voters(&self) -> Option<Result<BTreeSet<NodeId>, Fault>> {
        let (survey, members) = (self.survey.lock(), &self.settings.members);
        let is_recent = |asked: Duration| asked + self.timing.call > runtime::now();
        let zxid = self.chain.engine.tree.read().zxid();
        let rank = |server, zxid| (members.has_voter(server), zxid, Reverse(server));
        let others = Vec::from_iter(survey.unbound.values().filter(|it| is_recent(it.asked)));
        let other_voters = || others.iter().filter(|it| members.has_voter(it.node.server));
        let has_log = self.writer.store.is_some();
        if let Some(durable) = other_voters().find(|it| it.has_log)
            && !has_log
            && members.has_voter(self.id.server)
        {
            return Some(Err(Fault::new(format_args!(
                "this voter is in memory, so it would forget writes that count as stored, while \
                 voter {} has a data directory. Give it one too, or make it an observer",
                durable.node.server
            ))));
        }
        let bound = survey.bound.filter(|&(_, asked)| is_recent(asked)).map(|(server, _)| server);
        let senior =
            others.iter().find(|it| rank(it.node.server, it.zxid) > rank(self.id.server, zxid));
        match bound.or(senior.map(|it| it.node.server)) {
            Some(other) if zxid > 0 => {
                return Some(Err(Fault::new(format_args!(
                    "this member has standalone data up to zxid {zxid:#x}, but the cluster's data \
                     comes from member {other}. Only one voter may bring data: move this member's \
                     files aside, and it will get a copy. If its data is the one to keep, empty \
                     the data directory of member {other} instead"
                ))));
            }
            Some(_) => return None,
            None => {}
        }
        let empty = other_voters().filter(|it| it.zxid == 0 && it.has_log == has_log);
        let voters = BTreeSet::from_iter(empty.map(|it| it.node).chain([self.id]));
        // A sole voter has no one to ask. If it had a cluster before, that will soon call on it.
        let has_listened = voters.len() > 1 || !is_recent(self.started);
        let are_all = voters.iter().map(|node| node.server).eq(members.voters());
        (are_all && has_listened).then_some(Ok(voters))
    }

    async fn found(&self, voters: BTreeSet<NodeId>) -> Result<(), Fault> {
        let engine = &self.chain.engine;
        self.identity.lock().cluster = Some(engine.random.u64().map_err(Fault::new)?);
        let zxid = engine.tree.read().zxid() + 1;
        let configure = Change::Configure { data: self.settings.members.text(zxid) };
        let amended =
            engine.tree.write().amend(0, engine.clock.unix_millis(), SessionId(0), configure);
        amended.map_err(Fault::new)?;
        self.store_founding(Applied::founding(zxid, voters)).await.map_err(Fault::new)?;
        self.announce_gap();
        tracing::info!(zxid, "founded a new cluster");
        Ok(())
    }
}
