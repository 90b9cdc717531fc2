//! A member's disk stops in the middle of a step, or is damaged.

use std::io::ErrorKind;

use zoolet::CreateMode::Persistent;
use zoolet::testing::{SimDisk, TestCluster, TestServer};

use crate::{SECOND, TestResult, assert_converges, leader_and_followers, snapshot_every};

/// Lets a member's disk take only so many calls more, then cuts its power and starts it again.
/// Returns whether it had wanted more.
fn lose_power_after(cluster: &mut TestCluster, id: u64, calls: u64) -> bool {
    let before = cluster.disk(id).calls();
    cluster.disk(id).fail(calls, u64::MAX / 2, ErrorKind::Other);
    cluster.advance(SECOND);
    let was_cut_short = cluster.disk(id).calls() > before + calls;
    cluster.crash(id);
    cluster.start(id).unwrap();
    was_cut_short
}

fn with_frequent_snapshots(seed: u64) -> TestCluster {
    let builder = TestCluster::builder().seed(seed);
    builder
        .configure(|_, cluster, it| it.storage(snapshot_every(2)).cluster(cluster))
        .start()
        .unwrap()
}

fn write_for_a_while(cluster: &TestCluster, id: u64) -> TestResult {
    let zk = cluster.connect(id)?;
    for number in 0..8 {
        zk.create(&format!("/n{number}"), [0; 3000], Persistent)?;
        cluster.advance(SECOND / 8);
    }
    Ok(())
}

#[test]
fn a_founder_can_lose_power_at_any_step() -> TestResult {
    for calls in 0.. {
        let server = TestServer::new();
        server.populate([("/old", "")])?;
        let mut cluster =
            TestCluster::builder().seed(calls).disk(2, server.disk().crash()).start()?;
        let was_cut_short = lose_power_after(&mut cluster, 2, calls);
        assert!(cluster.connect(1)?.check_stat("/old")?.is_some(), "{cluster:?}");
        if !was_cut_short {
            break;
        }
    }
    Ok(())
}

#[test]
fn a_member_can_lose_power_at_any_step_of_taking_in_a_snapshot() -> TestResult {
    for calls in 0.. {
        let mut cluster = with_frequent_snapshots(calls);
        let (leader, lagging, _) = leader_and_followers(&cluster);
        cluster.crash(lagging);
        write_for_a_while(&cluster, leader)?;
        cluster.start(lagging)?;
        let was_cut_short = lose_power_after(&mut cluster, lagging, calls);
        assert_eq!(cluster.connect(lagging)?.list_children("/")?.len(), 9, "{cluster:?}");
        if !was_cut_short {
            break;
        }
    }
    Ok(())
}

#[test]
fn members_whose_newest_snapshots_are_damaged_start_from_the_older_ones() -> TestResult {
    let mut cluster = with_frequent_snapshots(0);
    write_for_a_while(&cluster, 1)?;
    cluster.advance(SECOND);
    (1..=3).for_each(|id| cluster.crash(id));
    for id in 1..=3 {
        let mut files = cluster.disk(id).files();
        let newest = files.iter_mut().rfind(|(path, _)| path.to_string_lossy().contains("snap"));
        newest.ok_or("there is no snapshot")?.1.truncate(50);
        cluster.set_disk(id, SimDisk::with_files(id, files));
        cluster.start(id)?;
    }
    assert_converges(&cluster);
    assert_eq!(cluster.connect(1)?.list_children("/")?.len(), 9);
    Ok(())
}
