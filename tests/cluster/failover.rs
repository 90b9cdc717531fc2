//! Losing a leader, a quorum, and touch.

use std::io::ErrorKind;
use std::time::Duration;

use zoolet::CreateMode::{Ephemeral, Persistent};
use zoolet::host::Clock;
use zoolet::testing::TestCluster;
use zoolet::{Error, EventType, Health, Role, SessionState};

use crate::{SECOND, TestResult, assert_converges, leader_and_followers, role};

/// The simulated time that a write takes after `upset` has hit the leader.
fn pause_after(seed: u64, upset: impl Fn(&mut TestCluster, u64)) -> Duration {
    let mut cluster = TestCluster::builder().seed(seed).start().unwrap();
    let (leader, follower, _) = leader_and_followers(&cluster);
    let zk = cluster.connect(follower).unwrap();
    zk.create("/before", "", Ephemeral).unwrap();
    let start = cluster.clock().monotonic();
    upset(&mut cluster, leader);
    zk.create("/after", "", Persistent).unwrap();
    assert!(zk.check_stat("/before").unwrap().is_some());
    cluster.clock().monotonic() - start
}

#[test]
fn a_closed_link_or_a_clean_stop_spares_the_election_timeout() {
    for seed in 0..10 {
        assert!(pause_after(seed, TestCluster::crash) < SECOND / 5, "seed {seed}");
        assert!(pause_after(seed, TestCluster::stop) < SECOND / 5, "seed {seed}");
    }
}

#[test]
fn a_frozen_leader_is_replaced_before_anyone_is_disconnected() {
    for seed in 0..10 {
        let pause = pause_after(seed, |cluster, leader| cluster.pause(leader));
        assert!((SECOND / 2..2 * SECOND).contains(&pause), "seed {seed}: {pause:?}");
    }
}

#[test]
fn writes_in_flight_and_watches_survive_a_change_of_leader() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, one, other) = leader_and_followers(&cluster);
    let (writer, watching) = (cluster.connect(one)?, cluster.connect(other)?);
    writer.create("/n", "", Persistent)?;
    watching.sync("/")?;
    let (_, watcher) = watching.check_and_watch_stat("/last")?;
    let mut sets = Vec::new();
    for step in 0..40 {
        sets.push(writer.pipeline().set_data("/n", "", None));
        cluster.advance(Duration::from_micros(300));
        if step == 20 {
            cluster.crash(leader);
        }
    }
    for (set, version) in sets.into_iter().zip(1..) {
        assert_eq!(set.wait()?.version, version);
    }
    writer.create("/last", "", Persistent)?;
    assert_eq!(watcher.changed()?.event_type, EventType::NodeCreated);
    Ok(())
}

#[test]
fn invariant_3_a_deposed_leader_answers_no_sync_and_refuses_no_write() -> TestResult {
    let cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let (stale, fresh) = (cluster.connect(leader)?, cluster.connect(follower)?);
    stale.create("/n", "", Persistent)?;
    cluster.isolate(&[leader]);
    cluster.pause(leader);
    fresh.set_data("/n", "new", None)?;
    cluster.resume(leader);
    let (sync, set) = (stale.pipeline().sync("/"), stale.pipeline().set_data("/n", "", Some(1)));
    assert_eq!(sync.wait(), Err(Error::ConnectionLoss));
    assert_eq!(set.wait(), Err(Error::ConnectionLoss));
    Ok(())
}

#[test]
fn a_member_that_is_cut_off_disconnects_before_its_sessions_expire() -> TestResult {
    let cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let (owner, other) =
        (cluster.server(follower).connect_with_timeout(4 * SECOND)?, cluster.connect(leader)?);
    owner.create("/held", "", Ephemeral)?;
    cluster.advance(60 * SECOND);
    cluster.isolate(&[follower]);
    assert_eq!(owner.state_watcher().changed()?, SessionState::Disconnected);
    assert_eq!(role(&cluster, follower), Role::Looking);
    cluster.advance(SECOND);
    assert!(other.check_stat("/held")?.is_some());
    cluster.heal();
    assert_eq!(owner.state_watcher().changed()?, SessionState::Connected);

    cluster.isolate(&[follower]);
    cluster.advance(5 * SECOND);
    assert!(other.check_stat("/held")?.is_none());
    cluster.heal();
    assert_eq!(owner.state_watcher().changed()?, SessionState::Expired);
    Ok(())
}

