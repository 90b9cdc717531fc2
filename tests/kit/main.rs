//! The test kit.
#![cfg(feature = "testing")]

mod faults;
#[cfg(feature = "net")]
mod network;
mod server;
mod sessions;

use zoolet::Client;
use zoolet::testing::TestServer;

type TestResult = Result<(), Box<dyn std::error::Error>>;

fn two_clients(server: &TestServer) -> (Client, Client) {
    (server.connect().unwrap(), server.connect().unwrap())
}
