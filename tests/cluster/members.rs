//! Founding, joining, catching up, and changing the members.

use zoolet::CreateMode::{Ephemeral, Persistent};
use zoolet::testing::{SimDisk, TestCluster, TestServer};
use zoolet::{Cluster, DataDir, Error, Health, Member, Role, Server, SessionState};

use crate::{SECOND, TestResult, assert_converges, leader_and_followers, role, snapshot_every};

fn voters(cluster: &TestCluster) -> Vec<u64> {
    let members = cluster.server(cluster.leader()).status().members;
    members.iter().filter(|member| member.is_voter).map(|member| member.id).collect()
}

fn disk_with(path: &str) -> SimDisk {
    let server = TestServer::new();
    server.populate([(path, "from before")]).unwrap();
    server.disk().crash()
}

#[test]
fn a_new_cluster_waits_for_all_its_voters() -> TestResult {
    let mut cluster = TestCluster::new(3);
    cluster.crash(3);
    assert_eq!(cluster.connect(1).err(), Some(Error::Timeout));
    cluster.start(3)?;
    let (config, stat) = cluster.connect(3)?.get_data("/zookeeper/config")?;
    let lines = String::from_iter(
        (1..=3).map(|id| format!("server.{id}=member-{id}:2888:0:participant\n")),
    );
    assert_eq!(config, format!("{lines}version={:x}", stat.mzxid));
    assert_eq!(stat.version, -1);
    Ok(())
}

#[test]
fn no_cluster_is_founded_with_a_voter_in_memory_among_durable_ones() -> TestResult {
    for forgetful in [1, 3] {
        let cluster = TestCluster::builder()
            .configure(move |id, cluster, it| {
                if id == forgetful { it.in_memory() } else { it }.cluster(cluster)
            })
            .start()?;
        assert_eq!(cluster.connect(2).err(), Some(Error::Timeout));
        let Health::Failed(fault) = cluster.server(forgetful).health() else { panic!("it runs") };
        assert!(fault.to_string().contains("this voter is in memory"), "{fault}");
    }
    Ok(())
}

#[test]
fn one_voter_is_a_cluster_too() -> TestResult {
    let mut cluster = TestCluster::new(1);
    cluster.connect(1)?.create("/n", "", Persistent)?;
    cluster.advance(10 * SECOND);
    cluster.crash(1);
    cluster.start(1)?;
    assert!(cluster.connect(1)?.check_stat("/n")?.is_some());
    Ok(())
}

#[test]
fn observers_serve_and_do_not_count_towards_a_quorum() -> TestResult {
    let mut cluster = TestCluster::builder()
        .observers(2)
        .configure(|id, cluster, it| {
            if id == 5 { it.in_memory() } else { it }.cluster(cluster.with_reconfig())
        })
        .start()?;
    cluster.connect(4)?.create("/a", "", Persistent)?;
    cluster.connect(5)?.create("/b", "", Persistent)?;
    assert_eq!([role(&cluster, 4), role(&cluster, 5)], [Role::Observer; 2]);
    assert!(cluster.disk(5).files().is_empty());
    let refused = cluster.server(1).put_member(&cluster.member(5));
    assert!(refused.is_err_and(|error| error.to_string().contains("keeps no log")));
    cluster.crash(5);
    cluster.start(5)?;
    assert_converges(&cluster);

    let zk = cluster.connect(4)?;
    [1, 2].into_iter().for_each(|id| cluster.crash(id));
    assert_eq!(zk.create("/c", "", Persistent).err(), Some(Error::ConnectionLoss));
    Ok(())
}

