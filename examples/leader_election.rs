//! Three workers stand for election. Each leads once, and resigns.
//!
//! `cargo run --example leader_election`

use std::thread;

use zoolet::recipes::{Election, Leadership};
use zoolet::{Client, Server};

fn work(zk: &Client, name: &str) -> zoolet::Result<()> {
    let mut candidate = Election::new(zk, "/scheduler").join(name).wait()?;
    loop {
        match candidate.changed().wait()? {
            Leadership::Leader { token } => {
                println!("{name} leads with fencing token {token}");
                // Dropping the candidate hands over to the next.
                return Ok(());
            }
            Leadership::InDoubt | Leadership::Follower => println!("{name} must not lead now"),
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = &Server::in_memory()?;
    thread::scope(|scope| {
        let start = |name| scope.spawn(move || work(&server.connect()?, name));
        for worker in ["worker-1", "worker-2", "worker-3"].map(start) {
            worker.join().expect("a worker panicked")?;
        }
        Ok(())
    })
}
