//! The time from a follower's launch until it serves the whole tree, while writes go on.
//!
//! It includes the start of the process. Each figure is a single measurement, as it takes seconds.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::site::{Site, VALUE, VOTERS};
use crate::clients::{call, call_all, close_all, start_session};
use crate::report::millis;
use crate::support::process::{Product, ServerProcess};
use crate::support::wire::{Connection, Request};
use crate::workload::Keys;

/// The follower misses one write for so many nodes.
const NODES_PER_MISSED_WRITE: usize = 20;
/// 5,000 writes a second. At full speed, the faster product would have more to catch up on.
const BATCH: usize = 100;
const BATCH_INTERVAL: Duration = Duration::from_millis(20);

pub(super) fn from_log(site: &mut Site<'_>, nodes: usize) -> Result<f64> {
    measure(site, nodes, false)
}

pub(super) fn from_snapshot(site: &mut Site<'_>, nodes: usize) -> Result<f64> {
    measure(site, nodes, true)
}

fn measure(site: &mut Site<'_>, nodes: usize, is_wiped: bool) -> Result<f64> {
    // The observer would only compete for the cores.
    site.ensemble.servers.truncate(VOTERS);
    if site.filled < nodes {
        let keys = Keys::under(site.unused_path(), nodes - site.filled, VALUE.len());
        keys.create_in_multis(&site.ensemble.addresses())?;
        site.filled = nodes;
    }
    let (path, product) = (&site.unused_path(), site.product);
    let index = site.ensemble.leader()?;
    let [leader, follower] =
        site.ensemble.servers.get_disjoint_mut([index, (index + 1) % VOTERS])?;
    let mut writer = start_session(Connection::open(leader.address())?)?;
    call(&mut writer, Request::create(path, VALUE))?;
    synced_version(follower.address(), path)?;

    if is_wiped { follower.wipe() } else { follower.kill() }?;
    let batch = [Request::set(path, VALUE); BATCH];
    let missed_batches = nodes.div_ceil(NODES_PER_MISSED_WRITE * BATCH);
    (0..missed_batches).try_for_each(|_| call_all(&mut writer, &batch))?;
    let snapshots = snapshots_sent(leader)?;

    let start = Instant::now();
    let (version, time) = thread::scope(|scope| {
        let returning = scope.spawn(|| {
            follower.restart()?;
            anyhow::Ok((synced_version(follower.address(), path)?, start.elapsed()))
        });
        let mut due = start;
        while !returning.is_finished() {
            call_all(&mut writer, &batch)?;
            due += BATCH_INTERVAL;
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        returning.join().ok().context("the follower's thread panicked")?
    })?;
    close_all([writer])?;

    ensure!(version >= missed_batches * BATCH, "the follower served the stale version {version}");
    let (has, should_have) = (follower.node_count(), leader.node_count());
    ensure!(has > Some(nodes) && has == should_have, "it has {has:?} of {should_have:?} nodes");
    let sent = snapshots_sent(leader)? - snapshots;
    // ZooKeeper takes whichever way it likes.
    let is_as_named = product != Product::Zoolet || (sent > 0) == is_wiped;
    ensure!(is_as_named, "it caught up the other way: {sent} snapshots were sent");
    Ok(millis(time))
}

fn synced_version(server: SocketAddr, path: &str) -> Result<usize> {
    let mut client = start_session(Connection::open(server)?)?;
    call(&mut client, Request::Sync)?;
    let version = call(&mut client, Request::get(path))?.stat().version;
    close_all([client])?;
    Ok(version as usize)
}

fn snapshots_sent(leader: &ServerProcess) -> Result<usize> {
    Ok(leader.output()?.matches("sending a snapshot").count())
}
