//! Tasks share a lock. Pipelined calls, watchers and recipes are all plain futures.
//!
//! `cargo run --example tokio_app`

use std::time::Duration;

use tokio::task::JoinSet;
use zoolet::recipes::Lock;
use zoolet::{Client, CreateMode, Server};

async fn write_report(zk: Client, author: String) -> zoolet::Result<()> {
    let guard = Lock::new(&zk, "/locks/report").acquire().timeout(Duration::from_secs(30)).await?;
    let work = async {
        tokio::time::sleep(Duration::from_millis(10)).await;
        zk.pipeline().set_data("/report", &author, None).await
    };
    tokio::select! {
        stat = work => println!("{author} wrote version {}", stat?.version),
        tenure = guard.lost() => println!("{author} stopped, since the lock is {:?}", tenure?),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::in_memory()?;
    let zk = server.connect()?;
    zk.pipeline().create("/report", "", CreateMode::Persistent).await?;
    let (_, _, watcher) = zk.pipeline().get_and_watch_data("/report").await?;

    let writers = (1..=3).map(|number| write_report(zk.clone(), format!("task {number}")));
    let mut writers = JoinSet::from_iter(writers);
    println!("the first change was in transaction {}", watcher.await?.zxid);
    while let Some(outcome) = writers.join_next().await {
        outcome??;
    }
    Ok(())
}
