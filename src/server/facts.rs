//! What monitoring reports, as data. The four-letter words and the admin commands shape it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::environment::file_descriptors;
use super::{Gauges, Health, ZOOKEEPER_VERSION};
use crate::model::{Role, SessionId, WatchKinds};
use crate::net::Traffic;
use crate::storage::FolderSize;

/// One value in a list of facts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Whole(i64),
    Decimal(f64),
    Text(String),
}

/// Values under ZooKeeper's names, in order.
pub(crate) type Facts = Vec<(&'static str, Fact)>;

impl Fact {
    pub(crate) fn whole(number: impl TryInto<i64>) -> Self {
        Self::Whole(number.try_into().unwrap_or(i64::MAX))
    }

    pub(crate) fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    fn millis(time: Duration) -> Self {
        Self::whole(time.as_millis())
    }
}

/// How the listener was set up.
#[derive(Clone, Default)]
pub(crate) struct Ports {
    pub(crate) plain: Option<SocketAddr>,
    pub(crate) secure: Option<SocketAddr>,
    pub(crate) backlog: i32,
    /// The `tickTime` of zoo.cfg, if that is where the timeouts came from.
    pub(crate) tick: Option<Duration>,
}

pub(crate) struct ConnectionFacts {
    pub(crate) peer: SocketAddr,
    #[cfg_attr(not(feature = "admin"), expect(dead_code, reason = "the words list all as one"))]
    pub(crate) is_secure: bool,
    pub(crate) established_millis: i64,
    /// Its id and timeout.
    pub(crate) session: Option<(SessionId, Duration)>,
    pub(crate) outstanding: usize,
    pub(crate) traffic: Traffic,
}

pub(crate) struct WatchSummary {
    pub(crate) sessions: usize,
    pub(crate) paths: usize,
    pub(crate) watches: usize,
}

pub(crate) struct SessionFacts {
    pub(crate) id: SessionId,
    pub(crate) timeout: Duration,
    pub(crate) ephemerals: Vec<String>,
}

impl Gauges {
    pub(crate) fn is_serving(&self) -> bool {
        self.chain.engine.role.load() != Role::Looking
    }

    pub(crate) fn is_read_only(&self) -> bool {
        let engine = &self.chain.engine;
        engine.role.load() == Role::ReadOnly || engine.fault().is_some()
    }

    /// That of all connections since the start, or since it was last reset.
    pub(crate) fn traffic(&self) -> Traffic {
        *self.connections.traffic.lock()
    }

    /// Requests that are in the chain.
    pub(crate) fn outstanding(&self) -> usize {
        self.chain.engine.leases.lock().attachments().map(|it| it.queued.load(Relaxed)).sum()
    }

    /// Oldest first.
    pub(crate) fn connection_facts(&self) -> Vec<ConnectionFacts> {
        let connections = self.connections.connections();
        let tree = self.chain.engine.tree.read();
        let session = |id| Some((id, tree.session(id)?.timeout));
        Vec::from_iter(connections.iter().map(|info| ConnectionFacts {
            peer: info.peer,
            is_secure: info.is_secure,
            established_millis: info.established_millis,
            session: info.attachment.get().and_then(|it| session(it.session)),
            outstanding: info.attachment.get().map_or(0, |it| it.queued.load(Relaxed)),
            traffic: *info.traffic.lock(),
        }))
    }

    pub(crate) fn session_facts(&self) -> Vec<SessionFacts> {
        let tree = self.chain.engine.tree.read();
        Vec::from_iter(tree.sessions().map(|(id, terms)| SessionFacts {
            id,
            timeout: terms.timeout,
            ephemerals: tree.ephemerals(id).map(|node| node.path.text()).collect(),
        }))
    }

    /// Sorted. As in ZooKeeper, watches on children alone are left out.
    pub(crate) fn data_watches(&self) -> Vec<(SessionId, Arc<str>)> {
        let mut watches = Vec::from_iter(
            self.chain
                .engine
                .watches
                .lock()
                .iter()
                .filter(|&(_, _, kinds)| kinds != WatchKinds::CHILDREN)
                .map(|(owner, path, _)| (owner.session, path.clone())),
        );
        watches.sort_unstable();
        watches.dedup();
        watches
    }

    pub(crate) fn watch_summary(&self) -> WatchSummary {
        let watches = self.data_watches();
        WatchSummary {
            sessions: watches.chunk_by(|left, right| left.0 == right.0).count(),
            paths: BTreeSet::from_iter(watches.iter().map(|(_, path)| path)).len(),
            watches: watches.len(),
        }
    }

    /// The data directory and the log directory. Both are blank for a server in memory.
    pub(crate) fn folders(&self) -> [FolderSize; 2] {
        self.store.upgrade().map(|store| store.sizes()).unwrap_or_default()
    }

    /// The figures of `mntr`, without its `zk_`.
    pub(crate) fn monitor_facts(&self) -> Facts {
        let (status, traffic) = (self.status(), self.traffic());
        let mut facts = vec![
            ("version", Fact::text(ZOOKEEPER_VERSION)),
            ("server_state", Fact::text(status.role)),
            ("avg_latency", Fact::Decimal(traffic.mean_latency_millis())),
            ("min_latency", Fact::millis(traffic.least_latency.unwrap_or_default())),
            ("max_latency", Fact::millis(traffic.most_latency)),
            ("packets_received", Fact::whole(traffic.received)),
            ("packets_sent", Fact::whole(traffic.sent)),
            ("num_alive_connections", Fact::whole(status.connections)),
            ("outstanding_requests", Fact::whole(self.outstanding())),
            ("znode_count", Fact::whole(znode_count(status.nodes))),
            ("watch_count", Fact::whole(status.watches)),
            ("ephemerals_count", Fact::whole(status.ephemerals)),
            ("approximate_data_size", Fact::whole(status.data_bytes)),
            ("uptime", Fact::millis(status.uptime)),
            ("global_sessions", Fact::whole(status.sessions)),
            ("cnt_fsynctime", Fact::whole(status.fsync.count())),
            ("sum_fsynctime", Fact::millis(status.fsync.sum())),
            ("avg_fsynctime", Fact::Decimal(mean_millis(status.fsync.sum(), status.fsync.count()))),
            ("unrecoverable_error_count", Fact::whole(matches!(status.health, Health::Failed(_)))),
        ];
        facts.extend(file_descriptors());
        #[cfg(feature = "cluster")]
        facts.extend(member_facts(&status));
        facts
    }

    /// The settings of `conf`.
    pub(crate) fn config_facts(&self) -> Facts {
        let (settings, [data, logs]) = (&self.chain.engine.settings, self.folders());
        let ports = self.ports.get().cloned().unwrap_or_default();
        let port = |address: Option<SocketAddr>| address.map_or(-1, |it| it.port().into());
        let (least, most) = settings.session_timeouts.clone().into_inner();
        vec![
            ("clientPort", Fact::Whole(port(ports.plain))),
            ("secureClientPort", Fact::Whole(port(ports.secure))),
            ("dataDir", Fact::text(data.path.display())),
            ("dataDirSize", Fact::whole(data.bytes)),
            ("dataLogDir", Fact::text(logs.path.display())),
            ("dataLogSize", Fact::whole(logs.bytes)),
            ("tickTime", Fact::millis(ports.tick.unwrap_or(least / 2))),
            ("maxClientCnxns", Fact::whole(settings.limits.connections_per_address)),
            ("minSessionTimeout", Fact::millis(least)),
            ("maxSessionTimeout", Fact::millis(most)),
            ("clientPortListenBacklog", Fact::whole(ports.backlog)),
            ("serverId", Fact::whole(settings.server_id)),
        ]
    }
}

/// An operation's name as `cons` gives it.
pub(crate) fn abbreviate(operation: &str) -> String {
    match operation {
        "createSession" | "resumeSession" => "SESS".into(),
        "getAllChildrenNumber" => "GETACN".into(),
        "multiRead" => "MLTR".into(),
        "checkWatches" => "CHKW".into(),
        "removeWatches" => "REMW".into(),
        name => name.chars().take(4).map(|letter| letter.to_ascii_uppercase()).collect(),
    }
}

#[cfg(feature = "cluster")]
impl Gauges {
    /// What `conf` adds on a member, before the text of the configuration.
    pub(crate) fn membership_facts(&self) -> Option<(Facts, String)> {
        self.member.get()?;
        let engine = &self.chain.engine;
        let (tree, id) = (engine.tree.read(), engine.settings.server_id);
        let own = tree.members().0.remove(&id);
        let (quorum_port, election_port) = own.as_ref().map_or((0, 0), |own| own.ports());
        let facts = vec![
            ("electionPort", Fact::whole(election_port)),
            ("quorumPort", Fact::whole(quorum_port)),
            ("peerType", Fact::whole(own.is_none_or(|own| !own.is_voter()))),
        ];
        Some((facts, String::from_utf8_lossy(&tree.get(crate::model::path::CONFIG)?.data).into()))
    }
}

#[cfg(feature = "cluster")]
fn member_facts(status: &super::Status) -> Facts {
    let state = match status.role {
        Role::Standalone => return Vec::new(),
        Role::Leader => "leading - broadcast",
        Role::Follower => "following - broadcast",
        Role::Observer => "observing - broadcast",
        Role::ReadOnly | Role::Looking => "looking - election",
    };
    let voters = status.members.iter().filter(|member| member.is_voter).count();
    let mut facts = vec![("peer_state", Fact::text(state)), ("quorum_size", Fact::whole(voters))];
    if status.role == Role::Leader {
        let others = status.members.iter().filter(|it| !it.is_leader && it.lag.is_some());
        let (followers, observers): (Vec<_>, Vec<_>) = others.partition(|member| member.is_voter);
        facts.extend([
            ("learners", Fact::whole(followers.len() + observers.len())),
            ("synced_followers", Fact::whole(followers.len())),
            ("synced_observers", Fact::whole(observers.len())),
        ]);
    }
    facts
}

/// ZooKeeper counts the root twice.
pub(crate) fn znode_count(nodes: usize) -> usize {
    nodes + 1
}

fn mean_millis(total: Duration, count: u64) -> f64 {
    total.as_secs_f64() * 1e3 / count.max(1) as f64
}

impl Traffic {
    pub(crate) fn mean_latency_millis(&self) -> f64 {
        mean_millis(self.total_latency, self.answered)
    }
}