#[test]
fn no_settings_let_a_session_expire_while_its_client_seems_connected() -> TestResult {
    for (election, least) in [(SECOND / 2, SECOND / 10), (5 * SECOND, 4 * SECOND)] {
        for cuts_off_leader in [false, true] {
            let cluster = TestCluster::builder()
                .configure(move |_, cluster, it| {
                    it.session_timeouts(least..=least)
                        .cluster(cluster.with_election_timeout(election))
                })
                .start()?;
            let (leader, follower, third) = leader_and_followers(&cluster);
            let cut_off = if cuts_off_leader { leader } else { follower };
            let owner = cluster.connect(cut_off)?;
            owner.create("/held", "", Ephemeral)?;
            cluster.advance(10 * election);
            cluster.isolate(&[cut_off]);
            assert_eq!(owner.state_watcher().changed()?, SessionState::Disconnected);
            assert_eq!(cluster.print_tree(third).lines().count(), 1);
        }
    }
    Ok(())
}

#[test]
fn sessions_outlast_any_time_without_a_quorum() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, one, other) = leader_and_followers(&cluster);
    let owner = cluster.connect(leader)?;
    owner.create("/held", "", Ephemeral)?;
    [one, other].into_iter().for_each(|id| cluster.crash(id));
    assert_eq!(owner.create("/unknown", "", Persistent).err(), Some(Error::ConnectionLoss));
    cluster.advance(60 * SECOND);
    assert_eq!(cluster.connect(leader).err(), Some(Error::Timeout));
    cluster.start(one)?;
    assert_eq!(owner.state_watcher().changed()?, SessionState::Connected);
    assert!(owner.check_stat("/held")?.is_some());
    Ok(())
}

#[test]
fn a_member_that_hears_nothing_stops_serving_and_disturbs_no_one() -> TestResult {
    let cluster = TestCluster::new(3);
    let (leader, deaf, other) = leader_and_followers(&cluster);
    let zk = cluster.connect(leader)?;
    cluster.cut(leader, deaf);
    cluster.cut(other, deaf);
    for _ in 0..50 {
        zk.set_data("/", "", None)?;
        cluster.advance(SECOND / 10);
        assert_eq!(role(&cluster, leader), Role::Leader);
    }
    assert_eq!(role(&cluster, deaf), Role::Looking);
    cluster.heal();
    assert_converges(&cluster);
    Ok(())
}

#[test]
fn in_process_sessions_end_with_their_member() -> TestResult {
    for end in [TestCluster::stop, TestCluster::crash] {
        let mut cluster = TestCluster::new(3);
        let (_, follower, _) = leader_and_followers(&cluster);
        let owner = cluster.connect(follower)?;
        owner.create("/held", "", Ephemeral)?;
        end(&mut cluster, follower);
        assert_eq!(owner.get_data("/held"), Err(Error::ServerStopped));
        cluster.start(follower)?;
        assert_eq!(cluster.connect(follower)?.check_stat("/held")?, None);
    }
    Ok(())
}

#[test]
fn invariant_1_all_members_can_lose_power_at_once() -> TestResult {
    for seed in 0..10 {
        let mut cluster = TestCluster::builder().seed(seed).start()?;
        cluster.connect(seed % 3 + 1)?.create("/kept", "", Persistent)?;
        (1..=3).for_each(|id| cluster.crash(id));
        [2, 3].into_iter().try_for_each(|id| cluster.start(id))?;
        assert!(cluster.connect(2)?.check_stat("/kept")?.is_some(), "seed {seed}");
    }
    Ok(())
}

#[test]
fn a_leader_whose_disk_fails_says_so_and_gives_way() -> TestResult {
    let cluster = TestCluster::new(3);
    let (leader, follower, _) = leader_and_followers(&cluster);
    let (there, zk) = (cluster.connect(leader)?, cluster.connect(follower)?);
    cluster.disk(leader).fail(0, u64::MAX, ErrorKind::StorageFull);
    zk.create("/n", "", Persistent)?;
    cluster.advance(SECOND);
    assert_ne!(cluster.leader(), leader);
    let Health::Failed(fault) = cluster.server(leader).health() else { panic!("{cluster:?}") };
    assert!(fault.to_string().contains("cannot write"), "{fault}");
    assert_eq!(there.get_data("/"), Err(Error::ServerFailed(fault)));
    assert_eq!(role(&cluster, leader), Role::Looking);
    Ok(())
}
