//! A write takes effect but its reply is lost. A plain retry applies it twice; a recipe does not.
//!
//! `cargo run --features testing --example lost_reply`

use zoolet::recipes::Queue;
use zoolet::testing::{Aim, TestServer};
use zoolet::{Client, CreateMode, Error};

/// The code under test, with a common bug.
fn submit(zk: &Client, job: &str) -> zoolet::Result<()> {
    loop {
        match zk.create("/plain/job-", job, CreateMode::PersistentSequential) {
            Err(Error::ConnectionLoss) => {}
            outcome => return outcome.map(drop),
        }
    }
}

#[cfg_attr(test, test)]
fn main() -> zoolet::Result<()> {
    let server = TestServer::new();
    server.populate([("/plain", ""), ("/queue/items", "")])?;
    let zk = server.connect()?;

    server.faults().lose_reply(Aim::create().path("/plain"));
    submit(&zk, "send the invoice")?;
    assert_eq!(zk.list_children("/plain")?.len(), 2);

    server.faults().lose_reply(Aim::create().path("/queue"));
    Queue::new(&zk, "/queue").put("send the invoice").wait()?;
    assert_eq!(zk.list_children("/queue/items")?.len(), 1);

    print!("{}", server.print_tree());
    Ok(())
}
