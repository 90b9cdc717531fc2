//! How a server is doing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::model::{Fault, Role, Zxid};
use crate::processor::{Chain, Histogram, StageStatus};
use crate::storage::Store;

/// Whether all is well with a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It is.
    Ok,
    /// It serves as usual, but background work such as a snapshot has failed. That is tried again.
    Degraded(Fault),
    /// It takes no writes until it is restarted. Nothing acknowledged is lost.
    Failed(Fault),
}

/// A server's figures at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Whether all is well.
    pub health: Health,
    /// Its part in serving clients.
    pub role: Role,
    /// How long it has run.
    pub uptime: Duration,
    /// The last transaction applied.
    pub zxid: Zxid,
    /// Nodes, counting the four that are built in.
    pub nodes: usize,
    /// The length of all paths and data.
    pub data_bytes: u64,
    /// Ephemeral nodes.
    pub ephemerals: usize,
    /// Sessions, on all members of a cluster.
    pub sessions: usize,
    /// Watches on this server.
    pub watches: usize,
    /// Open connections of network clients.
    pub connections: usize,
    /// The memory of requests in the chain.
    pub queued_bytes: usize,
    /// The stages of the chain, in order.
    pub stages: Vec<StageStatus>,
    /// The time to write and fsync a batch.
    pub fsync: Histogram,
    /// The id of the cluster's leader, while this member serves.
    #[cfg(feature = "cluster")]
    pub leader: Option<u64>,
    /// The cluster's members. A standalone server has none.
    #[cfg(feature = "cluster")]
    pub members: Vec<crate::cluster::MemberStatus>,
}

/// What status is read from. It can outlive the server, and keeps no file open.
pub(crate) struct Gauges {
    pub(crate) chain: Arc<Chain>,
    pub(super) store: Weak<Store>,
    started: Duration,
    #[cfg(feature = "net")]
    pub(crate) connections: Arc<crate::net::Registry>,
    #[cfg(feature = "net")]
    pub(crate) ports: std::sync::OnceLock<super::facts::Ports>,
    #[cfg(feature = "cluster")]
    pub(super) member: std::sync::OnceLock<super::cluster::MemberGauges>,
}

impl Gauges {
    pub(super) fn new(chain: Arc<Chain>, store: Option<&Arc<Store>>) -> Arc<Self> {
        Arc::new(Self {
            started: chain.engine.clock.monotonic(),
            store: store.map(Arc::downgrade).unwrap_or_default(),
            chain,
            #[cfg(feature = "net")]
            connections: Arc::default(),
            #[cfg(feature = "net")]
            ports: Default::default(),
            #[cfg(feature = "cluster")]
            member: Default::default(),
        })
    }

    pub(crate) fn health(&self) -> Health {
        if let Some(fault) = self.chain.engine.fault() {
            return Health::Failed(fault.clone());
        }
        self.store.upgrade().and_then(|store| store.trouble()).map_or(Health::Ok, Health::Degraded)
    }

    pub(crate) fn status(&self) -> Status {
        let engine = &self.chain.engine;
        let (health, tree) = (self.health(), engine.tree.read());
        let status = Status {
            health,
            role: engine.role.load(),
            uptime: engine.clock.monotonic().saturating_sub(self.started),
            zxid: tree.zxid(),
            nodes: tree.node_count(),
            data_bytes: tree.payload_bytes(),
            ephemerals: tree.ephemeral_count(),
            sessions: tree.sessions().len(),
            watches: engine.watches.lock().len(),
            #[cfg(feature = "net")]
            connections: self.connections.len(),
            #[cfg(not(feature = "net"))]
            connections: 0,
            queued_bytes: engine.budget.used(),
            stages: self.chain.stage_statuses(),
            fsync: engine.flushes.histogram(),
            #[cfg(feature = "cluster")]
            leader: None,
            #[cfg(feature = "cluster")]
            members: Vec::new(),
        };
        drop(tree);
        #[cfg(feature = "cluster")]
        if let Some(member) = self.member.get() {
            return member.complete(status);
        }
        status
    }
}
