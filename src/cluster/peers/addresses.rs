//! Where the other members are.
//!
//! The settings, `/zookeeper/config` and a member itself may each name another address, and any of
//! them may be stale or out of reach from here. So they take turns until one answers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::model::is_wildcard;

const MOST_PER_SERVER: usize = 8;

#[derive(Default)]
pub(in crate::cluster) struct Addresses(BTreeMap<u64, Known>);

#[derive(Default)]
struct Known {
    /// The first is in use.
    addresses: VecDeque<Arc<str>>,
    unanswered_since: Option<Duration>,
}

impl Addresses {
    /// It is tried next, should the one in use not answer.
    pub(in crate::cluster) fn learn(&mut self, server: u64, address: &str) {
        if is_wildcard(address) {
            return;
        }
        let addresses = &mut self.0.entry(server).or_default().addresses;
        if addresses.iter().all(|known| **known != *address) {
            addresses.insert(addresses.len().min(1), address.into());
            addresses.truncate(MOST_PER_SERVER);
        }
    }

    pub(in crate::cluster) fn of(&self, server: u64) -> Option<&Arc<str>> {
        self.0.get(&server)?.addresses.front()
    }

    pub(in crate::cluster) fn servers(&self) -> Vec<u64> {
        self.0.keys().copied().collect()
    }

    /// The address for a call that is made `now`. Each has `patience` to answer.
    pub(super) fn for_call(
        &mut self,
        server: u64,
        now: Duration,
        patience: Duration,
    ) -> Option<Arc<str>> {
        let known = self.0.get_mut(&server)?;
        if now > *known.unanswered_since.get_or_insert(now) + patience {
            known.addresses.rotate_left(1);
            known.unanswered_since = Some(now);
        }
        known.addresses.front().cloned()
    }

    /// The server has answered there. Its other addresses are forgotten until named again.
    pub(super) fn confirm(&mut self, server: u64, address: Arc<str>) {
        let known = self.0.entry(server).or_default();
        known.addresses.clear();
        known.addresses.push_back(address);
        known.unanswered_since = None;
    }
}
