use std::path::Path;

use serde_json::Value;
use zoolet::{Cluster, CreateMode, DataDir, Member, Role, Server};

use crate::Outcome;
use crate::admin::{get, get_json};
use crate::support::process::{unused_address, wait_for};
use crate::support::wire::PATIENCE;

fn three_voters() -> Vec<Member> {
    (1..=3).map(|id| Member::voter(id, unused_address().to_string())).collect()
}

fn start(home: &Path, id: u64, members: &[Member]) -> Server {
    let builder = Server::builder().data_dir(home.join(id.to_string())).admin("127.0.0.1:0");
    builder.cluster(Cluster::new(id, members.to_vec())).start().unwrap()
}

#[test]
fn a_member_is_live_alone_and_ready_with_a_leader() -> Outcome {
    let (home, members) = (tempfile::tempdir()?, three_voters());
    let mut servers = vec![start(home.path(), 1, &members)];
    let targets =
        ["/live", "/metrics", "/commands/ruok", "/ready", "/commands/mntr", "/api/node?path=/"];
    assert_eq!(targets.map(|target| get(&servers[0], target).0), [200, 200, 200, 503, 503, 503]);

    servers.extend([2, 3].map(|id| start(home.path(), id, &members)));
    for server in &servers {
        server.wait_until_serving(PATIENCE)?;
        assert_eq!(targets.map(|target| get(server, target).0), [200; 6]);
    }
    let leader = servers.iter().position(|server| server.status().role == Role::Leader).unwrap();
    for (place, server) in servers.iter().enumerate() {
        let answer = wait_for("the leader to be named", || {
            Ok(serde_json::from_str::<Value>(&get(server, "/commands/leader").1)
                .ok()
                .filter(|it| it["error"].is_null()))
        })?;
        assert_eq!(answer["is_leader"], place == leader);
        assert_eq!(
            (&answer["leader_id"], &answer["leader_ip"]),
            (&(leader + 1).into(), &"127.0.0.1".into())
        );
    }
    wait_for("three voters with no lag", || {
        let voters = get_json(&servers[leader], "/commands/voting_view")["current_config"].take();
        let metrics = get(&servers[leader], "/metrics").1;
        let lags = metrics.lines().filter(|line| line.starts_with("zoolet_member_lag_entries{"));
        let caught_up = lags.filter(|line| line.ends_with(" 0")).count();
        Ok((voters.as_object().unwrap().len() == 3 && caught_up == 3).then_some(()))
    })?;
    Ok(())
}

#[test]
fn a_backup_of_one_cluster_seeds_another() -> Outcome {
    let (old_home, members) = (tempfile::tempdir()?, three_voters());
    let old = [1, 2, 3].map(|id| start(old_home.path(), id, &members));
    let zk = old[1].connect()?;
    zk.create("/kept", "yes", CreateMode::Persistent)?;
    let (live, copied) = (old_home.path().join("live"), old_home.path().join("copied"));
    old[1].backup(&live)?;
    drop(old);
    DataDir::new(old_home.path().join("2")).backup(&copied)?;

    for (file, seed) in [(live, "1"), (copied, "3")] {
        let (home, members) = (tempfile::tempdir()?, three_voters());
        DataDir::new(home.path().join(seed)).restore(file)?;
        let servers = [1, 2, 3].map(|id| start(home.path(), id, &members));
        for server in &servers {
            assert_eq!(server.connect()?.get_data("/kept")?.0, "yes");
            assert_eq!(server.members(), members);
        }
    }
    Ok(())
}
