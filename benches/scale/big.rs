//! Each case reports its steps at the size that it is given.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use zoolet::{CreateMode, Health, Pending, Server, StorageOptions};

use crate::meter::{report, scratch, step};
use crate::support::process::{Product, ServerProcess};
use crate::support::wire::{Connection, Message, Request};

fn pipelined<T>(calls: impl Iterator<Item = Pending<T>>) -> Result<()> {
    const IN_FLIGHT: usize = 4096;
    let mut pending = VecDeque::new();
    for call in calls {
        pending.push_back(call);
        if pending.len() > IN_FLIGHT {
            pending.pop_front().map(Pending::wait).transpose()?;
        }
    }
    Ok(pending.into_iter().try_for_each(|call| call.wait().map(drop))?)
}

/// It takes a snapshot only after this many transactions.
pub(crate) fn start(dir: &Path, snapshot_transactions: Option<u64>) -> Result<Server> {
    let mut options = StorageOptions::default();
    (options.snapshot_log_bytes, options.snapshot_transactions) = (u64::MAX, snapshot_transactions);
    Ok(Server::builder().data_dir(dir).storage(options).start()?)
}

/// Drops the server, replays its log, takes a snapshot and starts from that.
fn restart_both_ways(server: Server, dir: &Path) -> Result<Server> {
    let nodes = server.status().nodes;
    step("drop", || {
        server.stop();
        Ok(())
    })?;
    let server = step("restart from the log", || start(dir, Some(100)))?;
    let manifest_size = || fs::metadata(dir.join("manifest")).map(|it| it.len());
    let size_before = manifest_size()?;
    step("snapshot", || {
        server.connect()?.close()?;
        while manifest_size()? == size_before {
            ensure!(server.health() == Health::Ok);
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    })?;
    server.stop();
    let server = step("restart from the snapshot", || start(dir, None))?;
    ensure!(server.status().nodes == nodes);
    Ok(server)
}

fn random_paths(count: usize) -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..count).map(move |_| format!("/wide/{:016x}", random.u64(..)))
}

/// How this machine's caches make the standard collections grow, on the paths of [`children`].
pub(crate) fn floor(size: usize) -> Result<()> {
    let (mut hashed, mut sorted) = (HashSet::new(), BTreeSet::new());
    ensure!(step("fill a HashSet", || Ok(random_paths(size).all(|it| hashed.insert(it))))?);
    ensure!(step("fill a BTreeSet", || Ok(random_paths(size).all(|it| sorted.insert(it))))?);
    Ok(())
}

pub(crate) fn children(size: usize) -> Result<()> {
    let dir = scratch()?;
    let server = start(dir.path(), None)?;
    let client = server.connect()?;
    client.create("/wide", b"", CreateMode::Persistent)?;
    let creates =
        random_paths(size).map(|path| client.pipeline().create(&path, b"", CreateMode::Persistent));
    step("create in random order", || pipelined(creates))?;
    ensure!(step("list", || Ok(client.list_children("/wide")?.len()))? == size);
    client.close()?;
    drop(client);
    let server = restart_both_ways(server, dir.path())?;
    step("recursive delete", || Ok(server.connect()?.delete_all("/wide")?))
}

/// Every call names a full path, so ten times the depth is a hundred times the bytes.
pub(crate) fn depth(size: usize) -> Result<()> {
    let (dir, deepest) = (scratch()?, "/d".repeat(size));
    let server = start(dir.path(), None)?;
    let client = server.connect()?;
    let create =
        |depth| client.pipeline().create(&deepest[..2 * depth], b"", CreateMode::Persistent);
    step("create (100 times the bytes)", || pipelined((1..=size).map(create)))?;
    client.close()?;
    drop(client);
    let server = restart_both_ways(server, dir.path())?;
    step("recursive delete", || Ok(server.connect()?.delete_all("/d")?))
}

pub(crate) fn ephemerals(size: usize) -> Result<()> {
    let (dir, prefix) = (scratch()?, format!("/{}", "e".repeat(500)));
    let server = start(dir.path(), None)?;
    let client = server.connect()?;
    let create = |_| client.pipeline().create(&prefix, b"", CreateMode::EphemeralSequential);
    step("create with 500-byte names", || pipelined((0..size).map(create)))?;
    step("close the session", || Ok(client.close()?))?;
    drop((client, server));
    ensure!(step("restart", || start(dir.path(), None))?.status().nodes == 4);
    Ok(())
}

/// The memory is that of the server, which has a process of its own.
pub(crate) fn connections(size: usize) -> Result<()> {
    let mut server = ServerProcess::standalone(Product::Zoolet, &[("maxClientCnxns", "0")])?;
    let (address, start) = (server.address(), Instant::now());
    let watch = |_| -> Result<Connection> {
        let mut connection = Connection::with_session(address)?.0;
        ensure!(connection.call(Request::GetData { path: "/", watch: true })?.error == 0);
        Ok(connection)
    };
    let mut watchers = (0..size).map(watch).collect::<Result<Vec<_>>>()?;
    report("connect and watch", start.elapsed(), server.rss_bytes()?);
    let start = Instant::now();
    watchers[0].call(Request::set("/", b""))?;
    for watcher in &mut watchers {
        ensure!(matches!(watcher.receive()?, Message::Event(_)));
    }
    report("one change reaches all", start.elapsed(), server.rss_bytes()?);
    Ok(())
}

pub(crate) fn watches(size: usize) -> Result<()> {
    let server = Server::in_memory()?;
    let (watcher, writer) = (server.connect()?, server.connect()?);
    let paths = || (0..size).map(|number| format!("/{number:016}"));
    let watch_all = || -> Result<Vec<_>> {
        paths().map(|path| Ok(watcher.check_and_watch_stat(&path)?.1)).collect()
    };
    let watchers = step("set", watch_all)?;
    step("fire by creating", || {
        pipelined(paths().map(|it| writer.pipeline().create(&it, b"", CreateMode::Persistent)))?;
        Ok(watchers.into_iter().try_for_each(|it| it.changed().map(drop))?)
    })?;
    let _watchers = watch_all()?;
    step("close their session", || Ok(watcher.close()?))?;
    ensure!(server.status().watches == 0);
    Ok(())
}
