//! A server that listens on loopback, and an in-process contender that obeys `test_recipes.py`.

use std::any::Any;
use std::error::Error;

use zoolet::Server;
use zoolet::recipes::{Election, Lock, RwLock, Semaphore};

fn main() -> Result<(), Box<dyn Error>> {
    let server = Server::builder().in_memory().listen("127.0.0.1:0").start()?;
    let zk = server.connect()?;
    println!("{}", server.local_addr().ok_or("not listening")?);
    let mut held: Vec<Box<dyn Any>> = Vec::new();
    for line in std::io::stdin().lines() {
        let line = line?;
        let (command, path) = line.split_once(' ').ok_or("a command needs a path")?;
        match command {
            "lock" => held.push(Box::new(Lock::new(&zk, path).acquire().wait()?)),
            "read" => held.push(Box::new(RwLock::new(&zk, path).read().wait()?)),
            "write" => held.push(Box::new(RwLock::new(&zk, path).write().wait()?)),
            "permit" => held.push(Box::new(Semaphore::new(&zk, path, 1).acquire().wait()?)),
            "lead" => {
                let candidate = Election::new(&zk, path).join("zoolet").wait()?;
                candidate.elected().wait()?;
                held.push(Box::new(candidate));
            }
            "leader" => {
                let leader = Election::new(&zk, path).leader().wait()?.ok_or("no leader")?;
                println!("{}", leader.escape_ascii());
                continue;
            }
            "release" => held.clear(),
            _ => return Err(format!("unknown command {command:?}").into()),
        }
        println!("done");
    }
    Ok(())
}
