//! What a member knows of its cluster, for status.

use std::collections::BTreeSet;

use super::Replica;

/// One member of a cluster, as this one sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberStatus {
    /// Its id.
    pub id: u64,
    /// Where the other members reach it.
    pub address: String,
    /// Whether it has a vote now. One that is to vote gets that once it has caught up.
    pub is_voter: bool,
    /// Whether it leads.
    pub is_leader: bool,
    /// The log entries that it lacks. Only the leader knows, and only of members that are in touch.
    pub lag: Option<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct View {
    pub(crate) leader: Option<u64>,
    pub(crate) members: Vec<MemberStatus>,
}

impl Replica {
    pub(super) fn publish(&self) {
        let engine = &self.chain.engine;
        let (applied, listed) = (self.applied.lock().clone(), engine.tree.read().members());
        // Standalone data may list the members of a cluster that it was once in.
        let listed = if applied.log_id.is_some() { &listed } else { &self.settings.members };
        let lags = self.roster.lock().as_ref().map(|roster| roster.lags()).unwrap_or_default();
        let leader =
            applied.reign.map(|reign| reign.leader).filter(|_| engine.role.load().is_serving());
        let addresses = &mut self.calls.lock().addresses;
        for member in self.settings.members.0.values().chain(listed.0.values()) {
            addresses.learn(member.id(), member.address());
        }
        let status = |&id: &u64| MemberStatus {
            id,
            address: addresses.of(id).map_or(String::new(), ToString::to_string),
            is_voter: applied.membership.voter_ids().any(|node| node.server == id),
            is_leader: leader == Some(id),
            lag: lags.get(&id).copied(),
        };
        let members = BTreeSet::from_iter(listed.0.keys().chain(lags.keys()))
            .into_iter()
            .map(status)
            .collect();
        *self.view.lock() = View { leader, members };
    }
}
