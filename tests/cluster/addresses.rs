//! Members whose settings disagree about who is where.

use std::sync::{Arc, Mutex};

use zoolet::CreateMode::Persistent;
use zoolet::testing::TestCluster;
use zoolet::{Cluster, Error, Member, Role};

use crate::{SECOND, TestResult, assert_converges, leader_and_followers, role};

fn voter(id: u64, host: u64) -> Member {
    Member::voter(id, format!("member-{host}:2888"))
}

/// Three voters, and a fourth host that claims the id which is put in the mutex.
fn with_spare_host() -> (TestCluster, Arc<Mutex<u64>>) {
    let claimed = Arc::new(Mutex::new(0));
    let shared = claimed.clone();
    let builder = TestCluster::builder().configure(move |host, _, builder| {
        let own = if host == 4 { *shared.lock().unwrap() } else { host };
        let members = (1..=3).map(|id| voter(id, if id == own { host } else { id }));
        builder.cluster(Cluster::new(own, members).with_reconfig())
    });
    (builder.start().unwrap(), claimed)
}

#[test]
fn a_member_may_know_itself_by_an_address_that_no_other_can_reach() -> TestResult {
    let mut cluster = TestCluster::builder()
        .configure(|own, _, builder| {
            let private = |id| Member::voter(id, format!("private{id}.internal:2888"));
            let members = (1..=3).map(|id| if id == own { private(id) } else { voter(id, id) });
            builder.cluster(Cluster::new(own, members))
        })
        .start()?;
    for _ in 0..3 {
        assert_converges(&cluster);
        let leader = cluster.leader();
        cluster.crash(leader);
        cluster.connect(leader % 3 + 1)?.set_data("/", "", None)?;
        cluster.start(leader)?;
    }
    Ok(())
}

#[test]
fn a_second_server_with_the_leaders_id_disturbs_no_one() -> TestResult {
    let (mut cluster, claimed) = with_spare_host();
    let (leader, follower, _) = leader_and_followers(&cluster);
    let zk = cluster.connect(follower)?;
    *claimed.lock().unwrap() = leader;
    cluster.start(4)?;
    cluster.advance(5 * SECOND);
    zk.create("/n", "", Persistent)?;
    assert_eq!(role(&cluster, 4), Role::Looking);
    Ok(())
}

#[test]
fn a_voter_keeps_its_id_from_a_second_server_when_the_leader_changes() -> TestResult {
    let (mut cluster, claimed) = with_spare_host();
    let (leader, doubled, other) = leader_and_followers(&cluster);
    *claimed.lock().unwrap() = doubled;
    cluster.start(4)?;
    for next in [other, leader, other, leader] {
        cluster.server(next).transfer_leadership(next)?;
        cluster.advance(5 * SECOND);
        assert_eq!((role(&cluster, doubled), role(&cluster, 4)), (Role::Follower, Role::Looking));
    }
    Ok(())
}

#[test]
fn a_member_finds_a_leader_that_has_moved_since_its_list_was_written() -> TestResult {
    let (mut cluster, claimed) = with_spare_host();
    leader_and_followers(&cluster);
    cluster.stop(3);
    *claimed.lock().unwrap() = 3;
    cluster.start(4)?;
    cluster.connect(4)?.create("/n", "", Persistent)?;
    cluster.server(1).transfer_leadership(3)?;
    cluster.stop(1);
    cluster.stop(2);
    cluster.start(2)?;
    assert!(cluster.connect(2)?.check_stat("/n")?.is_some());
    cluster.server(2).transfer_leadership(3)?;
    cluster.stop(2);
    cluster.start(2)?;
    assert_converges(&cluster);
    Ok(())
}

#[test]
fn a_wiped_founder_that_lists_only_itself_rejoins_the_cluster_that_has_grown() -> TestResult {
    let mut cluster = TestCluster::new(1);
    cluster.connect(1)?.create("/kept", "", Persistent)?;
    for id in [2, 3] {
        cluster.start(id)?;
        cluster.server(id).put_member(&cluster.member(id))?;
    }
    cluster.wipe(1);
    cluster.advance(5 * SECOND);
    cluster.start(1)?;
    assert!(cluster.connect(1)?.check_stat("/kept")?.is_some());
    Ok(())
}

#[test]
fn a_wiped_sole_voter_starts_no_empty_cluster_while_an_observer_has_the_data() -> TestResult {
    let mut cluster = TestCluster::builder().voters(1).observers(1).start()?;
    cluster.connect(2)?.create("/kept", "", Persistent)?;
    cluster.pause(2);
    cluster.wipe(1);
    cluster.start(1)?;
    cluster.advance(SECOND / 100);
    cluster.resume(2);
    assert_eq!(cluster.connect(1).err(), Some(Error::Timeout));
    Ok(())
}
