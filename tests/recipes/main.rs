//! The recipes, on the test kit.
#![cfg(feature = "testing")]

mod attempts;
mod coordination;
mod data;
mod locks;
mod seeds;
mod world;

use zoolet::Client;
use zoolet::recipes::Attempt;
use zoolet::testing::TestServer;

type TestResult = Result<(), Box<dyn std::error::Error>>;

fn start<const N: usize>() -> (TestServer, [Client; N]) {
    let server = TestServer::new();
    let clients = std::array::from_fn(|_| server.connect().unwrap());
    (server, clients)
}

/// The result, which must be there already, so that a fault fails the test and does not hang it.
#[track_caller]
fn now<T>(mut attempt: Attempt<T>) -> zoolet::Result<T> {
    assert!(attempt.is_ready(), "it is still waiting");
    attempt.wait()
}
