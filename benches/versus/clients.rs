//! Blocking clients, for the loads that must look at replies and events.

use std::io::{Read, Write};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Result, bail, ensure};

use crate::support::wire::{Connection, Message, Reply, Request, Session};

/// Long enough that no client has to ping. The servers' `maxSessionTimeout` must allow it.
pub(crate) const SESSION_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) fn start_session<S: Read + Write>(
    mut connection: Connection<S>,
) -> Result<Connection<S>> {
    let granted = connection.handshake(&Session::fresh(SESSION_TIMEOUT), 0)?;
    ensure!(granted.id != 0, "the server refused a session");
    Ok(connection)
}

/// The next reply, which must be a success.
pub(crate) fn success(connection: &mut Connection<impl Read + Write>) -> Result<Reply> {
    let reply = connection.reply()?;
    ensure!(reply.error == 0, "request {} failed with error {}", reply.xid, reply.error);
    Ok(reply)
}

pub(crate) fn call(
    connection: &mut Connection<impl Read + Write>,
    request: Request<'_>,
) -> Result<Reply> {
    connection.send(&[request])?;
    success(connection)
}

/// Sends the requests at once, and waits until all have succeeded.
pub(crate) fn call_all(connection: &mut Connection, requests: &[Request<'_>]) -> Result<()> {
    connection.send(requests)?;
    requests.iter().try_for_each(|_| success(connection).map(drop))
}

pub(crate) fn expect_event(connection: &mut Connection, kind: i32, path: &str) -> Result<()> {
    match connection.receive()? {
        Message::Event(event) if event.kind == kind && event.path == path => Ok(()),
        other => bail!("{other:?} came in place of event {kind} at {path}"),
    }
}

/// Closes the sessions, which shows that they were all still alive.
pub(crate) fn close_all(connections: impl IntoIterator<Item = Connection>) -> Result<()> {
    let mut connections = Vec::from_iter(connections);
    connections.iter_mut().try_for_each(|connection| connection.send(&[Request::Close]))?;
    connections.iter_mut().try_for_each(|connection| success(connection).map(drop))
}

/// Gives `work` each index below `threads`, on a thread of its own.
pub(crate) fn in_parallel<T: Send>(
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    thread::scope(|scope| {
        let handles = Vec::from_iter((0..threads).map(|index| scope.spawn(move || work(index))));
        let results = handles.into_iter().map(|handle| handle.join());
        results.map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}

/// Has every client repeat `step` on a thread of its own, and returns their steps per second.
pub(crate) fn steps_per_second<C: Send>(
    clients: &mut [C],
    length: Duration,
    step: impl Fn(&mut C) -> Result<()> + Sync,
) -> Result<f64> {
    let clients = Vec::from_iter(clients.iter_mut().map(parking_lot::Mutex::new));
    let start = Instant::now();
    let counts = in_parallel(clients.len(), |index| {
        let (mut client, mut steps) = (clients[index].lock(), 0_u32);
        while steps == 0 || start.elapsed() < length {
            step(&mut client)?;
            steps += 1;
        }
        Ok(f64::from(steps))
    })?;
    Ok(counts.iter().sum::<f64>() / start.elapsed().as_secs_f64())
}
