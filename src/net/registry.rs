//! The open connections, and how much they have been used.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::model::Zxid;
use crate::session::Attachment;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) received: u64,
    pub(crate) sent: u64,
    pub(crate) answered: u64,
    pub(crate) total_latency: Duration,
    pub(crate) least_latency: Option<Duration>,
    pub(crate) most_latency: Duration,
    pub(crate) last: Option<LastReply>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LastReply {
    pub(crate) operation: &'static str,
    pub(crate) xid: i32,
    pub(crate) zxid: Zxid,
    pub(crate) time: Duration,
    pub(crate) latency: Duration,
}

impl Traffic {
    #[inline]
    pub(super) fn count_reply(&mut self, reply: LastReply) {
        let latency = reply.latency;
        self.add(&Self {
            sent: 1,
            answered: 1,
            total_latency: latency,
            least_latency: Some(latency),
            most_latency: latency,
            last: Some(reply),
            received: 0,
        });
    }

    #[inline]
    pub(super) fn add(&mut self, other: &Self) {
        self.received += other.received;
        self.sent += other.sent;
        self.answered += other.answered;
        self.total_latency += other.total_latency;
        self.least_latency = self.least_latency.into_iter().chain(other.least_latency).min();
        self.most_latency = self.most_latency.max(other.most_latency);
        self.last = other.last.or(self.last);
    }
}

pub(crate) struct ConnectionInfo {
    pub(super) id: u64,
    pub(crate) peer: SocketAddr,
    pub(crate) is_secure: bool,
    pub(crate) established_millis: i64,
    pub(crate) attachment: OnceLock<Arc<Attachment>>,
    pub(crate) traffic: Mutex<Traffic>,
}

#[derive(Default)]
pub(crate) struct Registry {
    open: Mutex<Open>,
    pub(crate) traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Open {
    connections: BTreeMap<u64, Arc<ConnectionInfo>>,
    by_address: HashMap<IpAddr, usize>,
    next_id: u64,
}

impl Registry {
    /// Fails if the address already has `limit` connections. A limit of 0 is none.
    pub(super) fn enter(
        &self,
        peer: SocketAddr,
        is_secure: bool,
        limit: usize,
        now_millis: i64,
    ) -> Option<Arc<ConnectionInfo>> {
        let mut open = self.open.lock();
        let count = open.by_address.entry(peer.ip()).or_default();
        if limit > 0 && *count >= limit {
            return None;
        }
        *count += 1;
        open.next_id += 1;
        let (id, attachment, traffic) = (open.next_id, OnceLock::new(), Mutex::default());
        let info = Arc::new(ConnectionInfo {
            id,
            peer,
            is_secure,
            established_millis: now_millis,
            attachment,
            traffic,
        });
        open.connections.insert(id, info.clone());
        Some(info)
    }

    pub(super) fn leave(&self, info: &ConnectionInfo) {
        let mut open = self.open.lock();
        open.connections.remove(&info.id);
        match open.by_address.get_mut(&info.peer.ip()) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(open.by_address.remove(&info.peer.ip())),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.open.lock().connections.len()
    }

    pub(crate) fn reset_totals(&self) {
        *self.traffic.lock() = Traffic::default();
    }

    pub(crate) fn reset_each(&self) {
        self.connections().iter().for_each(|info| *info.traffic.lock() = Traffic::default());
    }

    /// Oldest first.
    pub(crate) fn connections(&self) -> Vec<Arc<ConnectionInfo>> {
        self.open.lock().connections.values().cloned().collect()
    }
}
