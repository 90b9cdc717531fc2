//! Who is in touch with the leader, and what that means for Raft's members.
//!
//! `/zookeeper/config` says which servers should vote. Raft's members are incarnations of them:
//! whoever reports becomes a learner, and a learner that has caught up takes its server's vote.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use openraft::RaftMetrics;

use crate::cluster::peers::Report;
use crate::cluster::runtime;
use crate::cluster::settings::Timing;
use crate::cluster::types::{Membership, NodeId, Types};
use crate::model::{Members, is_majority};
use crate::processor::Candidates;

const FORGOTTEN_AFTER: Duration = Duration::from_secs(30);

pub(in crate::cluster) struct Roster {
    leader: NodeId,
    timing: Timing,
    start: Duration,
    now: Duration,
    servers: BTreeMap<u64, Server>,
    /// How far the log had committed at recent times. Whoever has the oldest is caught up.
    marks: VecDeque<(Duration, u64)>,
    wanted_leader: Option<u64>,
    quiet_until: Duration,
}

struct Server {
    node: NodeId,
    heard: Duration,
    has_log: bool,
    listed: u32,
    matched: Option<u64>,
    lag: Option<u64>,
}

#[derive(Debug)]
pub(super) enum Step {
    Add(BTreeSet<NodeId>),
    Vote(BTreeSet<NodeId>),
    Remove(BTreeSet<NodeId>),
}

impl Roster {
    pub(super) fn new(leader: NodeId, barrier: u64, timing: Timing) -> Self {
        let (now, servers, wanted_leader) = (runtime::now(), BTreeMap::new(), None);
        let marks = [(now, barrier)].into();
        Self { leader, timing, start: now, now, servers, marks, wanted_leader, quiet_until: now }
    }

    /// Returns false if another incarnation of that server is still in touch, unless this one
    /// votes.
    pub(in crate::cluster) fn hear(
        &mut self,
        node: NodeId,
        has_vote: bool,
        report: &Report,
    ) -> bool {
        let (heard, known) = (runtime::now(), self.servers.get(&node.server));
        let is_taken =
            known.is_some_and(|it| it.node != node && heard < it.heard + 3 * self.timing.tick);
        if node.server == self.leader.server && node != self.leader || is_taken && !has_vote {
            return false;
        }
        let (matched, lag) =
            known.filter(|it| it.node == node).map_or((None, None), |it| (it.matched, it.lag));
        let (has_log, listed) = (report.has_log, report.listed);
        self.servers.insert(node.server, Server { node, heard, has_log, listed, matched, lag });
        self.wanted_leader = report.wanted_leader.or(self.wanted_leader);
        true
    }

    pub(super) fn observe(&mut self, metrics: &RaftMetrics<Types>, now: Duration) -> Candidates {
        self.now = now;
        self.marks.extend(metrics.last_applied.map(|applied| (now, applied.index)));
        while self.marks.get(1).is_some_and(|&(time, _)| time + self.timing.call / 2 < now) {
            self.marks.pop_front();
        }
        self.servers.retain(|_, server| server.heard + FORGOTTEN_AFTER > now);
        for server in self.servers.values_mut() {
            let matched = metrics.replication.as_ref().and_then(|all| *all.get(&server.node)?);
            server.matched = if server.node == self.leader {
                metrics.last_log_index
            } else {
                matched.map(|it| it.index)
            };
            server.lag = metrics
                .last_log_index
                .zip(server.matched)
                .map(|(last, it)| last.saturating_sub(it));
        }
        let ids = |test: fn(&Self, &Server) -> bool| {
            self.servers
                .iter()
                .filter(|(_, server)| test(self, server))
                .map(|(&id, _)| id)
                .collect()
        };
        Candidates { caught_up: ids(Self::is_caught_up), without_log: ids(Self::lacks_log) }
    }

    fn is_in_touch(&self, server: &Server) -> bool {
        server.heard + self.timing.call > self.now
    }

