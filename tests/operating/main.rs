//! What an operator uses: backups, the ready-made hooks, events, the admin endpoint and the
//! commands.
#![cfg(all(feature = "cli", feature = "testing"))]

mod admin;
mod backup;
mod cluster;
mod commands;
mod hooks;
#[path = "../support/mod.rs"]
pub mod support;

use zoolet::processor::{Request, RequestProcessor};
use zoolet::{Client, CreateMode, Fault};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A processor made of a closure.
struct Hook<F>(F);

impl<F: FnMut(&mut Request) -> Result<(), Fault> + Send + 'static> RequestProcessor for Hook<F> {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        batch.iter_mut().try_for_each(&mut self.0)
    }
}

/// Fails its server when `/fail` is named.
fn tripwire() -> impl RequestProcessor {
    Hook(|request: &mut Request| match request.operation().path() {
        Some("/fail") => Err(Fault::new("tripped")),
        _ => Ok(()),
    })
}

fn create_all(zk: &Client, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
    let mut multi = zk.new_multi_writer();
    for path in paths {
        multi.add_create(path.as_ref(), b"", CreateMode::Persistent)?;
    }
    Ok(multi.commit().map(drop)?)
}