#[test]
fn a_lagging_member_catches_up_from_the_log_or_from_a_snapshot() -> TestResult {
    // Large values, so that the log is read back from disk and a snapshot takes several chunks.
    for (snapshot_after, writes) in [(1000, 24), (2, 12)] {
        let mut cluster = TestCluster::builder()
            .configure(move |_, cluster, it| {
                it.storage(snapshot_every(snapshot_after)).cluster(cluster)
            })
            .start()?;
        let (leader, lagging, _) = leader_and_followers(&cluster);
        let zk = cluster.connect(leader)?;
        cluster.crash(lagging);
        for number in 0..writes {
            zk.create(&format!("/n{number}"), vec![b'x'; 800 << 10], Persistent)?;
            cluster.advance(SECOND / 4);
        }
        let snapshots = |cluster: &TestCluster| {
            Vec::from_iter(
                cluster
                    .disk(lagging)
                    .files()
                    .into_keys()
                    .filter(|it| it.to_string_lossy().contains("snap")),
            )
        };
        let before = snapshots(&cluster);
        cluster.start(lagging)?;
        assert_eq!(cluster.connect(lagging)?.list_children("/")?.len(), writes + 1);
        assert_eq!(snapshots(&cluster) == before, snapshot_after == 1000);
        cluster.crash(lagging);
        let verified = DataDir::new("/data").with_disk(cluster.disk(lagging).clone()).verify()?;
        assert_eq!(verified.opens_with.map(|(_, nodes)| nodes), Some(writes + 4));
    }
    Ok(())
}

#[test]
fn a_snapshot_disconnects_sessions_and_fires_the_watches_that_it_skips() -> TestResult {
    let cluster = TestCluster::builder()
        .configure(|_, cluster, it| it.storage(snapshot_every(2)).cluster(cluster))
        .start()?;
    let (leader, lagging, _) = leader_and_followers(&cluster);
    let (zk, waiting) = (cluster.connect(leader)?, cluster.connect(lagging)?);
    let (mut states, (_, watcher)) = (waiting.state_watcher(), waiting.check_and_watch_stat("/n")?);
    cluster.isolate(&[lagging]);
    zk.create("/n", "", Persistent)?;
    for _ in 0..20 {
        zk.set_data("/n", "", None)?;
        cluster.advance(SECOND / 4);
    }
    cluster.heal();
    assert_eq!(watcher.changed()?.zxid, -1);
    assert_eq!(
        [states.changed()?, states.changed()?],
        [SessionState::Disconnected, SessionState::Connected]
    );
    Ok(())
}

#[test]
fn members_are_added_promoted_demoted_and_removed() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let zk = cluster.connect(3)?;
    zk.create("/held", "", Ephemeral)?;
    let (_, _, watcher) = zk.get_and_watch_data("/zookeeper/config")?;
    cluster.start(4)?;
    cluster.server(4).put_member(&cluster.member(4).with_vote(false))?;
    watcher.changed()?;
    assert_eq!((voters(&cluster), cluster.server(4).members().len()), (vec![1, 2, 3], 4));

    cluster.start(5)?;
    cluster.server(5).put_member(&cluster.member(4))?;
    cluster.server(5).put_member(&cluster.member(5))?;
    cluster.server(3).transfer_leadership(1)?;
    cluster.server(3).put_member(&cluster.member(2).with_vote(false))?;
    cluster.server(3).remove_member(1)?;
    cluster.crash(1);
    cluster.crash(2);
    cluster.advance(2 * SECOND);
    assert_eq!(voters(&cluster), [3, 4, 5]);
    cluster.crash(4);
    zk.set_data("/held", "", None)?;
    Ok(())
}

#[test]
fn a_change_that_would_lose_the_quorum_or_makes_no_sense_is_refused() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, up, down) = leader_and_followers(&cluster);
    cluster.crash(down);
    cluster.advance(2 * SECOND);
    let server = cluster.server(leader);
    assert_eq!(server.remove_member(up), Err(Error::NewConfigNoQuorum));
    assert_eq!(server.put_member(&cluster.member(9)), Err(Error::NewConfigNoQuorum));
    for address in ["member-1:2888", "no port", "a:1\nserver.8=b:1"] {
        let refused = server.put_member(&Member::observer(9, address));
        assert!(matches!(refused, Err(Error::BadArguments { .. })), "{refused:?}");
    }
    assert!(matches!(server.transfer_leadership(9), Err(Error::BadArguments { .. })));
    assert_eq!(server.transfer_leadership(down), Err(Error::Timeout));
    let forged = server.connect_as_super()?.set_data("/zookeeper/config", "", None);
    assert!(matches!(forged, Err(Error::BadArguments { .. })));
    assert_eq!(server.members().len(), 3);
    Ok(())
}

