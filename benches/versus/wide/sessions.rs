//! The cases about sessions and their watches.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::site::{Site, VALUE};
use crate::clients::{call, call_all, close_all, expect_event, in_parallel, steps_per_second};
use crate::support::wire::{Connection, EPHEMERAL, PATIENCE, Request, SEQUENTIAL};
use crate::workload::{Workload, write_in_multis};

const DELETED: i32 = 2;
const DATA_CHANGED: i32 = 3;
const NO_NODE: i32 = -101;

/// Opens many sessions at a time, so that they share flushes.
fn crowd(site: &Site<'_>, size: usize) -> Result<Vec<Connection>> {
    const THREADS: usize = 50;
    let share = |first| (first..size).step_by(THREADS).map(|_| site.connect()).collect();
    Ok(in_parallel::<Vec<_>>(THREADS, share)?.into_iter().flatten().collect())
}

/// Each write waits until every session has had its event from a persistent watch.
pub(super) fn fan_out(site: &mut Site<'_>, sessions: usize) -> Result<f64> {
    let (path, writer) = site.new_node(VALUE)?;
    let mut watchers = crowd(site, sessions)?;
    let (poll, events) = (Poll::new()?, Events::with_capacity(sessions));
    let mut polled = Vec::new();
    for (index, watcher) in watchers.iter_mut().enumerate() {
        call(watcher, Request::AddWatch { path: &path, recursive: false })?;
        polled.push(TcpStream::from_std(watcher.socket().try_clone()?));
        poll.registry().register(&mut polled[index], Token(index), Interest::READABLE)?;
    }
    let mut clients = [(writer, watchers, poll, events)];
    let writes = site.median(|length| {
        steps_per_second(&mut clients, length, |(writer, watchers, poll, events)| {
            call(writer, Request::set(&path, VALUE))?;
            // In the order of arrival, which differs between the servers.
            let mut missing = sessions;
            while missing > 0 {
                poll.poll(events, Some(PATIENCE))?;
                ensure!(!events.is_empty(), "{missing} sessions had no event");
                for Token(index) in events.iter().map(|event| event.token()) {
                    expect_event(&mut watchers[index], DATA_CHANGED, &path)?;
                    missing -= 1;
                }
            }
            Ok(())
        })
    })?;
    let [(writer, watchers, ..)] = clients;
    close_all(watchers.into_iter().chain([writer]))?;
    Ok(writes * sessions as f64)
}

/// Pipelined writes at the bottom of a path, with a recursive watch at its top.
pub(super) fn recursive_watch(site: &mut Site<'_>, depth: usize) -> Result<f64> {
    const BATCH: usize = 200;
    let (top, mut watcher) = site.new_node(b"")?;
    let paths = Vec::from_iter((1..=depth).map(|level| top.clone() + &"/n".repeat(level)));
    write_in_multis(&[site.address()], paths.iter().map(|path| Request::create(path, b"")))?;
    call(&mut watcher, Request::AddWatch { path: &top, recursive: true })?;
    let bottom = &paths[depth - 1];
    let mut clients = [[site.connect()?, watcher]];
    let batches = site.median(|length| {
        steps_per_second(&mut clients, length, |[writer, watcher]| {
            call_all(writer, &[Request::set(bottom, VALUE); BATCH])?;
            (0..BATCH).try_for_each(|_| expect_event(watcher, DATA_CHANGED, bottom))
        })
    })?;
    close_all(clients.into_iter().flatten())?;
    Ok(batches * BATCH as f64)
}

pub(super) fn open_and_close(site: &mut Site<'_>, clients: usize) -> Result<f64> {
    let step = |(): &mut ()| close(site.connect()?);
    site.median(|length| steps_per_second(&mut vec![(); clients], length, step))
}

/// Lets the server hang up first, or this side's ports would run out in TIME_WAIT.
pub(super) fn close(mut connection: Connection<impl Read + Write>) -> Result<()> {
    call(&mut connection, Request::Close)?;
    ensure!(connection.is_closed()?, "the server went on after the session's end");
    Ok(())
}

/// One client's reads, one at a time.
pub(super) fn beside_idle(site: &mut Site<'_>, connections: usize) -> Result<f64> {
    let idle = crowd(site, connections)?;
    let reads = site.median(|length| {
        Ok(Workload::Get.run(&[site.address()], &site.keys, (1, 1), length)?.per_second)
    })?;
    close_all(idle)?;
    Ok(reads)
}

/// ZooKeeper's lock recipe, with each holder making one read.
pub(super) fn lock(site: &mut Site<'_>, contenders: usize) -> Result<f64> {
    let (folder, creator) = site.new_node(b"")?;
    let (mut clients, is_held) = (crowd(site, contenders)?, AtomicBool::new(false));
    let hand_overs = site.median(|length| {
        steps_per_second(&mut clients, length, |client| {
            let own = acquire(client, &folder)?;
            ensure!(!is_held.swap(true, Ordering::SeqCst), "two clients hold the lock");
            call(client, Request::get(&folder))?;
            is_held.store(false, Ordering::SeqCst);
            call(client, Request::delete(&own)).map(drop)
        })
    })?;
    close_all(clients.into_iter().chain([creator]))?;
    Ok(hand_overs)
}

/// Returns the path of the node that holds the lock.
fn acquire(client: &mut Connection, folder: &str) -> Result<String> {
    let (path, flags) = (&format!("{folder}/lock-"), EPHEMERAL | SEQUENTIAL);
    let own = call(client, Request::Create { path, data: b"", flags })?.path();
    let (_, name) = own.rsplit_once('/').context("a path without a slash")?;
    loop {
        let queue = call(client, Request::GetChildren { path: folder, watch: false })?.children();
        let Some(ahead) = queue.iter().filter(|other| other.as_str() < name).max() else {
            return Ok(own);
        };
        let path = &format!("{folder}/{ahead}");
        match client.call(Request::GetData { path, watch: true })?.error {
            0 => expect_event(client, DELETED, path)?,
            error => ensure!(error == NO_NODE, "a read failed with error {error}"),
        }
    }
}
