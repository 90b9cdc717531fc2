//! Limits, overload, bad input and session timing.

#![cfg(all(feature = "testing", feature = "cli"))]

mod bad_input;
mod big;
mod callers;
mod limits;
mod listener;
mod sessions;
mod stall;
#[path = "../support/mod.rs"]
pub mod support;

use std::net::SocketAddr;

use support::process::wait_for;
use support::wire::Connection;
use zoolet::testing::TestServer;
use zoolet::{Limits, Server};

const MEGABYTE: usize = 1_000_000;

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    limits.connections_per_address = 0;
    change(&mut limits);
    limits
}

fn listening(change: impl FnOnce(&mut Limits)) -> TestServer {
    let limits = limits(change);
    TestServer::builder().listen().configure(move |it| it.limits(limits.clone())).start().unwrap()
}

fn address(server: &Server) -> SocketAddr {
    server.local_addr().unwrap()
}

fn session(server: &Server) -> Connection {
    Connection::with_session(address(server)).unwrap().0
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || Ok(holds().then_some(()))).unwrap();
}