#[test]
fn without_reconfig_the_members_follow_their_settings() -> TestResult {
    let count = std::sync::Arc::new(std::sync::atomic::AtomicU64::new(3));
    let listed = count.clone();
    let mut cluster = TestCluster::builder()
        .configure(move |id, _, builder| {
            let ids = 1..=listed.load(std::sync::atomic::Ordering::SeqCst);
            builder.cluster(Cluster::new(
                id,
                ids.map(|id| Member::voter(id, format!("member-{id}:2888"))),
            ))
        })
        .start()?;
    assert_eq!(cluster.server(1).remove_member(3), Err(Error::ReconfigDisabled));
    count.store(5, std::sync::atomic::Ordering::SeqCst);
    [4, 5].into_iter().try_for_each(|id| cluster.start(id))?;
    assert_converges(&cluster);
    assert_eq!(voters(&cluster), [1, 2, 3]);
    for id in 1..=3 {
        cluster.stop(id);
        cluster.start(id)?;
        assert_converges(&cluster);
    }
    assert_eq!(voters(&cluster), [1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn a_wiped_member_cannot_vote_away_what_it_acknowledged() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, wiped, behind) = leader_and_followers(&cluster);
    cluster.crash(behind);
    cluster.connect(leader)?.create("/kept", "", Persistent)?;
    cluster.crash(leader);
    cluster.wipe(wiped);
    [wiped, behind].into_iter().try_for_each(|id| cluster.start(id))?;
    assert_eq!(cluster.connect(behind).err(), Some(Error::Timeout));

    cluster.start(leader)?;
    assert!(cluster.connect(wiped)?.check_stat("/kept")?.is_some());
    cluster.crash(leader);
    cluster.connect(behind)?.delete("/kept", None)?;
    Ok(())
}

#[test]
fn a_member_with_an_old_copy_of_its_disk_does_not_stop_the_leader() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let (leader, restored, _) = leader_and_followers(&cluster);
    let (zk, old_copy) = (cluster.connect(leader)?, cluster.disk(restored).files());
    zk.create("/n", "", Persistent)?;
    cluster.advance(SECOND);
    cluster.crash(restored);
    cluster.set_disk(restored, SimDisk::with_files(0, old_copy));
    cluster.start(restored)?;
    cluster.advance(5 * SECOND);
    zk.delete("/n", None)?;
    assert_eq!((role(&cluster, leader), role(&cluster, restored)), (Role::Leader, Role::Looking));
    Ok(())
}

#[test]
fn the_disk_of_another_cluster_or_member_is_refused() -> TestResult {
    let (mut cluster, mut other) = (TestCluster::new(3), TestCluster::builder().seed(1).start()?);
    other.connect(3)?.create("/theirs", "", Persistent)?;
    other.stop(3);
    cluster.connect(3)?.create("/ours", "", Persistent)?;
    [2, 3].into_iter().for_each(|id| cluster.stop(id));
    let own = cluster.disk(2).clone();
    cluster.set_disk(2, cluster.disk(3).clone());
    assert!(cluster.start(2).is_err_and(|error| error.to_string().contains("data of member 3")));
    cluster.set_disk(2, own);
    cluster.set_disk(3, other.disk(3).clone());
    [2, 3].into_iter().try_for_each(|id| cluster.start(id))?;
    assert_eq!(cluster.connect(3).err(), Some(Error::Timeout));
    assert_eq!([cluster.print_tree(2), cluster.print_tree(3)], ["/ours\n", "/theirs\n"]);
    Ok(())
}

