//! Three members in one process, and what a client sees when the leader goes.
//!
//! `cargo run --example cluster --features cluster`
//!
//! Each member would be in its own copy of your program, with TLS between them.

use std::error::Error;
use std::time::{Duration, Instant};

use zoolet::{Cluster, CreateMode, Member, Server};

fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let members = [1, 2, 3].map(|id| Member::voter(id, format!("127.0.0.1:{}", 28880 + id)));
    let start = |id: u64| {
        let cluster = Cluster::new(id, members.clone());
        Server::builder().data_dir(home.path().join(id.to_string())).cluster(cluster).start()
    };
    let mut servers = vec![(1, start(1)?), (2, start(2)?), (3, start(3)?)];
    for (id, server) in &servers {
        server.wait_until_serving(Duration::from_secs(10))?;
        println!("member {id} is a {}", server.status().role);
    }

    let leader = servers[0].1.status().leader.ok_or("there is no leader")?;
    let (_, follower) = servers.iter().find(|(id, _)| *id != leader).ok_or("all lead")?;
    let zk = follower.connect()?;
    zk.create("/worker", "at work", CreateMode::Ephemeral)?;

    let stopped = Instant::now();
    servers.retain(|(id, _)| *id != leader);
    zk.set_data("/worker", "still at work", None)?;
    println!("member {leader} is gone, and writes went on after {:.0?}", stopped.elapsed());

    let returned = start(leader)?;
    println!("it is back, and reads {:?}", returned.connect()?.get_data("/worker")?.0);
    Ok(())
}