    fn is_caught_up(&self, server: &Server) -> bool {
        self.is_in_touch(server) && server.matched >= self.marks.front().map(|&(_, index)| index)
    }

    /// In a cluster that is all in memory, no one does.
    fn lacks_log(&self, server: &Server) -> bool {
        !server.has_log && self.servers.get(&self.leader.server).is_none_or(|leader| leader.has_log)
    }

    fn ready(&self, id: u64) -> Option<&Server> {
        self.servers.get(&id).filter(|server| self.is_caught_up(server) && !self.lacks_log(server))
    }

    fn is_ready(&self, node: &NodeId) -> bool {
        self.ready(node.server).is_some_and(|server| server.node == *node)
    }

    /// The servers that are in touch, each with the entries that it lacks.
    pub(in crate::cluster) fn lags(&self) -> BTreeMap<u64, u64> {
        let in_touch = self.servers.iter().filter(|(_, server)| self.is_in_touch(server));
        in_touch.filter_map(|(&id, server)| Some((id, server.lag?))).collect()
    }

    pub(super) fn next_step(&self, members: &Members, nodes: &Membership) -> Option<Step> {
        let voters = BTreeSet::from_iter(nodes.voter_ids());
        let holder = |id| voters.iter().copied().find(|node| node.server == id);
        let wanted = BTreeSet::from_iter(
            members
                .voters()
                .filter_map(|id| self.ready(id).map(|it| it.node).or_else(|| holder(id))),
        );
        let has_quorum = is_majority(wanted.iter().map(|node| self.is_ready(node)));
        let reporting = self.servers.values().map(|server| server.node);
        let new = BTreeSet::from_iter(reporting.filter(|node| nodes.get_node(node).is_none()));
        let gone = BTreeSet::from_iter(nodes.non_write_voter_ids().filter(|node| {
            match self.servers.get(&node.server) {
                Some(server) => server.node != *node,
                None => *node != self.leader && self.now > self.start + FORGOTTEN_AFTER,
            }
        }));
        // An unfinished change of voters comes first, since openraft finishes it with any other.
        if has_quorum && *nodes.get_joint_config() != [wanted.clone()] {
            Some(Step::Vote(wanted))
        } else if !new.is_empty() {
            Some(Step::Add(new))
        } else {
            (!gone.is_empty()).then_some(Step::Remove(gone))
        }
    }

    /// Whether most voters have been started with the settings that have this checksum.
    pub(super) fn most_list(&self, members: &Members, checksum: u32) -> bool {
        let agrees = |id| self.servers.get(&id).is_some_and(|server| server.listed == checksum);
        is_majority(members.voters().map(agrees))
    }

    /// Whether enough time has passed since the last attempt that may have failed.
    pub(super) fn take_turn(&mut self) -> bool {
        let is_time = self.now >= self.quiet_until;
        if is_time {
            self.quiet_until = self.now + self.timing.call;
        }
        is_time
    }

    /// The voter that has the most of the log, besides the leader.
    pub(in crate::cluster) fn best_follower(&self, nodes: &Membership) -> Option<NodeId> {
        let others = nodes.voter_ids().filter(|node| *node != self.leader && self.is_ready(node));
        others.max_by_key(|node| self.servers.get(&node.server).map(|it| (it.matched, it.heard)))
    }

    /// Whom to hand over to now, if that has been asked for or the leader has lost its vote.
    pub(super) fn successor(&mut self, nodes: &Membership) -> Option<NodeId> {
        let successor = match self.wanted_leader.take() {
            _ if nodes.voter_ids().all(|node| node != self.leader) => self.best_follower(nodes),
            wanted => {
                nodes.voter_ids().find(|node| Some(node.server) == wanted && self.is_ready(node))
            }
        };
        successor.filter(|&node| node != self.leader && self.take_turn())
    }
}