#[test]
fn a_standalone_directory_founds_a_cluster_with_its_data() -> TestResult {
    let mut cluster = TestCluster::builder().disk(2, disk_with("/old")).start()?;
    assert_eq!(cluster.connect(1)?.get_data("/old")?.0, "from before");
    cluster.stop(2);
    let alone =
        Server::builder().data_dir(DataDir::new("/data").with_disk(cluster.disk(2).clone()));
    assert!(alone.start().is_err_and(|error| error.to_string().contains("zoolet rebuild")));
    cluster.start(2)?;
    assert_converges(&cluster);
    Ok(())
}

#[test]
fn standalone_data_is_never_replaced() -> TestResult {
    let mut cluster =
        TestCluster::builder().disk(1, disk_with("/one")).disk(3, disk_with("/three")).start()?;
    let refused = cluster.connect(3).expect_err("two members bring data");
    assert!(refused.to_string().contains("Only one voter may bring data"), "{refused}");
    cluster.crash(3);
    let untouched = cluster.disk(3).clone();
    cluster.set_disk(3, SimDisk::new(0));
    cluster.start(3)?;
    assert_eq!(cluster.connect(3)?.list_children("/")?.len(), 2);

    cluster.stop(3);
    cluster.set_disk(3, untouched.clone());
    cluster.start(3)?;
    cluster.advance(5 * SECOND);
    assert!(matches!(cluster.server(3).health(), Health::Failed(_)));
    cluster.stop(3);
    assert_eq!(
        TestServer::builder().disk(untouched).start()?.print_tree(),
        "/three = from before\n"
    );
    Ok(())
}

#[test]
fn a_survivor_rebuilds_a_cluster_that_has_lost_its_quorum() -> TestResult {
    let mut cluster = TestCluster::new(3);
    let zk = cluster.connect(3)?;
    zk.create("/kept", "", Persistent)?;
    let (held, _) = zk.create("/held", "", Ephemeral)?;
    (1..=3).for_each(|id| if id == 3 { cluster.crash(id) } else { cluster.wipe(id) });
    (1..=3).try_for_each(|id| cluster.start(id))?;
    assert_eq!(cluster.connect(1).err(), Some(Error::Timeout));

    cluster.stop(3);
    let (on, fresh) =
        (|disk: &SimDisk| DataDir::new("/data").with_disk(disk.clone()), SimDisk::new(0));
    assert_eq!(on(cluster.disk(3)).rebuild(on(&fresh))?, held.czxid);
    cluster.set_disk(3, fresh);
    cluster.start(3)?;
    let zk = cluster.connect(1)?;
    assert_eq!(cluster.print_tree(1), "/kept\n");
    assert!(zk.create("/held", "", Ephemeral)?.0.czxid > held.czxid + 1_000_000_000);
    Ok(())
}

#[test]
fn members_that_each_call_themselves_a_wildcard_agree_on_the_list() -> TestResult {
    let cluster = TestCluster::builder()
        .configure(|own, _, builder| {
            let host = |id| if id == own { "0.0.0.0".into() } else { format!("member-{id}") };
            let members = (1..=3).map(|id| Member::voter(id, format!("{}:2888", host(id))));
            builder.cluster(Cluster::new(own, members))
        })
        .start()?;
    let zk = cluster.connect(1)?;
    let lead = |id| {
        zk.sync("/").and_then(|()| cluster.server(1).transfer_leadership(id))?;
        cluster.advance(3 * SECOND);
        zk.get_data("/zookeeper/config")
    };
    let settled = lead(2)?;
    assert_eq!([lead(3)?, lead(1)?], [settled.clone(), settled]);
    assert_eq!(cluster.server(1).members(), [1, 2, 3].map(|id| cluster.member(id)));
    Ok(())
}
