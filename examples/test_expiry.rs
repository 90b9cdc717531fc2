//! A unit test in which a session expires, with no socket and no sleep.
//!
//! `cargo test --features testing --example test_expiry`

use std::time::Duration;

use zoolet::testing::TestServer;
use zoolet::{Client, CreateMode, Error};

/// The code under test: takes the leader's seat if it is free.
fn try_to_lead(zk: &Client, name: &str) -> zoolet::Result<bool> {
    match zk.create("/leader", name, CreateMode::Ephemeral) {
        Ok(_) => Ok(true),
        Err(Error::NodeExists { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg_attr(test, test)]
fn main() -> zoolet::Result<()> {
    let server = TestServer::new();
    let (first, second) = (server.connect()?, server.connect()?);
    assert!(try_to_lead(&first, "first")?);

    server.disconnect(&first);
    server.advance(Duration::from_secs(9));
    assert!(!try_to_lead(&second, "second")?, "the session has a second left");

    server.advance(Duration::from_secs(1));
    assert!(try_to_lead(&second, "second")?);
    assert_eq!(try_to_lead(&first, "first"), Err(Error::SessionExpired));
    print!("{}", server.print_tree());
    Ok(())
}
