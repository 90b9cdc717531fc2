//! Clusters: simulated, in this process over sockets, and as real processes.

#![cfg(all(feature = "cluster", feature = "testing"))]

mod addresses;
mod chain;
mod chaos;
mod disks;
mod failover;
mod members;
#[cfg(feature = "cli")]
mod processes;
#[cfg(feature = "cli")]
mod sockets;
#[cfg(feature = "cli")]
#[path = "../support/mod.rs"]
pub mod support;

use std::time::Duration;

use zoolet::testing::TestCluster;
use zoolet::{Role, StorageOptions};

type TestResult = Result<(), Box<dyn std::error::Error>>;

const SECOND: Duration = Duration::from_secs(1);

fn role(cluster: &TestCluster, id: u64) -> Role {
    cluster.server(id).status().role
}

/// The leader of three voters, and the two others, once all serve.
fn leader_and_followers(cluster: &TestCluster) -> (u64, u64, u64) {
    (1..=3).for_each(|id| cluster.server(id).wait_until_serving(10 * SECOND).unwrap());
    let leader = cluster.leader();
    (leader, leader % 3 + 1, (leader + 1) % 3 + 1)
}

#[track_caller]
fn assert_converges(cluster: &TestCluster) {
    cluster.advance(5 * SECOND);
    let state = |id| (cluster.server(id).status().zxid, cluster.print_tree(id));
    let expected = state(cluster.leader());
    for id in cluster.running() {
        assert!(role(cluster, id).is_serving(), "{cluster:?}");
        assert_eq!(state(id), expected, "member {id} of {cluster:?}");
    }
}

fn snapshot_every(transactions: u64) -> StorageOptions {
    let mut options = StorageOptions::default();
    (options.segment_bytes, options.snapshot_transactions) = (8 << 10, Some(transactions));
    options
}
